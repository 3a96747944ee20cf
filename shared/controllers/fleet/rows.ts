import { coverageOn } from '../../engine/placement/coverage.ts';
import { memberOf } from '../../engine/pools/members.ts';
import { sameData } from '../../model/collections.ts';
import type { FleetRow } from '../../model/fleet.ts';
import type { Total } from '../../model/messages.ts';
import { loadCatalog } from '../../projection/catalog.ts';
import { loadControls } from '../../projection/controls.ts';
import { fleetRowNames, fleetRows } from '../../projection/fleet-rows.ts';
import type { NodesRead } from '../../projection/nodes.ts';
import { loadAgentViews } from '../../projection/nodes.ts';
import type { Versioned } from '../../projection/table.ts';
import type { Ports } from '../ports.ts';
import { requestRecount } from '../recounts.ts';
import type { Turn } from '../turn.ts';

/** Brings rows up to date with their nodes, and asks for the recounts that follow. */
export async function reviseFleetRows(ports: Ports, rows: Versioned<FleetRow>[], read?: NodesRead): Promise<void> {
  const { table } = ports;
  const stale = new Set<Total>();
  try {
    await fleetRows.revise(table, rows, {
      async load(names, again) {
        const [nodes, controls] =
          read && !again
            ? [read.views, read.controls]
            : await Promise.all([loadAgentViews(table, names), loadControls(table)]);
        const daemonSets = await loadCatalog(table, 'DaemonSet', controls);
        return (name) => {
          const { node, pods = [] } = nodes.find((each) => each.name === name) ?? {};
          return {
            data: node && {
              member: memberOf(node, controls.policy.pools),
              coverage: coverageOn(node, pods, daemonSets),
            },
          };
        };
      },
      stored({ data: row }, before) {
        if (!sameData(row?.member, before?.member)) stale.add('pools');
        if (!sameData(row?.coverage ?? {}, before?.coverage ?? {})) stale.add('coverage');
      },
    });
  } finally {
    // A retry would find the rows that were written unchanged, and ask for nothing.
    await Promise.all(Array.from(stale, (total) => requestRecount(ports, total)));
  }
}

export async function syncFleetNodes(ports: Ports, names: readonly string[]): Promise<void> {
  if (names.length > 0) await reviseFleetRows(ports, await fleetRows.readAll(ports.table, names));
}

/** Removes the rows of a shard whose nodes went without an event. */
export async function pruneRows(ports: Ports, { shard, nodes }: Turn): Promise<void> {
  const names = await fleetRowNames(ports.table, shard);
  await syncFleetNodes(
    ports,
    names.filter((name) => !nodes.has(name)),
  );
}
