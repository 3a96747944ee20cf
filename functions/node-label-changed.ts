import { syncNodes } from '../shared/controllers/nodes.ts';
import { syncNodeRow } from '../shared/controllers/operation/sync.ts';
import { onEvent } from '../shared/lambda/handlers.ts';

/** A node's labels or upgrade annotations have changed, or it has come or gone. */
export const handler = onEvent('NodeLabelChanged', async (ports, { name, withState, marksOnly }) => {
  if (withState) return;
  await (marksOnly ? syncNodeRow(ports, name) : syncNodes(ports, [name]));
});
