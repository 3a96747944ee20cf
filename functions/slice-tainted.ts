import { syncDevices } from '../shared/controllers/disruption/fan-out.ts';
import { queueSteps, syncDevicePool } from '../shared/controllers/operation/sync.ts';
import { onEvent } from '../shared/lambda/handlers.ts';

/** Device taints may have changed: decide again for every pod that holds one of those devices, and then on their node's health. */
export const handler = onEvent('SliceTainted', async (ports, { taintedNode, ...selector }) => {
  await syncDevices(ports, selector);
  // A taint nearly always changes the node's faults, so its step is taken without a look at the projection.
  if (taintedNode) await queueSteps(ports, [taintedNode]);
  else if (selector.pool !== undefined) await syncDevicePool(ports, selector.pool);
});
