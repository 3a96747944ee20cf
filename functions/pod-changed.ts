import { syncGang } from '../shared/controllers/disruption/gang-recounts.ts';
import { syncEvictions } from '../shared/controllers/disruption/sync.ts';
import { syncNodes } from '../shared/controllers/nodes.ts';
import { syncWorkloadNode } from '../shared/controllers/operation/sync.ts';
import { onEvent } from '../shared/lambda/handlers.ts';
import { keyOf } from '../shared/model/kinds.ts';

/** A stored pod has changed, come or gone: decide again on its eviction, and on what it means for its node and its gang. */
export const handler = onEvent('PodChanged', async (ports, { node, agent, unhealthy, gang, ...pod }) => {
  await Promise.all([
    syncEvictions(ports, [keyOf(pod)]),
    node && (agent || unhealthy ? syncNodes(ports, [node]) : syncWorkloadNode(ports, node)),
    gang && syncGang(ports, gang),
  ]);
});
