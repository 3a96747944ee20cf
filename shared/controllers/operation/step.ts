import { isStandingBy } from '../../engine/leadership.ts';
import { decideNode } from '../../engine/node/decide.ts';
import { countedPart, hasRepairBecomeDue } from '../../engine/node/review.ts';
import { sameData } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import { messageOf } from '../../model/errors.ts';
import type { MessageOf } from '../../model/messages.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { backOff, type Instant, seconds } from '../../model/time.ts';
import { nodeRows } from '../../projection/operations.ts';
import type { Versioned } from '../../projection/table.ts';
import { closeInvocation, currentControls } from '../disruption/remove-pod.ts';
import { offerEvent } from '../kube-events.ts';
import type { ClusterPorts } from '../ports.ts';
import { requestRecount } from '../recounts.ts';
import { updateMemory } from '../repair/memory.ts';
import { QUEUE_HORIZON } from '../timers.ts';
import { patchNode, perform } from './act.ts';
import { openInvocation, type StepInvocation } from './invocation.ts';
import { readForStep } from './live-workloads.ts';

const NODES_AT_ONCE = 5;
/** A step ends after this many passes over its node, and another follows shortly. */
const MAX_PASSES = 8;
const SHORTLY = seconds(2);
/** A step that has taken this long may run out of time, so it stores its notices as it goes. */
const SLOW = seconds(5);

interface StepResult {
  recheckAt?: Instant;
  trouble?: string;
  /** The row as the step last saw it, unless an effect may have changed it since. */
  stored?: Versioned<NodeRow>;
}

/** Reads, decides, stores and acts until the node has to wait. The row is written before the cluster is. */
async function advanceNode(invocation: StepInvocation, name: string, changed: () => void): Promise<StepResult> {
  const { ports, journal } = invocation;
  const startedAt = ports.clock.now();
  for (let passes = 0; passes < MAX_PASSES; passes++) {
    if (ports.clock.now() - startedAt > SLOW) await journal.recordFirst(invocation.view.controls.policy, []);
    const { was, live } = await readForStep(invocation, name);
    const controls = await currentControls(invocation);
    const standingBy = isStandingBy(controls, ports.clock.now());
    const {
      row,
      notices,
      events = [],
      patch,
      effect,
      recheckAt,
    } = decideNode(was.data, live, { ...invocation.view, controls }, ports.clock.now());
    const isChanged = !sameData(row, was.data);
    // The last pass of a step saves a write by storing the timer too.
    const timed = isChanged && !patch && !effect ? withTimer(row, { recheckAt }, ports.clock.now()) : row;
    const stored = isChanged ? await nodeRows.replace(ports.table, was, timed) : was;
    if (!stored) continue;
    // The Node's resourceVersion guards a patch only if the row was still current after the Node was read.
    if (patch && !isChanged && (await nodeRows.read(ports.table, name)).version !== was.version) continue;
    if (isChanged) {
      if (hasRepairBecomeDue(was.data, row)) await requestRecount(ports, 'rollouts', { urgent: true });
      else if (!sameData(countedPart(row), countedPart(was.data))) changed();
    }
    // At once, as another step may take the node further.
    for (const notice of notices) journal.note(notice);
    if (!live) return { recheckAt, stored };
    await updateMemory(ports.table, row, live, controls.policy, was.data);
    // Storing the row may have been slow, so check the policy and pauses again. A recent read is reused.
    const latest = await currentControls(invocation);
    if (!sameData([latest.policy, latest.pauses], [controls.policy, controls.pauses])) continue;
    if (isStandingBy(latest, ports.clock.now()) !== standingBy) continue;
    // The patch goes first, as Events can be slow too.
    const patching = patch && patchNode(ports, live, patch);
    await Promise.allSettled([patching, ...events.map((event) => offerEvent(ports, event))]);
    if (patching) await patching;
    else if (row && effect && !(await perform(invocation, row, live, effect))) break;
    else return { recheckAt, stored: effect ? undefined : stored };
  }
  return { recheckAt: ports.clock.now() + SHORTLY };
}

/** Keeps one timer for the node. A time that is further off is left to `reconcile`, which comes by before then. */
function withTimer(row: NodeRow | undefined, { recheckAt, trouble }: StepResult, now: Instant): NodeRow | undefined {
  if (!row) return row;
  const failures = (row.trouble?.failures ?? 0) + 1;
  const wanted = trouble ? now + backOff(failures, seconds(1), seconds(60)) : recheckAt;
  const near = wanted !== undefined && wanted - now <= QUEUE_HORIZON + seconds(30) ? wanted : undefined;
  const pending = row.wakeAt !== undefined && row.wakeAt > now ? row.wakeAt : undefined;
  const wakeAt = near === undefined ? undefined : Math.min(near, pending ?? near);
  const next = { ...row, wakeAt, trouble: trouble ? { message: trouble, failures } : undefined };
  return sameData(next, row) ? row : next;
}

async function setTimer({ table, clock, queue }: ClusterPorts, name: string, result: StepResult): Promise<void> {
  const now = clock.now();
  const { after } = await nodeRows.update(table, name, (row) => withTimer(row, result, now), result.stored);
  const at = after?.wakeAt;
  // Send even if the timer was set before: that message may have been lost, and a duplicate is dropped.
  if (at !== undefined) await queue.send('upgrade-node', [{ body: { nodes: [name], at }, at }]);
}

/** Of the messages that carry one timer, only the first gets its nodes. */
async function claimTimers({ table }: ClusterPorts, nodes: string[], at: Instant): Promise<string[]> {
  const claims = await mapLimited(nodes, NODES_AT_ONCE, (name) =>
    nodeRows.update(table, name, (row) => (row?.wakeAt === at ? { ...row, wakeAt: undefined } : row)),
  );
  return claims.flatMap(({ before, after }) => (after && after !== before ? [after.name] : []));
}

/** Takes a step on each node. A failure on one node is stored with it and retried, and keeps no other from moving. */
export async function stepNodes(ports: ClusterPorts, { nodes, at }: MessageOf<'upgrade-node'>): Promise<void> {
  const { clock } = ports;
  if (at !== undefined && at > clock.now()) return ports.queue.send('upgrade-node', [{ body: { nodes, at }, at }]);
  const names = at === undefined ? nodes : await claimTimers(ports, nodes, at);
  if (names.length === 0) return;

  const invocation = await openInvocation(ports);
  let changed = false;
  try {
    await mapLimited(names, NODES_AT_ONCE, async (name) => {
      const outcome = await advanceNode(invocation, name, () => {
        changed = true;
      }).catch((error): StepResult => {
        ports.log.warn(`a step failed, will retry: ${messageOf(error)}`, { object: `node/${name}` });
        return { trouble: messageOf(error) };
      });
      await setTimer(ports, name, outcome);
    });
  } finally {
    await Promise.all([
      closeInvocation(invocation, invocation.view.controls.policy),
      changed && requestRecount(ports, 'rollouts'),
    ]);
  }
}
