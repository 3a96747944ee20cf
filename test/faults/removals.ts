// Each of these takes one safeguard away, by answering in a port's place. The product has no switch for it.
import { resourceVersionAt } from '../../shared/projection/position.ts';
import { isHeld, repairOf } from './rows.ts';

/** Writes whatever is stored now. */
const unconditional =
  (matches) =>
  () =>
  ({ method, args: [item] }, proceed, { table }) => {
    if (method !== 'put' || !matches(item)) return proceed();
    const stored = table.dump().find(({ pk, sk }) => pk === item.pk && sk === item.sk);
    return proceed([item, { is: stored?.version }]);
  };

/** `evict` is shown the rules and slices that the projection has, as though it had not asked the API server. */
function noLiveCheck() {
  const versions = new Map();
  return async ({ fn, port, method, args: [kind, ref] }, proceed, { cluster, table }) => {
    if (versions.size === 0) {
      const keep = (object) => versions.set(object.metadata.resourceVersion, object);
      for (const object of [...cluster.all('ResourceSlice'), ...cluster.all('DeviceTaintRule')]) keep(object);
      cluster.onChange((_, { object }) => keep(object));
    }
    if (fn !== 'evict' || port !== 'cluster' || !['ResourceSlice', 'DeviceTaintRule'].includes(kind)) return proceed();
    const items = table
      .dump()
      .filter(({ pk, data }) => pk.startsWith(`${kind}#`) && data.object)
      .map(({ version }) => versions.get(resourceVersionAt(version)));
    return method === 'list' ? { items } : items.find(({ metadata }) => metadata.name === ref.name);
  };
}

/** Whichever pod has the name is removed. */
const noUidPrecondition =
  () =>
  ({ method, args: [pod] }, proceed, { cluster }) =>
    method === 'deletePod' || method === 'evictPod'
      ? proceed([{ ...pod, uid: cluster.find('Pod', pod)?.metadata.uid }])
      : proceed();

/** Shows some functions another boot ID than a node has. `shown(repair)` gives it, or nothing for the true one. */
const withBootID =
  (functions, shown) =>
  () =>
  async ({ fn, port, method, args: [kind, ref] }, proceed, { table }) => {
    const answer = await proceed();
    if (!functions.includes(fn) || port !== 'cluster' || method !== 'get' || kind !== 'Node' || !answer) return answer;
    const repair = repairOf(table.dump().find(({ pk, sk }) => pk.startsWith('upgrade#') && sk === ref.name)?.data);
    const bootID = repair && shown(repair);
    return bootID ? { ...answer, status: { ...answer.status, nodeInfo: { bootID } } } : answer;
  };

/** Every Job is shown with retries to spare. */
const noJobProtection =
  () =>
  async ({ port, method, args: [kind] }, proceed) => {
    const answer = await proceed();
    if (port !== 'cluster' || method !== 'get' || kind !== 'Job' || !answer) return answer;
    return { ...answer, spec: { ...answer.spec, backoffLimit: 1000 } };
  };

/** The handlers read a policy that has gangs switched off. */
const noBatches =
  () =>
  async ({ port, method }, proceed) => {
    const answer = await proceed();
    if (port !== 'table' || !['get', 'query'].includes(method)) return answer;
    const off = (block) => block && { ...block, gangs: 'off' };
    return answer.map((item) => {
      if (item?.pk !== 'control' || item.sk !== 'policy') return item;
      return { ...item, data: { ...item.data, rollouts: item.data.rollouts.map(off), repair: off(item.data.repair) } };
    });
  };

/** Stores `edit(row, stored)` in place of each node's row. */
const withRows =
  (edit) =>
  () =>
  async ({ method, args: [item, condition] }, proceed, { oracle }) =>
    method === 'put' && item.pk.startsWith('upgrade#')
      ? proceed([
          {
            ...item,
            data: edit(
              item.data,
              oracle.rows().find(({ uid }) => uid === item.data.uid),
            ),
          },
          condition,
        ])
      : proceed();

/** A node never learns that it must be empty early, for the sake of those behind it. */
const noEarlyStart = withRows((row) => ({ ...row, requests: row.requests.map(({ emptyBy, ...request }) => request) }));

/** Only a person's command ends a hold. */
const noResuming = withRows((row, stored) =>
  isHeld(stored?.operation) && !stored.operation.command ? { ...row, operation: stored.operation } : row,
);

/** Every test pod that has failed is shown as a success. */
const noVerdict =
  () =>
  async ({ port, method, args: [kind] }, proceed) => {
    const answer = await proceed();
    const hasFailed = port === 'cluster' && method === 'get' && kind === 'Pod' && answer?.status?.phase === 'Failed';
    return hasFailed ? { ...answer, status: { phase: 'Succeeded' } } : answer;
  };

/** A node that is being checked always finds its rack's leave to return in its row. */
const noReturnBarrier =
  () =>
  async ({ fn, port, method }, proceed) => {
    const answer = await proceed();
    if (fn !== 'upgrade-node' || port !== 'table' || method !== 'get') return answer;
    return answer.map((item) => {
      const { operation } = item?.data ?? {};
      if (operation?.phase?.kind !== 'checking') return item;
      return { ...item, data: { ...item.data, operation: { ...operation, command: { kind: 'proceed' } } } };
    });
  };

/** Whether a history has an ambush that passes the test at one of these moments. */
const ambushes = ({ ambushes }, moments, test) =>
  ambushes.some(({ ambush }) => moments.includes(ambush.moment) && test(ambush));
const holdsUp = ({ hold }) => hold > 0;

/**
 * Each safeguard, with the invariant that must then break, and a way to make a `tamper` for one run. `known` is the
 * seed that last caught it. A change in the handlers' calls can spoil that, and then `likely` histories are tried first.
 */
export const REMOVALS = [
  {
    name: 'the live check',
    invariant: 'cause',
    make: noLiveCheck,
    known: 18,
    likely: ({ changes }) => changes.some(({ change }) => change.unseen),
  },
  {
    name: 'the UID precondition',
    invariant: 'cause',
    make: noUidPrecondition,
    known: 10,
    likely: (history) => ambushes(history, ['delete', 'read-pod', 'mark'], ({ change }) => change.type === 'start'),
  },
  {
    name: "the condition on a rollout's budget",
    invariant: 'budget',
    make: unconditional(({ pk }) => pk === 'rollout'),
    known: 541,
    likely: ({ rollout, ambushes }) =>
      rollout?.maxParallelUpgrades === 1 &&
      !rollout.window &&
      !rollout.canary &&
      ambushes.some(({ at, ambush }) => at < 50 && ambush.moment === 'take-slot' && ambush.hold >= 8000),
  },
  {
    name: 'the condition on the breaker',
    invariant: 'breaker',
    make: unconditional(({ sk }) => sk === 'breaker'),
    known: 88,
    likely: (history) => history.breaker.on && ambushes(history, ['count-node'], holdsUp),
  },
  {
    name: 'the boot ID check before a reboot',
    invariant: 'cause',
    // A node's own step would otherwise see the new boot, and spoil the claim to the call.
    make: withBootID(
      ['repair-machine', 'upgrade-node'],
      ({ machine: { attempt, bootID } }) => attempt && attempt.call !== 'made' && bootID,
    ),
    known: 499,
    likely: (history) => !!history.work && ambushes(history, ['claim-call'], holdsUp),
  },
  {
    name: 'the boot ID check before a return',
    invariant: 'proof',
    make: withBootID(
      ['upgrade-node'],
      ({ phase, machine }) =>
        (machine.rebooted || phase.action === 'reboot' || phase.kind === 'held') && 'taken-on-trust',
    ),
    known: 14,
    likely: ({ repair, work }) => !!repair && !work,
  },
  {
    name: "the count of a Job's retries",
    invariant: 'job',
    make: noJobProtection,
    known: 7,
    likely: ({ work, rollout }) => !!work && !!rollout,
  },
  {
    name: "the batch of a gang's nodes",
    invariant: 'gang',
    make: noBatches,
    known: 77,
    likely: ({ work, rollout }) => !!work && rollout?.maxUnavailable > 1,
  },
  {
    name: 'the early start for a shared deadline',
    invariant: 'deadline',
    make: noEarlyStart,
    known: 87,
    likely: ({ planned, repair }) =>
      !!planned?.some(({ change }) => change.spare < 900 && new Set(change.nodes).size > 2 * repair.maxUnavailable),
  },
  {
    name: 'the end of a hold whose cause has gone',
    invariant: 'held',
    make: noResuming,
    known: 48,
    likely: ({ mended, rollout, changes }) =>
      mended && !!rollout && changes.some(({ change }) => change.version === 'broken'),
  },
  {
    name: "a test's verdict",
    invariant: 'test',
    make: noVerdict,
    known: 25,
    likely: ({ upkeep }) => upkeep?.tests > 0,
  },
  {
    name: "the barrier before a rack's return",
    invariant: 'rack',
    make: noReturnBarrier,
    known: 36,
    likely: ({ upkeep }) => !!upkeep?.racks,
  },
];
