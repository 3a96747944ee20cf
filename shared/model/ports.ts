import type { MachineRemedy, MaintenanceEvent } from './fault.ts';
import type { MessageOf, QueueName } from './messages.ts';
import type { MetricName } from './metrics.ts';
import type { Instant } from './time.ts';

export interface BusEvent {
  source: string;
  type: string;
  detail: object;
}

/** Delivers each event at least once, in no order. It adds `format` and `cluster` to each detail. */
export interface Bus {
  /** Resolves once every event has been accepted, and throws otherwise. */
  publish(events: readonly BusEvent[]): Promise<void>;
}

/** Delivers each message at least once, in no order. It adds `format` to each. */
export interface Queue {
  /** A message is not delivered before its `at`, which may be up to 15 minutes away. */
  send<Q extends QueueName>(queue: Q, messages: readonly { body: MessageOf<Q>; at?: Instant }[]): Promise<void>;
  /** Keeps an event or a message that no retry can help, with the reason, where an operator will find it. */
  setAside(payload: unknown, reason: string): Promise<void>;
}

export interface Scheduler {
  /**
   * Puts the message on the queue within a minute after `at`.
   * Asking again for the same message and time changes nothing, as long as that time is at least 30 s away.
   */
  schedule<Q extends QueueName>(queue: Q, body: MessageOf<Q>, at: Instant): Promise<void>;
}

/** `object` is the key of what the line is about. */
export type LogFields = { object?: string } & Record<string, unknown>;

export interface Log {
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
}

export interface Metrics {
  /** Adds to a counter, sets a gauge, or adds an observation to a histogram. */
  record(name: MetricName, value: number, labels?: Record<string, string>): void;
}

/** The provider has not done what it was asked, and says so. Any other error leaves that in doubt. */
export class MachineRefusal extends Error {
  override name = 'MachineRefusal';

  constructor(
    message: string,
    /** Asking again may work, as after throttling. */
    readonly transient = false,
  ) {
    super(message);
  }
}

/** The cluster's EC2 instances. A call that changes one is sent once at most. */
export interface Machines {
  /**
   * Comes before each call and its live check, and does all that takes time, such as signing in.
   * @throws MachineRefusal if the instance cannot be acted on.
   */
  prepare?(instance: InstanceRef, remedy: MachineRemedy): Promise<void>;
  /** By instance ID; other instances may be among them. Absent where machines have no such calendar. */
  scheduledEvents?: (instances: readonly InstanceRef[]) => Promise<Map<string, MaintenanceEvent[]>>;
  reboot(instance: InstanceRef): Promise<void>;
  /** In its Auto Scaling group, which launches another. */
  terminate(instance: InstanceRef): Promise<void>;
}

export interface InstanceRef {
  id: string;
  zone: string;
}
