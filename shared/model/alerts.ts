import type { AlertsPolicy } from './alerts-policy.ts';
import type { Instant } from './time.ts';

/** An alert that is firing. Its annotations are left out, as they may change with every sample. */
export interface Alert {
  labels: Record<string, string>;
  startsAt?: Instant;
}

/** Gives the alerts that are firing and not silenced. No error quotes a credential or the reply. */
export type AlertSource = (policy: AlertsPolicy, signal?: AbortSignal) => Promise<Alert[]>;

/** What the last poll left. There is none before the first. */
export interface AlertsRecord {
  /** The nodes whose rows may hold alerts, so that a poll need read no other row. */
  nodes: string[];
  /** The alerts that name no node of this cluster, and have been reported. */
  unmatched: string[];
  unreadable?: { since: Instant; error: string };
}

export const addressOf = ({ alertmanager, prometheus }: AlertsPolicy): string => alertmanager ?? prometheus ?? '';
