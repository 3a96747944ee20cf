import { syncDevices } from '../shared/controllers/disruption/fan-out.ts';
import { syncDevicePool } from '../shared/controllers/operation/sync.ts';
import { onEvent } from '../shared/lambda/on-event.ts';

/** Device taints may have changed: decide again for every pod that holds one of those devices, and then on their node's health. */
export const handler = onEvent('SliceTainted', async (ports, selector) => {
  await syncDevices(ports, selector);
  if (selector.pool !== undefined) await syncDevicePool(ports, selector.pool);
});
