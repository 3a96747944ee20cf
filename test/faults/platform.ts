// EventBridge, SQS, Scheduler and Lambda at their worst, around the deployed handlers.
import { FUNCTIONS } from '../../cli/local/runtime/functions.ts';
import { ROUTES } from '../../cli/local/runtime/routes.ts';
import { FORMAT } from '../../shared/model/format.ts';
import { minutes, seconds } from '../../shared/model/time.ts';

/** The first try and the retries: two of an event, and four of a message. */
const MOST_TRIES = { event: 3, message: 5 };

export class Platform {
  /** The events and messages that are on their way or being handled. */
  inFlight = new Set();
  #schedules = new Set();
  #invocations = 0;

  constructor(private readonly run) {}

  bus = {
    publish: async (events) => {
      for (const { source, type, detail } of events) {
        const event = { source, 'detail-type': type, detail: { format: FORMAT, cluster: 'test', ...detail } };
        for (const route of ROUTES.filter(({ events }) => events.includes(`${source} ${type}`)))
          this.#send(route, JSON.stringify(event), 0);
      }
    },
  };

  queue = {
    send: async (queue, messages) => {
      const route = ROUTES.find((each) => each.queues.some(({ name }) => name === queue));
      for (const { body, at = 0 } of messages) {
        if (['pools', 'coverage'].includes(body.total) && !this.run.history.totals) continue;
        const delay = Math.max(0, at - this.run.clock.now());
        if (delay > minutes(15)) this.run.fail('queue', `a delay of ${delay} ms is more than SQS allows`);
        this.#send(route, JSON.stringify({ format: FORMAT, ...body }), delay);
      }
    },
    setAside: async (_, reason) => this.run.fail('queue', `Drover could not read its own message: ${reason}`),
  };

  scheduler = {
    schedule: async (queue, body, at) => {
      const { clock, dice } = this.run;
      const name = JSON.stringify([queue, body, at]);
      if (this.#schedules.has(name)) return;
      this.#schedules.add(name);
      void clock.sleep(at - clock.now() + dice.pick(0, seconds(30), seconds(59))).then(() => {
        this.#schedules.delete(name);
        return this.queue.send(queue, [{ body }]);
      });
    },
  };

  /** Starts the functions that run at a rate, but for those named. */
  start(except) {
    // These machines have no scheduled events to poll for.
    const idle = [...except, 'scheduled-maintenance'];
    for (const route of ROUTES.filter(({ everyMs, name }) => everyMs && !idle.includes(name))) {
      const tick = () => {
        this.#send(route, '{"detail-type":"Scheduled Event"}', 0, 1);
        void this.run.clock.sleep(route.everyMs).then(tick);
      };
      tick();
    }
  }

  #send(route, payload, delay, tries = MOST_TRIES[route.queues.length > 0 ? 'message' : 'event']) {
    const { dice, weather } = this.run;
    if (dice.chance(route.everyMs ? weather?.drop / 4 : weather?.drop)) return this.run.count('dropped');
    for (let copies = dice.chance(weather?.repeat) ? 2 : 1; copies > 0; copies--) {
      const late = weather ? dice.pick(0, 0, 10, 20, 50, 300, dice.pick(1000, 3000, 10_000, 40_000)) : 0;
      void this.#deliver(route, payload, delay + late, tries);
    }
  }

  async #deliver(route, payload, delay, tries) {
    const { clock, dice } = this.run;
    const delivery = { to: route.name, payload };
    if (!['watch', 'alerts'].includes(route.name)) this.inFlight.add(delivery);
    await clock.sleep(delay);
    for (let left = tries; !(await this.#invoke(route, payload)) && --left > 0; )
      await clock.sleep(dice.pick(seconds(1), seconds(20), seconds(60)));
    this.inFlight.delete(delivery);
  }

  /** Whether the function ran to its end without an error. */
  #invoke({ name, queues, timeoutMs }, payload) {
    const { clock, calls } = this.run;
    const endsAt = clock.now() + timeoutMs;
    return new Promise((resolve) => {
      const invocation = {
        fn: name,
        id: `${name}#${++this.#invocations}`,
        startedAt: clock.now(),
        endsAt,
        /** A killed function's calls never return, so no `catch` or `finally` of its own runs. */
        kill() {
          invocation.dead = true;
          resolve(false);
        },
      };
      this.run.trace(() => `${invocation.id} <- ${payload}`);
      const context = {
        functionName: name,
        awsRequestId: invocation.id,
        getRemainingTimeInMillis: () => endsAt - clock.now(),
        ports: calls.portsFor(invocation),
      };
      const event = queues.length > 0 ? { Records: [{ messageId: '1', body: payload }] } : JSON.parse(payload);
      FUNCTIONS[name](event, context)
        .then(
          (result) => resolve(!result?.batchItemFailures?.length),
          () => resolve(false),
        )
        // Lambda freezes whatever a handler leaves running.
        .then(invocation.kill);
    });
  }
}
