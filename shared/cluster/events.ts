import { digestOf } from '../model/hash.ts';
import type { KubeEvent } from '../model/notices.ts';
import { formatTime, type Instant } from '../model/time.ts';
import type { Cluster } from './cluster.ts';
import { hasStatus } from './errors.ts';

export async function recordEvent(cluster: Cluster, event: KubeEvent, now: Instant): Promise<void> {
  const { about, type, reason, message, annotations, occasion } = event;
  const stem = about.name.slice(0, 236).replace(/[.-]+$/, '');
  const name = `${stem}.${digestOf([about.uid, message, occasion])}`;
  try {
    await cluster.create('Event', {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name, namespace: about.namespace ?? 'default', annotations },
      involvedObject: { apiVersion: 'v1', ...about },
      type,
      reason,
      message,
      source: { component: 'drover' },
      reportingComponent: 'drover',
      firstTimestamp: formatTime(now),
      lastTimestamp: formatTime(now),
      count: 1,
    });
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
  }
}
