import { syncNodes } from '../shared/controllers/nodes.ts';
import { onEvent } from '../shared/lambda/handlers.ts';

/** A node's taints, cordon, capacity or set of true conditions have changed. */
export const handler = onEvent('NodeStateChanged', (ports, { name }) => syncNodes(ports, [name]));
