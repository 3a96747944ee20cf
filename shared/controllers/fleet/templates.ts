import { fitNotice, freshNodeOf } from '../../engine/pools/fresh-node.ts';
import { poolId } from '../../model/fleet.ts';
import type { Ref } from '../../model/kinds.ts';
import type { Notice } from '../../model/notices.ts';
import { loadCatalog } from '../../projection/catalog.ts';
import { loadControls } from '../../projection/controls.ts';
import { poolShortages, poolTotals } from '../../projection/fleet-totals.ts';
import { loadAgentViews } from '../../projection/nodes.ts';
import { notify } from '../notify.ts';
import type { Ports } from '../ports.ts';

/** Works out each pool's fresh node from its example, and tells of those on which DaemonSets have ceased or begun to fit. */
export async function checkTemplates(ports: Ports, changed?: Ref): Promise<void> {
  const { table } = ports;
  const notices: Notice[] = [];
  await poolShortages.revise(table, [await poolShortages.read(table)], {
    async load() {
      const { data: pools = [] } = await poolTotals.read(table);
      if (pools.length === 0) return () => ({ data: undefined, pools });
      const [examples, DaemonSet, NodePool, controls] = await Promise.all([
        loadAgentViews(
          table,
          pools.flatMap(({ example }) => example ?? []),
        ),
        loadCatalog(table, 'DaemonSet'),
        loadCatalog(table, 'NodePool'),
        loadControls(table),
      ]);
      const view = { controls, snapshot: { DaemonSet, NodePool } };
      return (_, before) => {
        const found = pools.flatMap((pool) => {
          const { node, pods = [] } = examples.find(({ name }) => name === pool.example) ?? {};
          // With no node to go by, the last finding stands.
          const shortages = node ? freshNodeOf(pool, node, pods, view).shortages : (before?.[poolId(pool)] ?? []);
          return shortages.length > 0 ? [[poolId(pool), shortages] as const] : [];
        });
        return { data: found.length > 0 ? Object.fromEntries(found) : undefined, pools };
      };
    },
    stored({ data, pools }, before) {
      const turned = pools.filter((pool) => !data?.[poolId(pool)] !== !before?.[poolId(pool)]);
      notices.push(...turned.map((pool) => fitNotice(pool, data?.[poolId(pool)], changed)));
    },
  });
  if (notices.length > 0) await notify(ports, (await loadControls(table)).policy, notices);
}
