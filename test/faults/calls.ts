// Stands between each invocation and its ports. Every call takes time, so that invocations interleave, and may fail.
import { ApiError, UnreachableError } from '../../shared/cluster/errors.ts';
import { KINDS } from '../../shared/model/kinds.ts';
import { seconds } from '../../shared/model/time.ts';
import { repairOf } from './rows.ts';

const never = () => new Promise(() => {});
const isHarm = (method) => ['deletePod', 'evictPod', 'createObject', 'reboot', 'terminate'].includes(method);

/** Drover checks within 1.8 s of sending a harmful call, and counts on it reaching the server in the rest of 2 s. */
const LONGEST_TRANSIT = 200;
const MOST_CALLS_AT_ONE_TIME = 50_000;

/** The moment that a call is to an ambush, with the pod or node that it is about. */
function momentOf({ fn, port, method, args: [first, second] }, oracle) {
  if (port === 'machines') return undefined;
  if (method === 'createObject') return { moment: 'make-pod', node: first.spec.nodeName };
  if (isHarm(method)) return { moment: 'delete', pod: first.name };
  if (method === 'get' && first === 'Pod') return { moment: 'read-pod', pod: second.name, onReturn: true };
  if (method === 'get' && first === 'Node') return { moment: 'read-node', node: second.name, onReturn: true };
  if (method === 'patch' && first === 'Pod') return { moment: 'mark', pod: second.name };
  if (method === 'patch' && first === 'Node') return { moment: 'patch-node', node: second.name };
  if (method !== 'put') return undefined;
  const { pk, sk, data } = first;
  if (pk.startsWith('eviction#') && data.busyUntil && fn === 'evict')
    return { moment: 'begin-attempt', pod: data.name };
  if (pk.startsWith('ResourceSlice#')) return { moment: 'store-slice', node: data.object?.pool };
  const repair = repairOf(data);
  if (fn === 'repair-machine' && data.operation?.machine.attempt?.call === 'claimed')
    return { moment: 'claim-call', node: sk };
  if (repair) return { moment: repair.phase.kind === 'releasing' ? 'store-return' : 'store-repair', node: sk };
  if (pk === 'repair' && Object.keys(data.slots).length > 0) return { moment: 'take-repair-slot' };
  if (pk.startsWith('upgrade#') && (data.operation || data.requests.some(({ admitted }) => admitted)))
    return { moment: 'store-row', node: sk };
  if (sk === 'breaker') return { moment: 'count-node' };
  const slot =
    pk === 'rollout' && Object.values(data.slots).find(({ node }) => !oracle.slotHolders[sk]?.includes(node));
  return slot ? { moment: 'take-slot', node: slot.node } : undefined;
}

export class Calls {
  #downUntil = {};
  #stalledUntil = {};
  #watches = new Set();
  #spin = { at: 0, calls: 0 };

  /** `tamper(call, proceed)` can answer in a port's place. */
  constructor(
    private readonly run,
    private readonly tamper,
  ) {}

  outage(port, ms) {
    this.#downUntil[port] = this.run.clock.now() + ms;
  }

  /** The watches of a kind stay open and say nothing, new ones too. */
  stall(kind) {
    const until = this.run.clock.now() + seconds(this.run.dice.pick(10, 10, 25, 25, 70, 200));
    for (const each of kind === 'all' ? KINDS : [kind]) this.#stalledUntil[each] = Math.min(until, this.run.calmAt);
  }

  /** What a restart of the API server does: every watch breaks, and gets a 410 when it resumes. */
  expire() {
    this.run.cluster.compact();
    this.disconnect();
  }

  disconnect() {
    for (const watch of this.#watches) watch.abort();
  }

  portsFor(invocation) {
    const { run } = this;
    const wrap = (port, target, methods) =>
      Object.fromEntries(
        methods.map((method) => [method, (...args) => this.#call(invocation, port, target, method, args)]),
      );
    const log = (message) => run.trace(() => `${invocation.id} ${message}`);
    const logError = (message, { error } = {}) => {
      if (!run.weather && run.clock.now() > run.calmAt + seconds(150)) run.fail('error', error?.stack ?? message);
      log(message);
    };
    const { skew } = run.history;
    const ahead = skew && run.weather ? run.dice.pick(-skew, 0, skew) : 0;
    // A queue is told a delay, which is as long by any clock.
    const send = (name, messages) =>
      run.platform.queue.send(
        name,
        messages.map(({ body, at }) => ({ body, at: at && at - ahead })),
      );
    return {
      clock: { now: () => run.clock.now() + ahead, sleep: (ms, signal) => run.clock.sleep(ms, signal) },
      log: { info: log, warn: log, error: logError },
      metrics: { record() {} },
      table: wrap('table', run.table, ['get', 'query', 'put', 'delete', 'putAll']),
      bus: wrap('bus', run.platform.bus, ['publish']),
      queue: wrap('queue', { ...run.platform.queue, send }, ['send', 'setAside']),
      scheduler: wrap('queue', run.platform.scheduler, ['schedule']),
      machines: wrap('machines', run.stage.machines, ['reboot', 'terminate']),
      alerts: wrap('alerts', run.stage, ['firing']).firing,
      cluster: {
        ...wrap('cluster', run.cluster, ['discover', 'list', 'get', 'create', 'patch', 'deletePod', 'evictPod']),
        ...wrap('cluster', run.cluster, ['getObject', 'createObject', 'deleteObject']),
        watch: (kind, options) => this.#watch(invocation, kind, options),
      },
    };
  }

  #call(invocation, port, target, method, args) {
    const { run } = this;
    const now = run.clock.now();
    if (now !== this.#spin.at) this.#spin = { at: now, calls: 0 };
    if (++this.#spin.calls > MOST_CALLS_AT_ONE_TIME) run.fail('spin', `${invocation.id} loops without waiting`);
    if (run.violation || now > invocation.endsAt) invocation.kill();
    if (invocation.dead) return never();
    const call = { fn: invocation.fn, port, method, args, sentAt: now, invokedAt: invocation.startedAt };
    const proceed = async (given = args) => {
      try {
        return await run.oracle.witness({ ...call, args: given }, () => target[method](...given));
      } catch (error) {
        // A handler would take a mistake in the oracle for a failed call, and try again.
        if (error instanceof TypeError) run.fail('harness', error.stack);
        throw error;
      }
    };
    const perform = () => {
      if (!/^(get|query|discover|putAll|publish|send)$/.test(method) || (port === 'cluster' && method === 'get'))
        run.trace(() => `${invocation.id} ${port}.${method} ${JSON.stringify(args)}`);
      return this.tamper ? this.tamper(call, proceed, run) : proceed();
    };
    // An empty batch is never sent.
    const empty = args.some((each) => each?.length === 0);
    return run.weather && !empty ? this.#callInStorm(invocation, call, perform) : perform();
  }

  async #callInStorm(invocation, call, perform) {
    const { port, method } = call;
    const { clock, dice, weather } = this.run;
    const latency = () => (dice.chance(weather.slow / 2) ? dice.pick(500, 1500, 2500, 4000, 17_000) : dice.pick(0, 10));
    const spot = momentOf(call, this.run.oracle);
    const down = !weather.lossless && clock.now() < this.#downUntil[port];
    const fate = down || dice.chance(weather.fail) ? 'failed' : dice.chance(weather.kill) && 'killed';
    if (fate) this.run.count(fate);

    const there = latency() + (spot && !spot.onReturn ? await this.run.spring(spot) : 0);
    const troubled = (ms) => (fate || ms > 10) && call.fn === 'upgrade-node' && this.run.trouble(ms);
    troubled(there);
    if (there > 0) await clock.sleep(isHarm(method) ? Math.min(there, LONGEST_TRANSIT) : there);
    // Half of the calls that fail have taken effect.
    const arrives = !fate || (!down && dice.chance(0.5));
    const answer = arrives ? perform() : undefined;
    await answer?.catch(() => {});
    const back = latency() + (spot?.onReturn ? await this.run.spring(spot) : 0);
    troubled(back);
    if (back > 0) await clock.sleep(back);

    if (fate === 'killed') invocation.kill();
    if (invocation.dead) return never();
    if (!fate) return answer;
    if (port !== 'cluster') throw new Error(`${port}.${method} was throttled or timed out`);
    throw arrives ? new UnreachableError('no answer') : new ApiError(dice.pick(429, 500, 503), 'try again later');
  }

  async *#watch(invocation, kind, options) {
    const { run } = this;
    const { clock, dice } = run;
    const broken = new AbortController();
    const end = () => broken.abort();
    options.signal.addEventListener('abort', end);
    if (options.signal.aborted) end();
    const stalled = async () => {
      const left = this.#stalledUntil[kind] - clock.now();
      if (left > 0) await clock.sleep(left, broken.signal);
    };
    this.#watches.add(broken);
    try {
      for await (const events of run.cluster.watch(kind, { ...options, signal: broken.signal })) {
        await stalled();
        if (broken.signal.aborted) break;
        if (invocation.dead) await never();
        if (dice.chance(run.weather?.fail)) throw new UnreachableError('the connection broke');
        yield events;
      }
      await stalled();
      if (broken.signal.aborted && !options.signal.aborted) throw new UnreachableError('the connection broke');
    } finally {
      this.#watches.delete(broken);
    }
  }
}
