// Why a node waits or is held. Logic reads the code and the facts, and people read the message that is made from them.
import type { MachineRemedy } from './fault.ts';
import { someOf } from './text.ts';
import { formatDuration, formatTime, type Instant, seconds } from './time.ts';

type Detail = { detail: string };
type Until = { until: Instant };

const detail = (facts: Detail) => facts.detail;

const MESSAGES = {
  // Why a request cannot start.
  'other-owner': detail,
  'node-skipped': detail,
  'node-not-ready': () => 'the node is not Ready',
  'other-operation': detail,
  released: () => 'a person has released it, so it is left as it is until the target changes or "drover retry" is run',
  'not-due': ({ until }: Until) => `it can wait: the node is cordoned by ${formatTime(until)}`,

  // Why admission gives no slot.
  'switched-off': detail,
  misconfigured: detail,
  paused: detail,
  standby: () => 'Drover is standing by',
  'stale-view': detail,
  window: ({ until }: Until) => `the next window opens at ${formatTime(until)}`,
  'not-before': ({ until }: Until) => `notBefore is ${formatTime(until)}`,
  breaker: () => 'the breaker has tripped; see "drover breaker reset"',
  'max-parallel': detail,
  'max-unavailable': (facts: { most: number; total: number; unavailable: number; starting: boolean }) =>
    `maxUnavailable allows ${facts.most} of ${facts.total} nodes, and ${facts.unavailable} are unavailable${facts.starting ? ' or starting' : ''}`,
  'canary-first': detail,
  'canary-soak': ({ until }: Until) => `the canary soaks until ${formatTime(until)}`,
  'canary-failed': detail,
  'gang-order': detail,
  'group-busy': () => 'it waits, uncordoned, until the jobs on all its nodes have ended',
  'group-too-large': ({ size, capacity }: { size: number; capacity: number }) =>
    `it has ${size} nodes and is never split, but the budget can take ${capacity}; raise maxParallelUpgrades and maxUnavailable, or gangs.maxNodes`,
  'awaits-successor': detail,
  'budget-unread': ({ budget }: { budget: string }) =>
    `the disruption budget ${budget} cannot be read; if Drover lacks the right, apply "drover manifests"`,

  // Why a node's pods are not evicted yet.
  'no-daemonset': () => 'no DaemonSet of the rollout is for this node, so nothing is evicted or restarted',
  'wait-for-completion': ({ pods }: { pods: string; until?: Instant }) => `waiting for ${pods} to finish`,
  'jobs-finishing': ({ pods, until }: { pods: string } & Until) =>
    `waiting for ${pods} to finish, until ${formatTime(until)}`,
  'job-would-fail': (facts: { workload: string; until?: Instant } & Detail) =>
    `waiting for ${facts.workload} to end, as ${facts.detail}`,
  'disruption-budget': (facts: { budget: string; allowed: number; pods: number }) =>
    `the disruption budget ${facts.budget} allows ${facts.allowed} of its ${facts.pods} pods to go`,
  'do-not-disrupt': ({ pods, until }: { pods: string } & Until) =>
    `${pods} has karpenter.sh/do-not-disrupt, which is honoured until ${formatTime(until)}`,
  notice: (facts: { pods?: string; eventOnly: boolean } & Until) =>
    `${facts.pods ? `${facts.pods} has` : 'its pods have'} notice until ${formatTime(facts.until)}${facts.eventOnly ? ', by Event alone; apply "drover manifests --notices"' : ''}`,
  'gang-gathering': detail,
  'group-gathering': () => 'waiting until all its nodes are cordoned and can be drained',
  'eviction-refused': ({ pod, by }: { pod: string; by: string }) => `pod ${pod} cannot be evicted: ${by}`,

  // What an empty node waits for.
  'awaits-release': () => 'it is drained: do the work, and then run "drover release"',
  'group-return': () => 'this node has passed its checks, and returns when all the others have',

  // Why a node is held.
  'on-hold': ({ codes, stuck }: { codes: string[]; stuck?: string }) =>
    `${stuck ?? 'it is drained'}; it is on hold for ${codes.join(' and ')} until "drover release" is run`,
  'still-out-of-date': (facts: Detail) => `it has come back out of date: ${facts.detail}`,
  'no-successor': detail,
  'test-failed': detail,
  'test-not-run': (facts: Detail) => `${facts.detail}; this does not count against the node, and is tried again`,
  'pod-protected': detail,
  'pods-returning': ({ pods }: { pods: string[] }) =>
    `GPU pods keep returning in spite of the cordon, last ${someOf(pods, 1)}; take away their toleration of node.kubernetes.io/unschedulable or their fixed nodeName`,
  'timed-out': (facts: { seconds: number; validation?: boolean } & Detail) =>
    `${facts.validation ? 'validation ' : ''}timed out after ${formatDuration(seconds(facts.seconds))}: ${facts.detail}`,
  'driver-crashing': detail,
  'awaits-person': (facts: { remedy: MachineRemedy; stuck?: string } & Detail) =>
    `${facts.stuck ?? 'it is drained'}: ${facts.remedy} the machine, and Drover will see ${facts.remedy === 'reboot' ? 'its new boot ID' : 'the node go'} (${facts.detail})`,
  'no-remedy': detail,
  'provider-failed': (facts: { remedy: MachineRemedy } & Detail) =>
    `could not ${facts.remedy} the machine: ${facts.detail}`,
  uncordoned: () => 'someone has uncordoned it, so pods may be running there; it goes on once it is cordoned again',
  'no-record': detail,
  /** An earlier release held the node, and stored a message but no code. */
  'held-earlier': detail,
} satisfies Record<string, (facts: never) => string>;

export type BlockerCode = keyof typeof MESSAGES;

type FactsOf<Message> = Message extends (facts: infer Facts) => string ? Facts : never;

export type Blocker = { [Code in BlockerCode]: { code: Code } & FactsOf<(typeof MESSAGES)[Code]> }[BlockerCode] & {
  /** Set if the node waits because this gang does. */
  forGang?: string;
  /** Set if the node waits because this group of nodes does. */
  forGroup?: string;
  /** Set if the cause is on this other node. */
  onNode?: string;
};

export function describeBlocker(blocker: Blocker): string {
  const describe = MESSAGES[blocker.code] as (facts: Blocker) => string;
  const { forGroup, forGang, onNode } = blocker;
  return [forGroup && `group ${forGroup}`, forGang && `gang ${forGang}`, onNode, describe(blocker)]
    .filter(Boolean)
    .join(': ');
}

const OPEN_ENDED: BlockerCode[] = ['wait-for-completion', 'job-would-fail', 'disruption-budget', 'pod-protected'];

/** Whether the wait has no end that Drover knows of. */
export const isOpenEnded = (blocker: Blocker | undefined): boolean =>
  !!blocker && OPEN_ENDED.includes(blocker.code) && !('until' in blocker && blocker.until !== undefined);
