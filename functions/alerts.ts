import { pollAlerts } from '../shared/controllers/repair/alerts.ts';
import { alertPorts } from '../shared/lambda/extra-ports.ts';
import { onSchedule } from '../shared/lambda/handlers.ts';

/** Runs every minute. */
export const handler = onSchedule(alertPorts, (ports, { signal }) => pollAlerts(ports, signal));
