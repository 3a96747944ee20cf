// Whether a whole gang is evicted now, and which pods that takes.
import { entryOf, sameData } from '../../model/collections.ts';
import { keyOf } from '../../model/kinds.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Pod } from '../../model/objects/pod.ts';
import type { RolloutPolicy } from '../../model/rollout-policy.ts';
import { type Instant, seconds } from '../../model/time.ts';
import { isInProgress, isYetToEvict, type RolloutRecord } from '../../model/upgrade.ts';
import type { GangRecord } from '../../model/work.ts';
import { isLeaving } from '../kube/pods.ts';
import { isGranted } from '../maintenance/admission.ts';
import { refusalOf } from '../maintenance/drain.ts';
import { describeNotice, hasAnswered } from '../maintenance/warnings.ts';
import { workloadKeyOf } from '../workloads/names.ts';
import { whyFatal } from '../workloads/retries.ts';
import { budgetsOver, podsByJob, retriesFor, type Workloads } from '../workloads/workloads.ts';
import { mayStart } from './turns.ts';

/** A gang as the API server has it, and what Drover knows of its nodes. */
export interface GangState {
  key: string;
  policy: RolloutPolicy;
  record?: GangRecord;
  rollout?: RolloutRecord;
  members: Pod[];
  /** By name: the members' nodes, and every node with a slot. */
  rows: ReadonlyMap<string, NodeRow>;
  /** The names of those with a slot and a member that the API server shows to be cordoned. */
  cordoned: ReadonlySet<string>;
  workloads: Workloads;
}

export interface GangRound {
  /** To be stored before any pod is evicted. */
  record: Omit<GangRecord, 'busyUntil'>;
  /** To be told of `record.evictAt`, before the record is stored. */
  warn?: Pod[];
  evict?: Pod[];
  /** Nodes whose rows do not show the gang yet. */
  stale?: string[];
}

type Holdup = Pick<GangRecord, 'reason' | 'stalled'>;

/**
 * What the node of a member means for the gang.
 * - `waiting`, `admitted`, `cleared`, `emptied`: it is out of date, and this far on.
 * - `unseen`: it is out of date, but its row does not show the gang yet.
 * - `elsewhere`: the rollout needs nothing of the member, or cannot have its node.
 */
type Standing = 'waiting' | 'admitted' | 'cleared' | 'emptied' | 'unseen' | 'elsewhere';

function standingOf({ nodeName = '' }: Pod, { key, policy, rows }: GangState): Standing {
  const row = rows.get(nodeName);
  const upgrade = entryOf(row?.rollouts, policy.name);
  if (!row || !upgrade || upgrade.awaitsDriver || (upgrade.absent && !isInProgress(upgrade))) return 'elsewhere';
  if (upgrade.cleared?.includes(key)) return 'cleared';
  const share = upgrade.work?.gangs?.find((each) => each.key === key);
  if (!isYetToEvict(upgrade)) return isInProgress(upgrade) && share?.pods ? 'emptied' : 'elsewhere';
  if (!isInProgress(upgrade) && !mayStart(row)) return 'elsewhere';
  if (!share) return 'unseen';
  if (share.pods === 0) return 'elsewhere';
  return isInProgress(upgrade) ? 'admitted' : 'waiting';
}

/** Its pods could land on any node of the rollout that is not cordoned yet. */
function awaitCordons({ policy, rollout, rows }: GangState): Holdup | undefined {
  const open = Object.values(rollout?.slots ?? {}).find(({ node }) => {
    const row = rows.get(node);
    const upgrade = entryOf(row?.rollouts, policy.name);
    if (!row || !upgrade || row.summary.cordoned) return false;
    return (
      upgrade.state === 'cordon-required' ||
      (!isInProgress(upgrade) && isYetToEvict(upgrade) && isGranted(rollout?.slots, row, upgrade))
    );
  });
  const node = open?.node ?? rollout?.gangsAwait;
  return node === undefined ? undefined : { reason: `waiting for ${node} to be cordoned` };
}

function whyRefused(pod: Pod, { upgradePolicy: { podDeletion, drain } }: RolloutPolicy): string | undefined {
  return drain.enable && !refusalOf([pod], drain, '') ? undefined : refusalOf([pod], podDeletion, 'podDeletion');
}

/** Why these pods cannot all go now. `never` if a disruption budget would not let them at any time. */
function judge(pods: Pod[], { policy, workloads, rows }: GangState): (Holdup & { never?: true }) | undefined {
  const waitedOut = pods.some(({ nodeName = '' }) => entryOf(rows.get(nodeName)?.rollouts, policy.name)?.waitedOut);
  for (const [key, own] of policy.protectJobs ? podsByJob(pods) : []) {
    const why = whyFatal(retriesFor(workloads, key, own), own.length, true);
    if (why && !waitedOut)
      return { reason: `waiting for ${own.map(workloadKeyOf)[0]} to end, as ${why}`, stalled: true };
  }
  const [refusal] = pods.flatMap((pod) => whyRefused(pod, policy) ?? []);
  if (refusal) return { reason: refusal, stalled: true };
  const budgets = budgetsOver(
    workloads,
    pods.filter(({ phase }) => phase !== 'Pending'),
  );
  if (budgets.some(({ covered, most = Infinity }) => covered > most)) return { never: true };
  const short = budgets.find(({ covered, allowed }) => covered > allowed);
  const reason =
    short && `the disruption budget ${keyOf(short)} allows ${short.allowed} of its ${short.covered} pods to go`;
  return reason ? { reason, stalled: true } : undefined;
}

/** The pods that must go, and with them the rest of the gang, unless its Job or its budget could not bear that. */
function choose(must: Pod[], others: Pod[], state: GangState) {
  const [strict, all] = [
    { ...state, rows: new Map() },
    [...must, ...others.filter((pod) => !whyRefused(pod, state.policy))],
  ];
  return judge(all, strict) ? { pods: must, holdup: judge(must, state) } : { pods: all };
}

export function decideGang(state: GangState, now: Instant): GangRound {
  const { key, policy, record: stored, rollout, rows, cordoned } = state;
  const members = state.members.filter((pod) => pod.nodeName && !isLeaving(pod));
  const upgradeOn = ({ nodeName = '' }: Pod) => entryOf(rows.get(nodeName)?.rollouts, policy.name);
  // A round that a crash has cut short is finished, whatever has become of the gang.
  const begun = stored?.members && !stored.asked ? members.filter(({ uid }) => stored.members?.includes(uid)) : [];
  if (stored && begun.some((pod) => entryOf(stored.nodes, pod.nodeName ?? '') === upgradeOn(pod)?.ticket))
    return { record: stored, evict: begun };

  const standing = new Map(members.map((pod) => [pod, standingOf(pod, state)]));
  const where = (...kinds: Standing[]) => members.filter((pod) => kinds.includes(standing.get(pod) ?? 'elsewhere'));
  const nodes = Object.fromEntries(where('cleared').map((pod) => [pod.nodeName, upgradeOn(pod)?.ticket ?? 0]));
  const waitFor = (holdup: Holdup | undefined, stale?: string[]) => ({ record: { nodes, ...holdup }, stale });
  const [[unseen], [admitted], [waiting]] = [where('unseen'), where('admitted'), where('waiting')];
  const must = where('cleared', 'emptied');
  const loose = where('cleared').find(({ nodeName = '' }) => !cordoned.has(nodeName));
  if (where('cleared').length === 0) return stored?.asked ? { record: stored } : waitFor(undefined);
  if (unseen)
    return waitFor(
      { reason: `it has a pod on ${unseen.nodeName} now` },
      where('unseen').flatMap(({ nodeName }) => nodeName ?? []),
    );
  if (admitted) {
    const { reason, stalled } = upgradeOn(admitted) ?? {};
    return waitFor({ reason: `${admitted.nodeName} is not ready: ${reason}`, stalled });
  }
  if (waiting && !rollout?.inParts?.includes(key))
    return waitFor({ reason: `waiting for ${waiting.nodeName} to get a slot` });
  const uncordoned = loose ? { reason: `waiting for ${loose.nodeName} to be cordoned` } : awaitCordons(state);
  if (uncordoned) return waitFor(uncordoned);

  const { pods, holdup } = choose(must, waiting ? [] : where('elsewhere'), state);
  if (holdup && !holdup.never) return waitFor(holdup);
  if (policy.noticeSeconds > 0 && !must.every(hasAnswered)) {
    const told = !stored?.members && sameData(stored?.nodes, nodes) ? stored?.evictAt : undefined;
    const evictAt = told ?? Math.ceil((now + seconds(policy.noticeSeconds)) / 1000) * 1000;
    const record = {
      nodes,
      evictAt,
      reason: `its pods have ${describeNotice(told === undefined ? [] : must, evictAt)}`,
    };
    if (now < evictAt) return { record, warn: told === undefined ? pods : undefined };
  }
  // Each node then evicts its own pods, as fast as the budget lets it.
  if (holdup?.never) return { record: { nodes, asked: true } };
  return { record: { nodes, members: pods.map(({ uid }) => uid), reason: 'evicting it' }, evict: pods };
}
