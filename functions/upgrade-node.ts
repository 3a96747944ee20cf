import { stepNodes } from '../shared/controllers/operation/step.ts';
import { clusterPorts } from '../shared/lambda/extra-ports.ts';
import { onMessages } from '../shared/lambda/handlers.ts';

/** Takes each node as far through its repair or upgrade as it can go without waiting. */
export const handler = onMessages('upgrade-node', clusterPorts, stepNodes);
