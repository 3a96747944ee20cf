// Lets a simulation pass over what would change nothing, so that a year takes minutes.

import { once } from 'node:events';
import type { SQSEvent } from 'aws-lambda';
import { syncNodes } from '../../../shared/controllers/nodes.ts';
import { stepNodes } from '../../../shared/controllers/operation/step.ts';
import type { MachinePorts } from '../../../shared/controllers/ports.ts';
import { SPACING as RECOUNT_SPACING } from '../../../shared/controllers/recounts.ts';
import type { MessageOf } from '../../../shared/model/messages.ts';
import { type Clock, type Instant, seconds } from '../../../shared/model/time.ts';
import { FUNCTIONS } from '../runtime/functions.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Agenda } from './agenda.ts';
import type { VirtualClock } from './virtual-clock.ts';

/** Longer than `reconcile` takes to come round: what a change leads to has begun by then, and a timer is set as long ahead. */
const SETTLING = seconds(150);
const BEFORE_DEADLINE = 2 * SETTLING;
/** `watch` starts once in this time. */
const BEFORE_CHANGE = seconds(60);
const STRIDE = seconds(30);

interface Context {
  signal: AbortSignal;
  ports: MachinePorts;
}

/** For a `watch` that sets no timer: it follows the cluster until it is stopped, and costs nothing while that is still. */
function timeless({ ports, ...context }: Context): Context {
  const clock: Clock = {
    now: () => ports.clock.now(),
    sleep: async (_, signal = context.signal) => void (signal.aborted || (await once(signal, 'abort'))),
  };
  return { ...context, ports: { ...ports, clock } };
}

/** Gathers the nodes that hints name within one instant, so that each is seen to once. */
class Gathering {
  readonly #names = new Set<string>();

  /** It goes once `first`, if given, has nothing left. */
  constructor(
    private readonly clock: Clock,
    private readonly first?: Gathering,
  ) {}

  async add(names: string[], act: (names: string[]) => Promise<unknown>): Promise<void> {
    const isDue = this.#names.size > 0;
    for (const name of names) this.#names.add(name);
    if (isDue || names.length === 0) return;
    await (this.first?.emptied() ?? this.clock.sleep(0));
    const all = [...this.#names];
    this.#names.clear();
    await act(all);
  }

  async emptied(): Promise<void> {
    const isBusy = (each?: Gathering): boolean => !!each && (each.#names.size > 0 || isBusy(each.first));
    do await this.clock.sleep(0);
    while (isBusy(this));
  }
}

/** The deployed handlers, less the work that only makes up for lost events: a simulation loses none. */
export function pacedFunctions(agenda: Agenda, clock: Clock, lastChange: () => Instant): typeof FUNCTIONS {
  let isWatching = false;
  const syncs = new Gathering(clock);
  const steps = new Gathering(clock, syncs);
  const nodeChanged = ({ detail }: { detail: { name: string } }, { ports }: Context) =>
    syncs.add([detail.name], (names) => syncNodes(ports, names));
  return {
    ...FUNCTIONS,
    'node-label-changed': nodeChanged,
    'node-state-changed': nodeChanged,
    // A recount comes last in its instant. Were it to race the steps, some nodes would wait for the next by mere chance.
    async recount(event: SQSEvent, context) {
      await steps.emptied();
      // Real nodes never return in the same instant: the first one's recount makes the rest wait for the next. Pods start
      // on them meanwhile, so a gang may be whole again, and be interrupted anew.
      const admits = event.Records.some(({ body }) => JSON.parse(body).total === 'rollouts');
      if (admits && agenda.haveSeveralReturned(clock.now())) await clock.sleep(RECOUNT_SPACING);
      return FUNCTIONS.recount?.(event as never, context);
    },
    async 'upgrade-node'({ Records }: SQSEvent, { ports }: Context) {
      const messages = Records.map(({ body }) => JSON.parse(body) as MessageOf<'upgrade-node'>);
      const hinted = messages.flatMap(({ nodes, at }) => (at === undefined ? nodes : []));
      const step = (message: MessageOf<'upgrade-node'>) => stepNodes(ports, message);
      // Not awaited, as the hints that come next must join these.
      void steps.add(hinted, (nodes) => step({ nodes }));
      await Promise.all(messages.filter(({ at }) => at !== undefined).map(step));
      return { batchItemFailures: [] };
    },
    async watch(event, context: Context) {
      if (isWatching) return undefined;
      isWatching = true;
      return FUNCTIONS.watch?.(event, timeless(context) as never);
    },
    // Repairs need it only to set the timers of their deadlines.
    async reconcile(event: { 'detail-type': string }, context) {
      const isNeeded =
        event['detail-type'] !== 'Scheduled Event' ||
        (await agenda.nextDeadline(clock.now())) <= clock.now() + SETTLING ||
        (clock.now() < lastChange() + SETTLING && (await agenda.isAtWork()));
      return isNeeded ? FUNCTIONS.reconcile?.(event as never, context) : undefined;
    },
  };
}

interface Stage {
  clock: VirtualClock;
  agenda: Agenda;
  runtime: Runtime;
  /** When the cluster or the timeline last changed. */
  lastChange(): Instant;
  /** When the cluster will next change by itself. */
  nextChange(): Instant;
}

/**
 * Moves the clock to `end`, or with `orIdle` until nothing more would happen before then. Days can pass before a window
 * opens, and `watch` and `reconcile` would find nothing in any of their runs.
 */
export async function playUntil(stage: Stage, end: Instant, { orIdle = false } = {}): Promise<void> {
  const { clock, agenda, runtime } = stage;
  const isSettling = () => clock.now() < stage.lastChange() + SETTLING;
  let expected: Instant | undefined;
  do {
    const deadline = isSettling() ? clock.now() : await agenda.nextDeadline(clock.now());
    const next = Math.min(deadline, stage.nextChange());
    // Work that Drover puts off for a few seconds is on no agenda, so it takes two looks that agree to rest.
    const isQuiet = next === expected;
    expected = next;
    if (orIdle && isQuiet && next > end) return;
    const wakeAt = isQuiet ? Math.min(deadline - BEFORE_DEADLINE, Math.min(next, end) - BEFORE_CHANGE) : clock.now();
    const strideEnd = Math.min(end, clock.now() + STRIDE);
    runtime.rest(wakeAt);
    await clock.advanceTo(strideEnd);
    await clock.advanceTo(wakeAt, isSettling);
  } while (clock.now() < end);
}
