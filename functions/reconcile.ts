import { reconcile } from '../shared/controllers/reconcile.ts';
import { commonPorts } from '../shared/lambda/deployed.ts';
import { onSchedule } from '../shared/lambda/handlers.ts';

/** Runs every two minutes, and on `PolicyChanged`. */
export const handler = onSchedule(commonPorts, (ports, _, eventType) =>
  reconcile(ports, { everyNode: eventType === 'PolicyChanged' }),
);
