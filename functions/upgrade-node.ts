import { stepNodes } from '../shared/controllers/operation/step.ts';
import { deployedClusterPorts } from '../shared/lambda/deployed-cluster.ts';
import { onMessages } from '../shared/lambda/on-messages.ts';

/** Takes each node as far through its repair or upgrade as it can go without waiting. */
export const handler = onMessages('upgrade-node', deployedClusterPorts, stepNodes);
