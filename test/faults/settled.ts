// What must hold in the end: the table says what a fresh `plan` says, the work is done, and nothing is left over.
//
// At four moments in the middle of a history with a driver's rollout and no Jobs, plan on a dump of the cluster must
// give the same evictions, node states and admissions as the handlers' view of the table. A moment is skipped if a
// dump cannot hold what is needed: during a pause or observe mode, or while the projection or the nodes' labels lag.
// First-seen times and faults whose signal was withdrawn come from the table, and admissions are not compared if
// there is a canary, a repair, a slot whose node has yet to start, or an idle node that gangs wait for.
//
// After two to four minutes the faults stop, and the run goes on until the cluster has settled. Some seeds lose
// nothing and run without reconcile, which would otherwise hide a race between handlers. One seed in five counts
// pools and coverage, and one in 150 waits for the hourly listing.

import { loadWholeView } from '../../shared/controllers/load-view.ts';
import { freezeOf, gateOf } from '../../shared/engine/disruption/gate.ts';
import { planEvictions } from '../../shared/engine/disruption/judge.ts';
import { stateOf } from '../../shared/engine/fleet-view.ts';
import { decideNode } from '../../shared/engine/node/decide.ts';
import { coverageOn } from '../../shared/engine/placement/coverage.ts';
import { planPools } from '../../shared/engine/pools/plan.ts';
import { viewOfDump } from '../../shared/engine/preview/dump-view.ts';
import { plannedPicture, storedPicture } from '../../shared/engine/preview/plan.ts';
import { sameData } from '../../shared/model/collections.ts';
import { KINDS, keyOf } from '../../shared/model/kinds.ts';
import { REPAIR_LABEL } from '../../shared/model/states.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { lookupKey } from '../../shared/projection/lookups.ts';
import { PROJECTED } from '../../shared/projection/projected.ts';
import { snapshot } from '../support/builders.ts';
import { deadlinesOf } from './deadline.ts';
import { DRIVERS, KERNELS } from './history.ts';
import { hasSlotIn, isHeld, isStalled, operationFor, repairOf, requestFor, upgradeOf } from './rows.ts';
import { isOwnPod, kernelOf } from './terms.ts';

const byKey = (items, value) => Object.fromEntries(items.map((item) => [keyOf(item), value(item)]));

function* differences(what, actual, expected) {
  for (const key of new Set([...Object.keys(actual), ...Object.keys(expected)])) {
    if (!sameData(actual[key], expected[key]))
      yield `${what} ${key} is ${JSON.stringify(actual[key])}, not ${JSON.stringify(expected[key])}`;
  }
}

function* projection({ live, family, items, patient }) {
  const wanted = {};
  for (const kind of KINDS) {
    const { stored = (whole) => whole, lookups } = PROJECTED[kind];
    const objects = live[kind].flatMap((each) => stored(each) ?? []);
    const actual = Object.fromEntries(family(kind).map(({ sk, data }) => [sk, data.object]));
    yield* differences(
      kind,
      actual,
      byKey(objects, (each) => each),
    );
    for (const object of objects)
      for (const lookup of lookups(object))
        wanted[Object.values(lookupKey(lookup, { kind, key: keyOf(object) }))] = true;
  }
  // A writer that dies can leave spare look-ups and a listing's notes, which the next listing removes.
  const found = items
    .filter(({ pk, sk }) => pk.startsWith('by:') && (patient || wanted[[pk, sk]]))
    .map(({ pk, sk }) => [[pk, sk], true]);
  yield* differences('look-up', Object.fromEntries(found), wanted);
  for (const { pk, sk } of patient ? items : [])
    if (pk.startsWith('seen#')) yield `${pk} ${sk} is left over from a listing`;
}

function* evictions({ dump, family, controls, now, cluster }) {
  const gate = gateOf(controls, now);
  const frozen = gate === 'observe' || gate === 'paused';
  // A frozen node's label lags behind its row, and `plan` has only the label, as it has only `timeAdded`.
  const paused = frozen || Object.keys(controls.pauses.rollouts).length > 0;
  const planned = planEvictions(
    {
      ...dump,
      firstSeen: new Map(family('first-seen').map(({ sk, data }) => [sk, data])),
      rows: paused ? family('upgrade').map(({ data }) => data) : dump.rows,
    },
    now,
  );
  const whenDue = { open: 'gone', observe: 'observed', paused: 'held', tripped: 'held' }[gate];
  const records = family('eviction')
    .map(({ data }) => data)
    .filter(({ state, marked }) => !(frozen && marked && state === 'cancelled'));
  yield* differences(
    'the eviction of',
    byKey(records, ({ uid, at, causes, state }) => ({ state, uid, at, causes })),
    byKey(planned, ({ uid, at, causes }) => ({ state: at <= now ? whenDue : 'pending', uid, at, causes })),
  );
  for (const { name, at } of planned) if (at > now && at < now + 3_600_000) yield `${name} has yet to fall due`;
  for (const { metadata, status } of frozen ? [] : cluster.all('Pod')) {
    const marked = status.conditions?.some((each) => each.type === 'DisruptionTarget' && each.status === 'True');
    if (marked && !planned.some(({ uid, at }) => uid === metadata.uid && at <= now))
      yield `${metadata.uid} is still marked as a DisruptionTarget`;
  }
}

/** Asks the same of NoExecute taints once more, without the engine. */
function* overdue({ cluster, controls, now }) {
  const sources = { slices: cluster.all('ResourceSlice'), rules: cluster.all('DeviceTaintRule'), firstSeen: new Map() };
  const claims = cluster.all('ResourceClaim');
  for (const pod of gateOf(controls, now) === 'open' ? cluster.all('Pod') : []) {
    const results = claims
      .filter(({ status }) => status.reservedFor[0].uid === pod.metadata.uid)
      .flatMap(({ status }) => status.allocation.devices.results);
    const { deletePod } = deadlinesOf(pod, results, sources, controls.policy.eviction);
    if (pod.status.phase === 'Running' && deletePod <= now) yield `${pod.metadata.uid} is overdue`;
  }
}

function* rollouts({ live, dump, family, controls, now, mended, oracle }) {
  const { policy, pauses } = controls;
  const rows = family('upgrade').map(({ data }) => data);
  const recordOf = (name) => family('rollout').find(({ sk }) => sk === name)?.data;
  const uids = live.Node.map(({ uid }) => uid);
  for (const { uid } of rows) if (!uids.includes(uid)) yield `the row of ${uid} is left over`;
  for (const name of Object.keys(DRIVERS)) {
    const holders = rows.filter((row) => hasSlotIn(row, name));
    yield* differences(
      `the slot in ${name} of`,
      Object.fromEntries(Object.keys(recordOf(name)?.slots ?? {}).map((uid) => [uid, true])),
      Object.fromEntries(holders.map(({ uid }) => [uid, true])),
    );
  }
  if (policy.mode === 'observe' || pauses.all || Object.keys(pauses.rollouts).length > 0) return;

  for (const { name, unschedulable, annotations, taints } of live.Node) {
    const row = rows.find((each) => each.name === name);
    const failed = repairOf(row) || isHeld(row?.operation) || isStalled(row?.operation);
    const marks = Object.keys(annotations).filter((key) => /drover|scale-down|do-not-disrupt/.test(key));
    if (!failed && marks.length > 0) yield `${name} still has ${marks}`;
    const waits = row?.requests.some(({ source }) => source.kind === 'rollout' && !operationFor(row, source.name));
    if (!waits && taints?.some(({ key }) => /drover/.test(key))) yield `${name} still steers pods away`;
    if (!failed && mended && unschedulable && !oracle.foreignCordons.has(name)) yield `${name} is still cordoned`;
  }
  for (const plan of plannedPicture(dump, now).rollouts.filter(({ phase }) => phase !== 'off')) {
    const record = recordOf(plan.name);
    const figures = ({ total, done, failed, pending, inProgress, revisions } = {}) => ({
      total,
      done,
      failed,
      pending,
      inProgress,
      revisions,
    });
    yield* differences("the rollout's", figures(record?.status), figures(plan));
    const [stored] = storedPicture({ controls, rows, rolloutRecords: [{ name: plan.name }] }).rollouts;
    const statesIn = ({ nodes }) => byKey(nodes, ({ state }) => (state === 'unknown' ? undefined : state));
    yield* differences('the state of', statesIn(stored), statesIn(plan));
    const waits = rows.some((row) => isStalled(operationFor(row, plan.name)));
    if (
      (plan.inProgress > plan.failed && !waits) ||
      (plan.admit.length > 0 && !policy.rollouts.find(({ name }) => name === plan.name).canary)
    )
      yield 'the rollout is still moving';
    if (mended && plan.done < plan.total) yield `the rollout is ${record?.status?.phase}: ${record?.status?.limit}`;
  }
}

/** Every node has the new kernel and is in service, and the rollout knows it. */
function* upkeep({ cluster, family }) {
  const nodes = cluster.all('Node');
  for (const { data: row } of family('upgrade')) {
    const { uid, operation, requests } = row;
    if (operation) yield `${uid} is ${operation.phase.kind} for ${operation.source.name}: ${operation.reason}`;
    if (!nodes.some(({ metadata }) => metadata.uid === uid)) yield `the row of ${uid} is left over`;
    if (requestFor(row, 'fault')) yield `${uid} waits for its repair: ${JSON.stringify(requests)}`;
  }
  const [{ status, slots } = {}] = family('rollout').map(({ data }) => data);
  if (status?.phase !== 'up-to-date') yield `the rollout is ${status?.phase}: ${status?.limit}`;
  if (Object.keys({ ...slots, ...family('repair')[0]?.data.slots }).length > 0) yield 'a slot is left over';
  for (const node of nodes) {
    const { name, labels, annotations = {} } = node.metadata;
    const marks = Object.keys(annotations).filter((key) => /drover|scale-down|do-not-disrupt/.test(key));
    if (kernelOf(node) !== KERNELS.new) yield `${name} still has the old kernel`;
    if (node.spec.unschedulable || marks.length > 0 || REPAIR_LABEL in labels) yield `${name} is still marked`;
  }
  for (const { metadata } of cluster.all('Pod').filter(isOwnPod)) yield `${metadata.name} is left behind`;
}

/** Every signal is known, every repair has gone as far as it can, and its slot and label say so. */
function* repairs({ cluster, family, controls, now, mended }) {
  const rows = family('upgrade').map(({ data }) => data);
  const { slots = {}, status } = family('repair')[0]?.data ?? {};
  yield* differences(
    'the repair slot of',
    Object.fromEntries(Object.keys(slots).map((uid) => [uid, true])),
    Object.fromEntries(rows.flatMap((row) => (hasSlotIn(row, 'fault') ? [[row.uid, true]] : []))),
  );
  for (const { metadata, status: shown } of cluster.all('Node')) {
    const { name, labels } = metadata;
    const row = rows.find(({ uid }) => uid === metadata.uid);
    const { health } = row ?? {};
    const repair = repairOf(row);
    const request = requestFor(row, 'fault');
    const xid = Number(/XID(\d+)/.exec(shown.conditions[1].reason)?.[1]);
    const fault = health?.faults.find((each) => each.source === 'eks' && each.xid === xid && !each.withdrawn);
    if (health?.bootID !== shown.nodeInfo.bootID) yield `the boot of ${name} is not on record`;
    if (xid && !fault) yield `XID ${xid} of ${name} is not on record`;
    if (freezeOf(controls, now) || !controls.policy.repair) continue;

    const upgrading = upgradeOf(row);
    const counts = fault && fault.remedy !== 'none' && !fault.carried && !fault.silenced;
    if (counts && !request && !upgrading) yield `nothing is done about XID ${xid} of ${name}`;
    if (!!repair !== REPAIR_LABEL in labels) yield `the repair of ${name} does not match its label`;
    if (repair && (mended || !['held', 'waiting'].includes(repair.phase.kind)))
      yield `the repair of ${name} is ${repair.phase.kind}: ${repair.reason}`;
    if (
      request &&
      !request.blocker &&
      !repair &&
      !upgrading &&
      (mended || (gateOf(controls, now) === 'open' && status?.available !== 0))
    )
      yield `the repair of ${name} has yet to start`;
  }
}

/** Where no call fails, the history tells of each beginning and each end once, and no reboot is counted that was not. */
function* notices({ family, oracle }) {
  const [entries, rows] = ['history', 'upgrade'].map((name) => family(name).flatMap(({ data }) => data));
  const told = (uid, type) => entries.filter((each) => each.type === type && each.detail.uid === uid).length;
  for (const { uid, instance, boots, calls } of oracle.repairs.machines()) {
    const row = rows.find((each) => each.uid === uid);
    const { health } = row ?? {};
    const faults = health?.faults.filter(({ silenced }) => !silenced).length ?? 0;
    if (told(uid, 'FaultDetected') - told(uid, 'FaultCleared') !== faults)
      yield `the history of ${uid} does not add up to its ${faults} faults`;
    if (told(uid, 'RepairStarted') - told(uid, 'RepairFinished') !== Number(!!repairOf(row)))
      yield `the history of ${uid} has not one end for each repair`;
    const { reboots = [] } = family('machine').find(({ sk }) => sk.endsWith(`/${instance}`))?.data ?? {};
    if (reboots.length > calls + boots.length - 1) yield `${uid} is said to have had ${reboots.length} reboots`;
  }
}

function* totals({ live, dump, family, now }) {
  const pools = family('fleet').find(({ sk }) => sk === 'pools')?.data ?? [];
  const size = ({ nodes, resources }) => ({ nodes, resources });
  yield* differences('the pool', byKey(pools, size), byKey(planPools(dump, now), size));

  const rows = family('fleet-row').map(({ data }) => ({ name: data.member.name, coverage: data.coverage }));
  const podsOn = (node) => live.Pod.filter(({ nodeName }) => nodeName === node.name);
  const expected = live.Node.map((node) => ({
    name: node.name,
    coverage: coverageOn(node, podsOn(node), live.DaemonSet),
  }));
  yield* differences(
    'the coverage of',
    byKey(rows, (row) => row),
    byKey(expected, (row) => row),
  );
  const gaps = family('coverage').flatMap(({ data }) => data.gaps);
  if (gaps.length > 0) yield `gaps are on record: ${JSON.stringify(gaps)}`;
}

async function survey({ cluster, table, clock, oracle }, { mended, patient }) {
  const items = table.dump();
  const family = (name) => items.filter(({ pk }) => pk.split('#')[0] === name);
  const [live, controls, now] = [
    snapshot(KINDS.map((kind) => cluster.all(kind))),
    await loadControls(table),
    clock.now(),
  ];
  return {
    cluster,
    oracle,
    mended,
    patient,
    items,
    family,
    live,
    controls,
    now,
    dump: viewOfDump(live, controls.policy, now),
  };
}

/** The first way in which the run has yet to come to rest, if any. */
export async function unsettled(run, history) {
  const view = await survey(run, history);
  const checks = [
    projection,
    evictions,
    overdue,
    ...(history.repair ? [repairs] : []),
    ...(history.repair && history.weather.lossless ? [notices] : []),
    history.upkeep ? upkeep : rollouts,
    ...(history.totals ? [totals] : []),
  ];
  for (const check of checks) for (const problem of check(view)) return problem;
  // A node that waits for a person goes on looking.
  const stalled = view.family('upgrade').some(({ data }) => isStalled(data.operation) || isHeld(data.operation));
  const [left] = [...run.platform.inFlight].filter(({ to }) => !stalled || to !== 'upgrade-node');
  return left && `${left.to} still has ${left.payload} on its way`;
}

/** Whether the nodes show all that their rows hold of note, and no step is called for. */
function isMirrored(stored, { live, now }, { second, validated }) {
  return live.Node.every((node) => {
    const row = stored.rows.find(({ name }) => name === node.name);
    const decision = decideNode(row, stateOf(node, { ...stored, snapshot: live }), stored, now);
    // Of a rollout that is off, a dump cannot tell which of several DaemonSets was the driver.
    const unknown =
      row?.liftedCordon || Object.values(row?.upgrades ?? {}).some(({ off }) => off && (second || validated));
    return !unknown && !decision.patch && sameData(decision.row, row);
  });
}

/** A fault whose signal was withdrawn still puts its node last, and a dump has no trace of it. */
function withWithdrawnFaults(dump, stored) {
  const rows = dump.rows.map((row) => {
    const faults = stored.rows.find(({ name }) => name === row.name)?.health?.faults ?? [];
    const lost = faults.filter(({ withdrawn }) => withdrawn);
    const shown = row.health?.faults ?? [];
    return lost.length > 0 ? { ...row, health: { ...row.health, faults: [...shown, ...lost] } } : row;
  });
  return { ...dump, rows };
}

/** In mid-history: how `plan` on a dump differs from the handlers, wherever the dump holds what is needed. */
export async function disagreement(run, history) {
  const seen = await survey(run, history);
  const { dump, controls, now } = seen;
  const frozen = freezeOf(controls, now) || Object.keys(controls.pauses.rollouts).length > 0;
  if (frozen || !projection({ ...seen, patient: false }).next().done) return undefined;
  const stored = await loadWholeView(run.table);
  if (stored.rows.some(({ uid }) => !seen.live.Node.some((node) => node.uid === uid))) return undefined;
  if (!isMirrored(stored, seen, history.rollout)) return undefined;
  run.count('compared');
  const granted = stored.rolloutRecords.flatMap(({ name, slots }) =>
    stored.rows.filter((row) => slots[row.uid] && !operationFor(row, name)),
  );
  const repairing = [...stored.rows, ...dump.rows].some((row) => requestFor(row, 'fault'));
  // Gangs wait for a node that was idle when it started, which a dump no longer shows.
  const awaited = stored.rows.some((row) => upgradeOf(row) && requestFor(row, row.operation.source.name)?.work?.idle);
  // Nor does it show that a node which is done is offered to the next rollout.
  const offered = stored.rows.some(({ operation }) => operation?.phase.offeredUntil);
  const answers = (view) => ({
    evictions: planEvictions({ ...view, firstSeen: stored.firstSeen }, now),
    ...byKey(
      plannedPicture(view, now).rollouts.filter(({ phase }) => phase !== 'off'),
      ({ nodes, admit }) => ({
        states: byKey(nodes, ({ state }) => state),
        // Only the table knows of a soak, of a slot whose node has yet to start, and which faults are confirmed.
        admit:
          history.rollout.canary || granted.length > 0 || repairing || offered || (history.gangs && awaited)
            ? undefined
            : admit.toSorted(),
      }),
    ),
  });
  return differences('from a dump,', answers(withWithdrawnFaults(dump, stored)), answers(stored)).next().value;
}
