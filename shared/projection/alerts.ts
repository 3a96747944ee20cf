import type { AlertsRecord } from '../model/alerts.ts';
import { inPartition } from './collection.ts';

export const alertsRecord = inPartition<AlertsRecord, 'poll'>('alerts');
