import { syncMaintenance } from '../shared/controllers/repair/scheduled-maintenance.ts';
import { calendarPorts } from '../shared/lambda/extra-ports.ts';
import { onSchedule } from '../shared/lambda/handlers.ts';

/** Runs every 15 minutes, and when AWS Health tells of a scheduled change to EC2. */
export const handler = onSchedule(calendarPorts, syncMaintenance);
