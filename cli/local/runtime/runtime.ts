import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { SQSBatchResponse } from 'aws-lambda';
import type { AlertPorts, ChatPorts, MachinePorts } from '../../../shared/controllers/ports.ts';
import { CHAT_EVENTS } from '../../../shared/model/chat.ts';
import { FORMAT } from '../../../shared/model/format.ts';
import type { Bus, Queue, Scheduler } from '../../../shared/model/ports.ts';
import { formatTime, type Instant } from '../../../shared/model/time.ts';
import { FUNCTIONS } from './functions.ts';
import { Lane, Timers } from './lane.ts';
import { ROUTES, type Route } from './routes.ts';

const EVENTS_AT_ONCE = 8;

export interface RuntimeOptions extends Omit<MachinePorts & ChatPorts & AlertPorts, 'bus' | 'queue' | 'scheduler'> {
  clusterName: string;
  /** In place of the deployed handlers. */
  functions?: typeof FUNCTIONS;
}

interface Schedule {
  lane: Lane;
  everyMs: number;
  nextAt?: Instant;
}

/** EventBridge, SQS, Scheduler and Lambda in one process. Nothing here is durable: `reconcile` rebuilds it at start. */
export class Runtime {
  readonly ports: MachinePorts & ChatPorts & AlertPorts;
  readonly #timers: Timers;
  readonly #stopping = new AbortController();
  readonly #lanes: Lane[] = [];
  readonly #byEvent = new Map<string, Lane[]>();
  readonly #byQueue = new Map<string, Lane>();
  readonly #scheduled: Schedule[] = [];
  /** Messages and schedules that are waiting for their time. */
  readonly #delayed = new Set<string>();
  #startedAt = 0;

  constructor(private readonly options: RuntimeOptions) {
    const { clusterName, functions, ...given } = options;
    this.ports = { ...given, bus: this.#bus, queue: this.#queue, scheduler: this.#scheduler };
    this.#timers = new Timers(given.clock);
    setMaxListeners(0, this.#stopping.signal);
    for (const route of ROUTES) {
      for (const queue of route.queues) this.#connect(route, queue);
      if (route.queues.length === 0) this.#connect(route);
    }
  }

  /** Runs each scheduled function now, and then at its rate. */
  start(): void {
    this.#startedAt = this.ports.clock.now();
    for (const schedule of this.#scheduled) this.#runAt(schedule, this.#startedAt);
  }

  /** Leaves out the runs of the scheduled functions before a time, for a simulation in which nothing happens until then. */
  rest(until: Instant): void {
    const from = Math.max(until, this.ports.clock.now() + 1) - this.#startedAt;
    for (const schedule of this.#scheduled)
      this.#runAt(schedule, this.#startedAt + Math.ceil(from / schedule.everyMs) * schedule.everyMs);
  }

  #runAt(schedule: Schedule, at: Instant): void {
    if (schedule.nextAt === at) return;
    schedule.nextAt = at;
    this.#timers.at(at, () => {
      if (schedule.nextAt !== at) return;
      schedule.lane.add('{"detail-type":"Scheduled Event"}');
      this.#runAt(schedule, this.ports.clock.now() + schedule.everyMs);
    });
  }

  /** Starts nothing more, and waits for what is under way. */
  async stop(): Promise<void> {
    this.#timers.stop();
    this.#stopping.abort();
    await Promise.all(this.#lanes.map((lane) => lane.finish()));
  }

  readonly #bus: Bus = {
    publish: async (events) => {
      for (const { source, type, detail } of events) {
        const stamped = { format: FORMAT, cluster: this.options.clusterName, ...detail };
        const event = { source, 'detail-type': type, detail: stamped };
        for (const lane of this.#byEvent.get(`${source} ${type}`) ?? []) lane.add(JSON.stringify(event));
        // The stack's one rule whose target is a queue. It too exists only where there is a webhook.
        if (this.ports.webhook && CHAT_EVENTS.some((each) => each === type))
          this.#enqueue('chat', { ...event, time: formatTime(this.ports.clock.now()) }, 0);
      }
    },
  };

  readonly #queue: Queue = {
    send: async (queue, messages) => {
      for (const { body, at } of messages) this.#enqueue(queue, body, at ?? 0);
    },
    // The handler has logged the reason, and there is no other place for an operator to look.
    setAside: async () => {},
  };

  readonly #scheduler: Scheduler = { schedule: async (queue, body, at) => this.#enqueue(queue, body, at) };

  #enqueue(queue: string, body: object, at: number): void {
    const lane = this.#byQueue.get(queue);
    if (!lane) throw new Error(`serverless.yml has no consumer for the queue ${queue}`);
    const payload = JSON.stringify({ format: FORMAT, ...body });
    const id = `${queue} ${at} ${payload}`;
    if (this.#delayed.has(id)) return;
    this.#delayed.add(id);
    this.#timers.at(at, () => {
      this.#delayed.delete(id);
      lane.add(payload);
    });
  }

  #connect(route: Route, queue?: Route['queues'][number]): void {
    const { events, everyMs } = route;
    const lane = new Lane(this.#timers, {
      batchSize: queue?.batchSize ?? 1,
      // One process has one thread, and each piece of wide work in hand would hold up every step of an urgent eviction.
      concurrency: queue?.name === 'fan-out' ? 2 : (queue?.concurrency ?? EVENTS_AT_ONCE),
      deliver: async (payloads) => {
        if (!queue) return this.#invoke(route, JSON.parse(payloads[0] ?? '')).then(() => []);
        const Records = payloads.map((body, i) => ({ messageId: String(i), body }));
        const { batchItemFailures } = (await this.#invoke(route, { Records })) as SQSBatchResponse;
        return batchItemFailures.flatMap(({ itemIdentifier }) => payloads[Number(itemIdentifier)] ?? []);
      },
    });
    this.#lanes.push(lane);
    if (queue) this.#byQueue.set(queue.name, lane);
    if (everyMs) this.#scheduled.push({ lane, everyMs });
    for (const event of events) this.#byEvent.set(event, [...(this.#byEvent.get(event) ?? []), lane]);
  }

  async #invoke({ name, timeoutMs }: Route, event: unknown): Promise<unknown> {
    const handler = (this.options.functions ?? FUNCTIONS)[name];
    const { clock } = this.ports;
    const endsAt = clock.now() + timeoutMs;
    const context = {
      functionName: name,
      awsRequestId: randomUUID(),
      getRemainingTimeInMillis: () => endsAt - clock.now(),
      signal: this.#stopping.signal,
      ports: this.ports,
    };
    return handler?.(event as never, context as never);
  }
}
