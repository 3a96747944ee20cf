// What one seed stands for: a small cluster, what happens to it, and how badly the platform behaves meanwhile.
//
// - Cluster: 3 or 4 nodes and 8 pods. Slice and rule taints, pool generations, tolerations, pods and claims that come
//   and go, disruption budgets, replaced and NotReady nodes, cordons, new, broken and rolled-back drivers, and
//   validators that fail.
// - Operator: One or two rollouts on the same nodes, with a canary or a window. Pause, observe mode, policy changes,
//   a renamed rollout, breaker resets, and retries while the faults last.
// - Repairs, in seeds that end in 4 or 9: Signals that come, flap and clear, and GPUs that go missing. Reboots that
//   are slow, refused, never happen, or come back short of GPUs, with the old signal or with a new one. Replacements,
//   drover repair and release, reboots by others, and Karpenter taking a node away. Half of these seeds have a
//   rollout or device taints too.
// - Jobs, in seeds that end in 2 or 7: 4 or 5 nodes, or in one seed in 50 from 20 to 24, with a rollout, repairs or
//   both. The pods belong to Jobs with small backoffLimits, with and without a podFailurePolicy, and some share a
//   disruption budget. A gang's members fail 5 s after one stops, and start again together. Several nodes must be
//   rebooted by one deadline. A third of these seeds have no other change and lose nothing.
// - Rollouts of nodes, in a quarter of the seeds, in place of the four rows above: 3 to 5 nodes get a new kernel by
//   EC2's reboot, a provider's pod or replacement, with or without patience, two racks, a canary, tests and alerts.
//   Machines are slow, refuse, crash or keep the old kernel. Successors are late, out of date or take the old name.
//   Tests fail, hang, cannot start or are deleted. Alertmanager can be down.
// - Delivery: Events, messages and schedules are dropped, repeated, or up to 40 s late.
// - Calls: Every table, bus, queue, EC2 and API call can take up to 17 s each way, fail before or after taking
//   effect, or be the function's last. A service can be down for 30 s.
// - Watches: They stall, break, and get a 410.
// - Gangs, in half the other seeds with a rollout or repairs: Six of the pods form two or three gangs, with or
//   without maxNodes, a notice and steer. A pod may go from a node that is not cordoned only if it ran beside a
//   member on one that is, and never for an urgent fault there.
// - Karpenter, in one seed in four: It taints and replaces nodes that do not forbid it.
// - Clocks, in one seed in three: Each invocation's is up to 1.5 s ahead of the cluster's or behind it. An action may
//   then be early by as much as two clocks differ.
// - etcd, in one seed in ten without repairs: It is restored to up to a minute ago, with its versions rewound or
//   raised.
// - Ambushes: A change is made just as a chosen call is on its way, such as a pod being replaced during its deletion,
//   and the caller is held up.
import fc from 'fast-check';
import { minutes, seconds } from '../../shared/model/time.ts';
import { SHARDS, shardOf } from '../../shared/projection/shards.ts';
import { T0 } from '../support/builders.ts';

export const NODES = 4;
const LARGEST_FLEET = 24;
export const JOBS = 8;
/** Changes and faults stop here, 10 s before a run of `reconcile`. */
export const CALM_AT = T0 + seconds(230);

/** `reconcile` visits one shard of nodes on each run. These names come up just after the storm, which keeps runs short. */
export const NODE_NAMES = Array.from({ length: 400 }, (_, i) => `node-${i}`)
  .filter((name) => [2, 3].some((run) => shardOf(name) === (T0 / minutes(2) + run) % SHARDS))
  .slice(0, LARGEST_FLEET);

/** Each rollout's DaemonSet. The first rollout can be renamed, and the second is only in some histories. */
export const DRIVERS = { 'gpu-driver': 'driver', renamed: 'driver', 'nic-driver': 'nic' };

/** A history's window opens here, and stays open for longer than any run. */
export const WINDOW = { from: '03:03', to: '09:00', opensAt: T0 + minutes(3) };

export const SOAK_SECONDS = 15;
/** The timeouts of a repair's steps, in seconds. */
export const TIMEOUTS = { drain: 60, reboot: 60, validation: 40 };

export const KERNELS = { old: '6.8.0-1', new: '6.8.0-2' };
export const RACK = 'nvidia.com/gpu.clique';
/** A history has none of these tests, the first, or both. */
export const TESTS = ['diag', 'nccl'];

const of = fc.constantFrom;
const below = (count) => fc.nat(count - 1);
const record = (fields) => fc.record(fields, { noNullPrototype: true });
const [node, job, device] = [below(NODES), below(JOBS), below(2)];
const effect = of('NoExecute', 'NoExecute', 'NoSchedule', 'None');
const value = of('79', '79', '79', '13');

/** The watch stalls just before the change. */
const unseen = of(false, false, true);

const toleration = record({
  operator: of('Exists'),
  key: of(undefined, undefined, 'gpu.nvidia.com/xid', 'other'),
  effect: of('NoExecute', 'NoExecute', 'NoExecute', undefined, 'NoSchedule'),
  // Reached by a queue delay, by Scheduler, and not within the run.
  tolerationSeconds: of(0, 10, 10, 45, 150, 86_400, undefined),
});

const jobFields = {
  job,
  node,
  device,
  tolerations: fc.array(toleration, { maxLength: 2 }),
  shape: of('plain', 'plain', 'plain', 'two-claims', 'late-claim', 'bare', 'admin'),
};

/** Each kind of change, with its weight. `Stage` has a method of the same name. */
const EVICTION = {
  taint: [10, { node, device, effect, value }],
  taintAll: [2, { effect, value }],
  lift: [5, { node, unseen }],
  blink: [3, { node, unseen }],
  republish: [2, { node }],
  generation: [2, { node, keepTaints: fc.boolean(), keepOld: fc.boolean() }],
  dropSlice: [1, { node }],
  rule: [3, { rule: below(2), node, device, effect, value, reach: of('all', 'pool', 'device', 'none') }],
  dropRule: [2, { rule: below(2), unseen }],
  release: [1, { job }],
  resetBreaker: [3, {}],
  evictionPolicy: [1, { flip: of('noExecute', 'escalate', 'breaker') }],
};
const ROLLOUT = {
  driver: [5, { version: of('1', '2', '3', 'broken') }],
  nic: [2, { version: of('1', '2', '3') }],
  invalidate: [2, { node, for: of(6, 60, 9999) }],
  rename: [1, {}],
  cordon: [3, { node }],
  uncordon: [3, { node }],
  recordon: [1, { node }],
  notReady: [2, { node, for: of(6, 6, 60, 9999) }],
  retry: [1, { node }],
  pauseRollout: [1, { for: of(3, 40) }],
  rolloutPolicy: [1, { flip: of('autoUpgrade', 'listed'), for: of(3, 40) }],
};
const xid = of(48, 48, 48, 79, 119, 63, 13);
/** These are methods of `RepairStage`. */
const REPAIR = {
  signal: [10, { node, xid, for: of(5, 25, 40, 9999, 9999) }],
  signalAll: [1, { xid, for: of(5, 40) }],
  flap: [2, { node, xid }],
  shortfall: [2, { node, offered: of(7, 7, 0), for: of(5, 40, 9999) }],
  reboot: [2, { node, fate: of('well', 'well', 'short', 'stale'), down: of(0, 0, 10), unseen }],
  askRepair: [3, { node, remedy: of('reboot', 'reboot', 'replace'), within: of(undefined, undefined, 100, 18_000) }],
  releaseRepair: [2, { node }],
  repairPolicy: [1, { for: of(3, 40) }],
  disrupt: [1, { node }],
  ...Object.fromEntries(['cordon', 'uncordon', 'notReady', 'invalidate'].map((type) => [type, [1, ROLLOUT[type][1]]])),
  resetBreaker: EVICTION.resetBreaker,
};
/** These are methods of `JobController`. */
const WORK = {
  crash: [4, { job }],
  finish: [2, { job }],
  raiseLimit: [2, { job }],
};
const COMMON = {
  start: [5, jobFields],
  end: [2, { job, how: of('finish', 'delete', 'vanish') }],
  budget: [1, { minAvailable: of(1, 100) }],
  pause: [1, { for: of(3, 3, 15, 15, 40, 9999) }],
  observe: [1, { for: of(3, 3, 15, 15, 40, 9999) }],
  replaceNode: [2, { node, after: of(0, 0, 20, 20, 9999) }],
  expire: [1, {}],
  stall: [2, { kind: of('ResourceSlice', 'DaemonSet', 'DeviceTaintRule', 'Pod', 'ResourceClaim', 'Node', 'all') }],
  outage: [1, { port: of('table', 'cluster', 'bus', 'queue'), for: of(2, 30) }],
};

const oneOf = (changes) =>
  fc.oneof(
    ...Object.entries(changes).map(([type, [weight, fields]]) => ({
      weight,
      arbitrary: record({ type: of(type), ...fields }),
    })),
  );

const pick = (...types) => {
  const all = { ...REPAIR, ...EVICTION, ...ROLLOUT, ...WORK, ...COMMON };
  return oneOf(Object.fromEntries(types.map((type) => [type, all[type]])));
};

/**
 * Chance seldom puts a change between the two calls where it matters. An ambush waits for such a call, makes the change
 * to the pod or node that the call is about, and holds the caller up. `calls.ts` names the moments.
 */
const ambush = (moments, change) => record({ moment: of(...moments), hold: of(0, 2500, 8000, 20_000), change });

const EVICTION_AMBUSHES = [
  ambush(['delete', 'read-pod', 'mark'], pick('start')),
  ambush(
    ['begin-attempt', 'read-pod', 'mark', 'count-node', 'store-slice'],
    pick('lift', 'blink', 'dropRule', 'generation', 'pause', 'observe', 'evictionPolicy', 'taintAll', 'expire'),
  ),
];
const ROLLOUT_AMBUSHES = [
  ambush(['take-slot'], pick('start', 'notReady')),
  ambush(
    ['take-slot', 'store-row', 'patch-node', 'read-node', 'delete'],
    pick(
      'cordon',
      'uncordon',
      'recordon',
      'driver',
      'pause',
      'observe',
      'rolloutPolicy',
      'replaceNode',
      'start',
      'nic',
      'rename',
    ),
  ),
];
const REBOOT_AMBUSH = ambush(
  ['claim-call'],
  record({ type: of('reboot'), node, fate: of('well'), down: of(0), unseen: of(true) }),
);
const REPAIR_AMBUSHES = [
  REBOOT_AMBUSH,
  ambush(['patch-node'], pick('releaseRepair')),
  ambush(
    ['take-repair-slot', 'store-repair', 'store-return', 'claim-call', 'patch-node', 'read-node', 'delete'],
    pick('signal', 'reboot', 'askRepair', 'releaseRepair', 'uncordon', 'start', 'pause', 'observe', 'replaceNode'),
  ),
];

const seldom = (weight, arbitrary) => fc.oneof({ weight, arbitrary: of(undefined) }, { weight: 1, arbitrary });

const rate = of(0, 0.003, 0.02);
/** Chances: `slow`, `fail` and `kill` are per call, and the others per event, message or schedule. */
const weather = fc.oneof(
  {
    weight: 4,
    arbitrary: record({
      slow: rate,
      fail: rate,
      kill: of(0, 0.001, 0.005),
      drop: of(0, 0.05, 0.4),
      repeat: of(0, 0.2),
    }),
  },
  { weight: 1, arbitrary: record({ lossless: of(true), slow: rate, repeat: of(0, 0.2) }) },
);

function historyOf({ evictions, rollouts, repairs }) {
  // In thousandths of the storm.
  const at = below(1000);
  const change = oneOf({ ...(repairs && REPAIR), ...(evictions && EVICTION), ...(rollouts && ROLLOUT), ...COMMON });
  const ambushes = fc.oneof(
    ...(evictions ? EVICTION_AMBUSHES : []),
    ...(rollouts ? ROLLOUT_AMBUSHES : []),
    ...(repairs ? REPAIR_AMBUSHES : []),
  );
  return record({
    dice: fc.integer(),
    weather,
    stormSeconds: repairs ? of(110, 230) : of(110, 110, 110, 230),
    nodes: fc.integer({ min: 3, max: NODES }),
    jobs: fc.array(record(jobFields), { minLength: JOBS, maxLength: 2 * JOBS, size: 'max' }),
    /** Whether pools and coverage are counted. That harms nothing and is a third of the work, so most seeds skip it. */
    totals: of(false, false, false, false, true),
    afterSeconds: of(0, 10, 20, 20, 140),
    breaker: record({ on: fc.boolean(), maxNodes: of(1, 2, '40%'), windowSeconds: of(60, 600) }),
    rollout: rollouts
      ? record({
          maxParallelUpgrades: of(1, 1, 2, 0),
          maxUnavailable: of(1, 2, '50%', '100%'),
          drain: fc.boolean(),
          canary: of(undefined, undefined, { nodes: 1, soakSeconds: 20 }),
          second: fc.boolean(),
          validated: fc.boolean(),
          window: of(false, false, false, false, true),
        })
      : of(undefined),
    ...(repairs && {
      repair: record({
        provider: of('aws', 'aws', 'aws', 'aws', 'manual'),
        afterSeconds: of(0, 10, 10, 20),
        maxUnavailable: of(1, 2, '50%'),
        replace: fc.boolean(),
        reboots: record({ max: of(1, 2) }),
        force: of(true, true, false),
        validated: fc.boolean(),
      }),
    }),
    changes: fc.array(record({ at, change }), { minLength: 10, maxLength: 60, size: 'max' }),
    ambushes: fc.array(record({ at: fc.oneof(of(0), at), ambush: ambushes }), {
      minLength: 2,
      maxLength: 14,
      size: 'max',
    }),
    /** Whether an operator then clears every obstacle, so that all the work has to get done. */
    mended: of(true, true, false),
    /** Whether the run also waits for what only the next hourly listing clears away, which is dear. */
    patient: seldom(149, of(true)),
    /** How far each invocation's clock may be from the cluster's, either way, in milliseconds. */
    skew: of(0, 0, 0, 0, 200, 1500),
    /** etcd is backed up, and restored some seconds later. `bump` raises its versions, as its manual advises. */
    restore: repairs ? of(undefined) : seldom(9, record({ at, after: of(5, 20, 60), bump: fc.boolean() })),
    /** When Karpenter tries to consolidate a node. */
    consolidations: seldom(3, fc.array(record({ at, node }), { minLength: 1, maxLength: 3 })),
    /** The first six jobs are pods of `count` gangs. */
    gangs:
      rollouts || repairs
        ? seldom(
            1,
            record({ count: of(2, 3), maxNodes: of(undefined, 3), noticeSeconds: of(0, 0, 10), steer: fc.boolean() }),
          )
        : of(undefined),
  });
}

const withoutRepairs = fc.oneof(
  { weight: 2, arbitrary: historyOf({ evictions: true }) },
  { weight: 1, arbitrary: historyOf({ rollouts: true }) },
  { weight: 1, arbitrary: historyOf({ evictions: true, rollouts: true }) },
);
const withRepairs = fc.oneof(
  { weight: 3, arbitrary: historyOf({ repairs: true }) },
  { weight: 2, arbitrary: historyOf({ repairs: true, rollouts: true }) },
  { weight: 1, arbitrary: historyOf({ repairs: true, evictions: true }) },
);

const jobOf = (size) =>
  record({
    size,
    gang: of(true, true, true, false),
    gpus: of(8, 8, 4),
    backoffLimit: of(0, 1, 2, 3, 6, 20),
    /** What its podFailurePolicy does about an eviction, if it has one. */
    onEviction: of(undefined, undefined, undefined, 'Ignore', 'Ignore', 'Ignore', 'FailJob'),
    /** Whether the shared disruption budget covers it. */
    budgeted: fc.boolean(),
  });

/** A history whose pods belong to Jobs. It has fewer changes, so that what Drover owes them is seldom excused. */
function workHistoryOf({ rollouts, repairs, large }) {
  const at = below(1000);
  const few = (arbitrary, maxLength) => fc.array(arbitrary, { minLength: 1, maxLength, size: 'max' });
  const host = below(large ? 20 : NODES);
  const changes = oneOf({
    ...WORK,
    ...(repairs && { signal: [5, { node: host, xid: of(48, 63, 63), for: of(9999) }] }),
    ...(rollouts && { driver: [1, { version: of('1', '3', 'broken') }] }),
    cordon: [1, { node: host }],
    uncordon: [1, { node: host }],
    notReady: [1, { node: host, for: of(6, 60) }],
    pause: [1, { for: of(3, 15, 40) }],
    ...Object.fromEntries(['replaceNode', 'stall', 'outage'].map((type) => [type, [1, COMMON[type][1]]])),
  });
  const maintenance = record({
    type: of('maintain'),
    nodes: fc.oneof(few(host, large ? 6 : 3), of([0, 1, 2, 3])),
    spare: of(0, 0, 60, 18_000),
  });
  const base = {
    dice: fc.integer(),
    stormSeconds: of(110),
    nodes: large ? fc.integer({ min: 20, max: LARGEST_FLEET }) : of(4, 4, 5),
    jobs: of([]),
    work: record({
      jobs: large
        ? fc.array(jobOf(of(1, 2, 4, 6, 8)), { minLength: 4, maxLength: 6 })
        : fc.array(jobOf(of(1, 2, 2, 2, 3)), { minLength: 2, maxLength: 3 }),
      /** How many pods the shared disruption budget lets be down, if there is one. */
      budget: large ? of(undefined, 4, 8) : of(undefined, 1, 2, 3),
    }),
    breaker: of({ on: false }),
    ...(rollouts && {
      rollout: record({
        maxParallelUpgrades: of(0),
        maxUnavailable: large ? of(8, '50%') : of(1, 2, 2, 3, '100%'),
        drain: fc.boolean(),
      }),
      gangs: record({ maxNodes: of(undefined, undefined, 3), noticeSeconds: of(0, 0, 10), steer: fc.boolean() }),
    }),
    ...(repairs && {
      repair: record({
        provider: of('aws'),
        afterSeconds: of(0, 10),
        maxUnavailable: large ? of(4, '25%') : of(1, 2, 2, 3),
        replace: fc.boolean(),
        reboots: of({ max: 2 }),
        force: of(true),
      }),
      planned: few(record({ at: below(300), change: maintenance }), 1),
    }),
    mended: of(true),
  };
  const ambushes = fc.oneof(
    ambush(['delete', 'read-pod', 'take-slot', 'patch-node'], pick('crash', 'finish', 'pause', 'uncordon')),
    ...(repairs ? [REBOOT_AMBUSH] : []),
  );
  return fc.oneof(
    {
      weight: 2,
      arbitrary: record({
        ...base,
        weather,
        changes: few(record({ at, change: changes }), 6),
        ambushes: few(record({ at: fc.oneof(of(0), at), ambush: ambushes }), 2),
      }),
    },
    {
      weight: 1,
      arbitrary: record({
        ...base,
        undisturbed: of(true),
        weather: of({ lossless: true }),
        changes: of([]),
        ambushes: of([]),
      }),
    },
  );
}

const withJobs = (large) =>
  fc.oneof(
    { weight: 2, arbitrary: workHistoryOf({ large, rollouts: true }) },
    { weight: 2, arbitrary: workHistoryOf({ large, repairs: true }) },
    { weight: 1, arbitrary: workHistoryOf({ large, rollouts: true, repairs: true }) },
  );
const [smallWithJobs, largeWithJobs] = [withJobs(false), withJobs(true)];

/** A kernel rollout, with or without patience, racks, tests and alerts. Its own changes are methods of `NodeStage`. */
function upkeepHistoryOf({ racks, action }) {
  const at = below(1000);
  const pod = { node, owner: of('Job', 'Job', 'gang', 'ReplicaSet'), gpus: of(8, 4), runs: of(undefined, 30, 70) };
  const change = oneOf({
    launch: [5, pod],
    alert: [4, { node, xid: of('48', '48', '63', '13', undefined), for: of(20, 70, 9999) }],
    panic: [1, { node }],
    deleteTestPod: [1, { node }],
    retryNode: [1, { node }],
    notReady: [1, { node, for: of(6, 60) }],
    pauseRollout: ROLLOUT.pauseRollout,
    ...Object.fromEntries(['pause', 'observe'].map((type) => [type, [1, { for: of(3, 15, 40) }]])),
    expire: COMMON.expire,
    stall: [1, { kind: of('Pod', 'Node', 'all') }],
    outage: [1, { port: of('table', 'cluster', 'bus', 'queue', 'alerts'), for: of(2, 30) }],
  });
  const moments = ['take-slot', 'store-row', 'patch-node', 'read-node', 'read-pod', 'claim-call', 'make-pod', 'delete'];
  return record({
    dice: fc.integer(),
    weather,
    stormSeconds: of(110, 230),
    nodes: racks ? of(4, 4, 5) : of(3, 4),
    breaker: of({ on: false }),
    upkeep: record({
      action,
      racks: of(racks),
      budget: racks ? of(2, 3, 4) : of(1, 2, 2),
      patience: of(0, 0, 60, 100),
      canary: of(false, false, true),
      tests: of(0, 1, 1, 2),
      alerts: fc.boolean(),
      /** Whether a successor has the name of the node that it replaces. */
      keepsNames: fc.boolean(),
      /** When the policy gets the rollout, in seconds. */
      startsAfter: of(0, 10),
      pods: fc.array(record(pod), { minLength: 1, maxLength: 5, size: 'max' }),
    }),
    changes: fc.array(record({ at, change }), { minLength: 1, maxLength: 12, size: 'max' }),
    ambushes: fc.array(record({ at, ambush: ambush(moments, change) }), { maxLength: 4, size: 'max' }),
    skew: of(0, 0, 0, 0, 200, 1500),
    mended: of(true),
  });
}

const withUpkeep = fc.oneof(
  upkeepHistoryOf({ racks: true, action: of('reboot', 'pod') }),
  upkeepHistoryOf({ racks: false, action: of('reboot', 'pod') }),
  upkeepHistoryOf({ racks: false, action: of('replace') }),
);

/**
 * A quarter of the seeds, half of them odd, have a rollout of nodes. Of the others, those that end in 4 or 9 have repairs,
 * and those that end in 2 or 7 have Jobs. One in 50 is a large fleet with Jobs.
 */
export function historiesFor(seed) {
  if (seed % 8 === 1 || seed % 8 === 4) return withUpkeep;
  if (seed % 5 === 2) return seed % 50 === 27 ? largeWithJobs : smallWithJobs;
  return seed % 5 === 4 ? withRepairs : withoutRepairs;
}

/** The platform's choices. They are too many to draw from fast-check, which gives only their seed. */
export function diceFrom(seed) {
  let state = seed;
  const roll = () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) | 0;
    return (Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32;
  };
  return {
    chance: (odds = 0) => odds > 0 && roll() < odds,
    pick: (...items) => items[Math.floor(roll() * items.length)],
  };
}
