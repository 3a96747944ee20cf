import type { Cluster } from '../cluster/cluster.ts';
import type { AlertSource } from '../model/alerts.ts';
import type { Webhook } from '../model/chat.ts';
import type { Identity } from '../model/leadership.ts';
import type { Bus, Log, Machines, Metrics, Queue, Scheduler } from '../model/ports.ts';
import type { Clock } from '../model/time.ts';
import type { Table } from '../projection/table.ts';

/** All that an event handler may touch. */
export interface Ports {
  clock: Clock;
  table: Table;
  bus: Bus;
  queue: Queue;
  scheduler: Scheduler;
  log: Log;
  metrics: Metrics;
}

/** Only `watch` and the queue consumers get the cluster. */
export interface ClusterPorts extends Ports {
  cluster: Cluster;
  /** The name in which `watch` holds the Lease. A simulation has none, as it has its cluster to itself. */
  identity?: Identity;
  /** Set on a stack that has no `repair-machine`. */
  whyNoAwsProvider?: string;
}

/** Only the function that reboots and replaces instances gets them. */
export interface MachinePorts extends ClusterPorts {
  machines: Machines;
}

/** For the function that follows scheduled maintenance, which touches neither the cluster nor a machine. */
export interface CalendarPorts extends Ports {
  machines: Pick<Machines, 'scheduledEvents'>;
}

/** Only `alerts` has the credentials for Alertmanager or Prometheus. */
export interface AlertPorts extends Ports {
  alerts?: AlertSource;
}

/** Only `chat` knows the webhook. */
export interface ChatPorts extends Ports {
  webhook?: Webhook;
}
