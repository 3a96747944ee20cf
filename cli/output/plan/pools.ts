import type { FleetView } from '../../../shared/engine/fleet-view.ts';
import { describeMix } from '../../../shared/engine/pools/example.ts';
import { isManaged, whyNotCounted } from '../../../shared/engine/pools/members.ts';
import type { PlannedPool } from '../../../shared/engine/pools/plan.ts';
import { describeShortages } from '../../../shared/engine/pools/usable-resources.ts';
import { poolId } from '../../../shared/model/fleet.ts';
import { poolRow } from '../pool-rows.ts';
import { wholeTable } from '../table.ts';
import { lines, paint, plainLines } from '../terminal.ts';

export function describePools(pools: PlannedPool[], { snapshot, controls: { policy } }: FleetView): string {
  const short = pools.map(({ freshNode, ...pool }) =>
    freshNode?.shortages.length ? paint('red', `${poolId(pool)}: ${describeShortages(freshNode.shortages)}`) : '',
  );
  const mixed = pools.map(
    ({ freshNode, ...pool }) =>
      freshNode?.sizes && `${poolId(pool)} ${describeMix(freshNode.sizes, freshNode.example)}`,
  );
  const skipped = snapshot.NodePool.map(
    (each) => !isManaged(each, policy.pools) && `nodepool/${each.name} ${whyNotCounted(each)}`,
  );
  return lines([wholeTable(pools, poolRow), ...short, plainLines([...mixed, ...skipped])]);
}
