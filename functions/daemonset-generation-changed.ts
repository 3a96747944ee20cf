import { syncTemplates } from '../shared/controllers/fleet/fleet.ts';
import { queueNodes } from '../shared/controllers/nodes.ts';
import { onEvent } from '../shared/lambda/handlers.ts';
import { ALL_SHARDS } from '../shared/projection/shards.ts';

/** A DaemonSet has changed, come or gone. It may reach any node, so all are looked at again, in pages. */
export const handler = onEvent('DaemonSetGenerationChanged', async (ports, daemonSet) => {
  await Promise.all([queueNodes(ports, ALL_SHARDS), syncTemplates(ports, daemonSet)]);
});
