// Whether a whole gang is evicted now, and which pods that takes.

import type { Blocker } from '../../model/blocker.ts';
import { entryOf, sameData } from '../../model/collections.ts';
import { keyOf } from '../../model/kinds.ts';
import { type NodeRow, occupiedBy, operationOf, requestOf } from '../../model/node-row.ts';
import type { Pod } from '../../model/objects/pod.ts';
import { isBeforeDrain } from '../../model/operation.ts';
import { type BudgetRecord, isStartable, type RequestSource } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';
import type { GangRecord } from '../../model/work.ts';
import { isLeaving } from '../kube/pods.ts';
import type { PodEnd } from '../workloads/retries.ts';
import { budgetsOver, type Workloads } from '../workloads/workloads.ts';
import { whyProtected } from './drain.ts';
import { gangJobBlocker } from './job-protection.ts';
import type { DrainSettings, Protections } from './step.ts';
import { endOfWarning, hasAnswered, lacksAnnotation } from './warnings.ts';

/** A gang as the API server has it, and what Drover knows of its nodes. */
export interface GangState {
  key: string;
  source: RequestSource;
  protections: Protections;
  drains: DrainSettings[];
  record?: GangRecord;
  budget?: BudgetRecord;
  members: Pod[];
  /** By name: the members' nodes, and every node with a slot. */
  rows: ReadonlyMap<string, NodeRow>;
  /** The members' nodes that have a slot, and that the API server shows as cordoned. */
  cordoned: ReadonlySet<string>;
  workloads: Workloads;
}

export interface GangRound {
  /** To be stored before any pod is evicted. */
  record: Omit<GangRecord, 'busyUntil'>;
  /** The pods to warn of `record.evictAt`, before the record is stored. */
  warn?: Pod[];
  evict?: Pod[];
  /** Mark every pod as disrupted before the first is evicted, as the Job would not survive the others' crashes. */
  markFirst?: boolean;
  /** Nodes whose rows do not show the gang yet. */
  stale?: string[];
}

/**
 * How far a member's node has come.
 * - `queued`, `starting`, `ready`, `draining`: the source must empty the node.
 * - `unseen`: the source must empty the node, but its row does not show the gang yet.
 * - `uninvolved`: the source needs nothing of the member, or cannot have its node.
 */
type NodeProgress = 'queued' | 'starting' | 'ready' | 'draining' | 'unseen' | 'uninvolved';

function progressOf({ nodeName = '' }: Pod, { key, source, rows }: GangState): NodeProgress {
  const row = rows.get(nodeName);
  const request = requestOf(row, source);
  const operation = operationOf(row, source);
  // An urgent node evicts its own pods, and does not wait for the gang.
  if (!row || !request || request.urgency.kind === 'now') return 'uninvolved';
  if (operation?.drain.readyGangs?.includes(key)) return 'ready';
  const share = request.work?.gangs?.find((each) => each.key === key);
  if (operation && !isBeforeDrain(operation)) return share?.pods ? 'draining' : 'uninvolved';
  if (!operation && (!isStartable(request) || occupiedBy(row, request))) return 'uninvolved';
  if (!share) return 'unseen';
  if (share.pods === 0) return 'uninvolved';
  return operation || request.admitted ? 'starting' : 'queued';
}

/** The gang's new pods could land on any node that has a slot and is not cordoned yet. */
function nodeToBeCordoned({ source, budget, rows }: GangState): string | undefined {
  const slot = Object.values(budget?.slots ?? {}).find(({ node, ticket }) => {
    const row = rows.get(node);
    const phase = operationOf(row, source)?.phase.kind ?? 'cordoning';
    return !row?.summary.cordoned && phase === 'cordoning' && requestOf(row, source)?.ticket === ticket;
  });
  return slot?.node ?? budget?.gangsAwait;
}

/** A pod may go if any of the request's drains would evict it. */
function whyNotEvictable(pod: Pod, { drains }: GangState): Blocker | undefined {
  const blockers = drains.map((drain) => whyProtected([pod], drain));
  return blockers.every(Boolean) ? blockers[0] : undefined;
}

/** The first PDB that does not let these pods go at once. `never` if it would not even with all pods healthy. */
function blockingPdb(pods: Pod[], { workloads }: GangState) {
  const budgets = budgetsOver(workloads, pods);
  const never = budgets.find(({ covered, most = Infinity }) => covered > most);
  const short = never ?? budgets.find(({ covered, allowed }) => covered > allowed);
  if (!short) return undefined;
  const blocker: Blocker = {
    code: 'disruption-budget',
    budget: keyOf(short),
    allowed: short.allowed,
    pods: short.covered,
  };
  return { blocker, never: !!never };
}

const gathering = (detail: string): Blocker => ({ code: 'gang-gathering', detail });

/** What the gang waits for until all its nodes of this round are cordoned and ready. */
function whyNotGathered(where: (...kinds: NodeProgress[]) => Pod[], state: GangState): Blocker | undefined {
  const { key, source, budget, rows, cordoned } = state;
  const [unseen] = where('unseen');
  if (unseen) return gathering(`it has a pod on ${unseen.nodeName} now`);
  const [starting] = where('starting');
  if (starting) {
    const blocker = operationOf(rows.get(starting.nodeName ?? ''), source)?.blocker;
    return { ...(blocker ?? gathering('it is being cordoned')), forGang: undefined, onNode: starting.nodeName };
  }
  const [queued] = where('queued');
  if (queued && !entryOf(budget?.gangParts, key)) return gathering(`waiting for ${queued.nodeName} to get a slot`);
  const open = where('ready').find(({ nodeName = '' }) => !cordoned.has(nodeName))?.nodeName ?? nodeToBeCordoned(state);
  return open === undefined ? undefined : gathering(`waiting for ${open} to be cordoned`);
}

/** No call evicts a whole gang, so its last members may lose their peers and crash before their own eviction. */
function needsMarks({ protections, members, workloads }: GangState): boolean {
  const isFatal = (end: PodEnd) => !!gangJobBlocker(members, workloads, 1, end);
  return protections.protectJobs && isFatal('crashed') && !isFatal('evicted');
}

export function decideGang(state: GangState, now: Instant): GangRound {
  const { key, source, protections, record: stored, budget, rows, workloads } = state;
  const members = state.members.filter((pod) => pod.nodeName && !isLeaving(pod));
  const ticketOn = ({ nodeName = '' }: Pod) => requestOf(rows.get(nodeName), source)?.ticket ?? 0;
  // Finish a round that a crash interrupted, whatever state the gang is in now.
  const begun = stored?.members && !stored.asked ? members.filter(({ uid }) => stored.members?.includes(uid)) : [];
  if (stored && begun.some((pod) => entryOf(stored.nodes, pod.nodeName ?? '') === ticketOn(pod)))
    return { record: stored, evict: begun, markFirst: needsMarks(state) };

  const progress = new Map(members.map((pod) => [pod, progressOf(pod, state)]));
  const where = (...kinds: NodeProgress[]) =>
    members.filter((pod) => kinds.includes(progress.get(pod) ?? 'uninvolved'));
  const nodes = Object.fromEntries(where('ready').map((pod) => [pod.nodeName, ticketOn(pod)]));
  if (where('ready').length === 0) return { record: stored?.asked ? stored : { nodes } };

  const isOverdue = members.some(({ nodeName = '' }) => operationOf(rows.get(nodeName), source)?.drain.overdue);
  const judgeJobs = (end: PodEnd) =>
    protections.protectJobs && !isOverdue
      ? gangJobBlocker(state.members, workloads, entryOf(budget?.gangParts, key), end)
      : undefined;
  const required = where('ready', 'draining');
  const blocker =
    judgeJobs('evicted') ??
    whyNotGathered(where, state) ??
    required.map((pod) => whyNotEvictable(pod, state)).find(Boolean);
  if (blocker) return { record: { nodes, blocker }, stale: where('unseen').flatMap(({ nodeName }) => nodeName ?? []) };

  // The other members stop anyway. A Job can be told to ignore evictions, but not crashes, so they are evicted too.
  const evictable = members.filter((pod) => !whyNotEvictable(pod, state));
  const pods = blockingPdb(evictable, state) ? required : evictable;
  const short = blockingPdb(pods, state);
  const leftToCrash = pods.length < members.length || short?.never;
  const obstacle = (leftToCrash ? judgeJobs('crashed') : undefined) ?? (short?.never ? undefined : short?.blocker);
  if (obstacle) return { record: { nodes, blocker: obstacle } };

  if (protections.noticeSeconds > 0 && !required.every(hasAnswered)) {
    const told = !stored?.members && sameData(stored?.nodes, nodes) ? stored?.evictAt : undefined;
    const evictAt = told ?? endOfWarning(protections.noticeSeconds, now);
    const eventOnly = told !== undefined && required.some(lacksAnnotation);
    const record = { nodes, evictAt, blocker: { code: 'notice', until: evictAt, eventOnly } as const };
    if (now < evictAt) return { record, warn: told === undefined ? pods : undefined };
  }
  // Each node then evicts its own pods, as fast as the disruption budget lets it.
  if (short?.never) return { record: { nodes, asked: true } };
  const record = { nodes, members: pods.map(({ uid }) => uid), blocker: gathering('evicting it') };
  return { record, evict: pods, markFirst: needsMarks(state) };
}
