import { onTestFinished } from 'vitest';
import { FUNCTIONS } from '../../cli/local/runtime/functions.ts';
import { Runtime } from '../../cli/local/runtime/runtime.ts';
import { VirtualClock } from '../../cli/local/simulation/virtual-clock.ts';
import { memoryTable } from '../../cli/local/table/memory.ts';
import { applyPolicy } from '../../shared/controllers/controls.ts';
import { keyOf, refOf } from '../../shared/model/kinds.ts';
import { policySchema } from '../../shared/model/policy.ts';
import { seconds } from '../../shared/model/time.ts';
import { evictionRecords } from '../../shared/projection/evictions.ts';
import { T0 } from './builders.ts';
import { TestCluster } from './cluster/test-cluster.ts';
import { checkCallsAllowed } from './iam.ts';

/** An enforcing policy without a breaker, unless the fields say otherwise. */
export const policy = ({ eviction, ...fields } = {}) =>
  policySchema.parse({ version: 1, mode: 'enforce', eviction: { breaker: 'off', ...eviction }, ...fields });

const PORTS = ['table', 'bus', 'queue', 'scheduler', 'cluster', 'machines'];

/**
 * The real handlers on the in-memory cluster and a virtual clock, started and settled.
 *
 * Every port call is listed in `calls` as `{ fn, call, args, at }`, where `call` is such as `cluster.deletePod`.
 * `on(call, hook)` puts `hook(proceed, { fn, args })` in a call's way, and returns a way to take it out again.
 * With an `identity` it holds the Lease, and `beside` another world it is a second Drover on that one's cluster.
 */
export async function world({
  objects = [],
  policy: fields,
  start = T0,
  setUp,
  identity,
  webhook,
  alerts,
  beside,
} = {}) {
  const clock = beside?.clock ?? new VirtualClock(start);
  const cluster = beside?.cluster ?? new TestCluster(clock);
  const table = memoryTable();
  const [calls, lines, measurements] = [[], [], []];
  const hooks = new Map();
  const logAt = (level) => (message, more) => lines.push({ level, message, object: more?.object, at: clock.now() });
  const log = { info: logAt('info'), warn: logAt('warn'), error: logAt('error') };
  const metrics = { record: (name, value, labels) => measurements.push({ name, value, labels }) };

  const spy = (fn, port, target) =>
    new Proxy(
      {},
      {
        get: (_, method) =>
          target[method] &&
          ((...args) => {
            const call = `${port}.${method}`;
            calls.push({ fn, call, args, at: clock.now() });
            const proceed = (...others) => target[method](...(others.length > 0 ? others : args));
            return hooks.has(call) ? hooks.get(call)(proceed, { fn, args }) : proceed();
          }),
      },
    );
  const intercept = (ports, fn) => ({
    ...ports,
    ...Object.fromEntries(PORTS.map((port) => [port, spy(fn, port, ports[port])])),
  });
  const functions = Object.fromEntries(
    Object.entries(FUNCTIONS).map(([fn, handler]) => [
      fn,
      (event, context) => handler(event, { ...context, ports: intercept(context.ports, fn) }),
    ]),
  );
  // They take every call and do nothing. A test plays a machine's part itself.
  const machines = { reboot: async () => {}, terminate: async () => {} };
  const boot = () =>
    new Runtime({
      clock,
      table,
      cluster,
      machines,
      log,
      metrics,
      clusterName: 'test',
      identity,
      webhook,
      alerts,
      functions,
    });

  const self = {
    clock,
    cluster,
    table,
    calls,
    lines,
    runtime: boot(),
    on(call, hook) {
      hooks.set(call, hook);
      return () => hooks.delete(call);
    },
    wait: (count = 0) => clock.advance(seconds(count)),
    async apply(...manifests) {
      for (const manifest of manifests.flat()) cluster.apply(manifest);
      await self.wait();
    },
    async remove(...manifests) {
      for (const { kind, metadata } of manifests.flat()) cluster.remove(kind, metadata);
      await self.wait();
    },
    async setPolicy(changed) {
      await applyPolicy(self.runtime.ports, policy(changed), 'test');
      await self.wait();
    },
    /** Loses every queued event, message and timer. */
    async stop() {
      let stopped = false;
      void self.runtime.stop().then(() => {
        stopped = true;
      });
      for (let waited = 0; !stopped && waited < 30; waited++) await self.wait(Math.min(waited, 1));
    },
    async restart() {
      self.runtime = boot();
      self.runtime.start();
      await self.wait();
    },
    callsTo: (name) => calls.filter(({ call }) => call === name),
    /** Without the warnings of what is to come, which `warnings` gives. */
    clusterWrites: () =>
      calls.filter(
        ({ call, args }) =>
          /^cluster\.(create|patch|deletePod|evictPod|createObject|deleteObject)$/.test(call) &&
          args[1]?.reason !== 'EvictionScheduled',
      ),
    warnings: () => cluster.all('Event').filter(({ reason }) => reason === 'EvictionScheduled'),
    /** The events of one type that were put on the bus. */
    published: (type) =>
      self.callsTo('bus.publish').flatMap(({ args }) => args[0].filter((each) => each.type === type)),
    measured: (name) => measurements.filter((each) => each.name === name).map(({ value }) => value),
    measurements,
    records: () => evictionRecords.load(table),
    /** The deadline of each open eviction, by pod. */
    deadlines: async () => Object.fromEntries((await self.records()).map((record) => [keyOf(record), record.at])),
    pod: (key = 'ml/train') => cluster.find('Pod', refOf(key)),
    isRunning: (key) => !!self.pod(key) && !self.pod(key).metadata.deletionTimestamp,
    condition: (key) => self.pod(key).status.conditions?.find(({ type }) => type === 'DisruptionTarget'),
    /** Without the warnings of what is to come. */
    events: () =>
      cluster.all('Event').flatMap(({ message, reason }) => (reason === 'EvictionScheduled' ? [] : message)),
  };

  for (const object of objects.flat(2)) cluster.apply(object);
  await applyPolicy(self.runtime.ports, policy(fields), 'test');
  setUp?.(self);
  self.runtime.start();
  onTestFinished(() => self.stop());
  onTestFinished(() => checkCallsAllowed(calls));
  await self.wait();
  return self;
}
