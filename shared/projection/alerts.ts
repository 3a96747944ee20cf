import type { AlertsRecord } from '../model/alerts.ts';
import { collection } from './collection.ts';

export const alertsRecord = collection<AlertsRecord, 'poll'>((sk) => ({ pk: 'alerts', sk }));
