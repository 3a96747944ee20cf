import { pollAlerts } from '../shared/controllers/repair/alerts.ts';
import { deployedAlertPorts } from '../shared/lambda/deployed-alerts.ts';
import { onSchedule } from '../shared/lambda/on-schedule.ts';

/** Runs every minute. */
export const handler = onSchedule(deployedAlertPorts, (ports, { signal }) => pollAlerts(ports, signal));
