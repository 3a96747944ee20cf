import { repairMachine } from '../shared/controllers/repair/aws-provider.ts';
import { machinePorts } from '../shared/lambda/extra-ports.ts';
import { onMessages } from '../shared/lambda/handlers.ts';

/** Reboots or replaces the instance of a drained node. */
export const handler = onMessages('repair-machine', machinePorts, (ports, { node }) => repairMachine(ports, node));
