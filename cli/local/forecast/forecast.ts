import { isLeaving } from '../../../shared/engine/kube/pods.ts';
import { mayFinish } from '../../../shared/engine/requests/work.ts';
import { gangKey, workloadKeyOf } from '../../../shared/engine/workloads/names.ts';
import { groupBy, sum, unique } from '../../../shared/model/collections.ts';
import type { Pod } from '../../../shared/model/objects/pod.ts';
import type { RolloutPolicy } from '../../../shared/model/rollout-policy.ts';
import type { RolloutOutcome } from '../simulation/rollouts.ts';
import { simulate } from '../simulation/simulate.ts';
import { forecastScenario, type Question } from './scenario.ts';

export interface Totals {
  /** Absent for the policy's own setting, if that has none. */
  maxNodes?: number;
  letJobsFinishSeconds: number;
  phase: RolloutOutcome['phase'];
  seconds?: number;
  restarts: number;
  gpuHours: number;
  mostNodesOut: number;
}

export interface Forecast {
  assumptions: string[];
  rollout: RolloutOutcome;
  totals: Totals;
  /** The same with other values of `gangs.maxNodes`. */
  alternatives: Totals[];
  patience: {
    /** The same with a longer `letJobsFinishSeconds`. Empty if no job that it would wait for has a known end. */
    alternatives: Totals[];
    /** The interrupted workloads that it would wait for, and whose end is not known. They are taken to run on. */
    unknownEnds: string[];
  };
}

const MOST_ALTERNATIVES = 3;
const PATIENCE_SECONDS = [86_400, 604_800];

/** How many nodes must go at once for each of these gangs to go whole: its own, and those of the gangs that share them. */
function batchSizes(pods: Pod[], wanted: Set<string | undefined>): number[] {
  const members = pods.filter(
    (pod) => pod.gang && pod.nodeName && !isLeaving(pod) && pod.extendedResources.length + pod.claims.length > 0,
  );
  const byGang = groupBy(members, gangKey);
  const byNode = groupBy(members, ({ nodeName }) => nodeName);
  return [...wanted].map((first) => {
    const gangs = new Set([first]);
    const nodes = new Set<string | undefined>();
    for (const gang of gangs) {
      for (const { nodeName } of byGang.get(gang) ?? []) {
        nodes.add(nodeName);
        for (const other of byNode.get(nodeName) ?? []) gangs.add(gangKey(other));
      }
    }
    return nodes.size;
  });
}

/** The sizes that would let one more of the gangs that go in parts go whole, from the least to the most. */
function worthTrying(pods: Pod[], { disrupted }: RolloutOutcome, { maxNodes = 0, mostNodesOut }: Totals): number[] {
  const sizesAbove = (size: number, restarts: number) => {
    const hit = new Set(disrupted.flatMap((each) => (each.restarts > restarts ? each.workload : [])));
    const members = pods.filter((pod) => pod.gang && hit.has(workloadKeyOf(pod)));
    return batchSizes(pods, new Set(members.map(gangKey))).filter((each) => each > size);
  };
  // With nowhere to go, a gang can stay short from its first part to its last, and so restart only once.
  const helpful = [...sizesAbove(maxNodes, 1), ...sizesAbove(mostNodesOut, 0)];
  // Those that the budget allows anyway come to the same.
  const sizes = unique(helpful.map((size) => Math.max(size, mostNodesOut))).sort((a, b) => a - b);
  const steps = Array.from({ length: MOST_ALTERNATIVES }, (_, i) => ((sizes.length - 1) * i) / (MOST_ALTERNATIVES - 1));
  return unique(steps.flatMap((step) => sizes[Math.round(step)] ?? []));
}

/** Plays the rollout, and again for each of `sizes`, or else for those that look worth it; then with more patience. */
export async function forecast(
  question: Question,
  sizes?: number[],
  onPlay?: (setting: Partial<RolloutPolicy>) => void,
): Promise<Forecast> {
  const { scenario, rollout, assumptions } = forecastScenario(question);

  async function play(setting: Partial<RolloutPolicy> = {}) {
    onPlay?.(setting);
    const played = { ...rollout, ...setting };
    const policy = { ...scenario.policy, rollouts: [played] };
    const { rollouts, summary, withDeadline } = await simulate({ ...scenario, policy });
    const [outcome] = rollouts;
    if (!outcome) throw new Error(`the rollout ${rollout.name} was never counted`);
    const total = (field: 'restarts' | 'gpuHours') =>
      Math.round(100 * sum(outcome.disrupted.map((each) => each[field]))) / 100;
    const totals: Totals = {
      maxNodes: played.gangs === 'off' ? undefined : played.gangs.maxNodes,
      letJobsFinishSeconds: played.letJobsFinishSeconds,
      phase: outcome.phase,
      seconds: outcome.seconds,
      restarts: total('restarts'),
      gpuHours: total('gpuHours'),
      mostNodesOut: summary.mostNodesOut,
    };
    return { outcome, totals, withDeadline };
  }

  async function playEach(settings: Partial<RolloutPolicy>[]) {
    const all: Totals[] = [];
    for (const setting of settings) all.push((await play(setting)).totals);
    return all;
  }

  const pods = question.cluster.snapshot.Pod;
  const { outcome, totals, withDeadline } = await play();
  const tried = sizes ?? worthTrying(pods, outcome, totals);
  const alternatives = await playEach(tried.map((maxNodes) => ({ gangs: { maxNodes } })));

  const awaited = new Set(pods.filter(mayFinish).map(workloadKeyOf));
  const jobs = outcome.disrupted.flatMap(({ workload }) => (awaited.has(workload) ? workload : []));
  const unknownEnds = jobs.filter((job) => !withDeadline.has(job)).sort();
  const longer = unknownEnds.length < jobs.length ? PATIENCE_SECONDS : [];
  const patient = await playEach(
    longer.flatMap((each) => (each > rollout.letJobsFinishSeconds ? { letJobsFinishSeconds: each } : [])),
  );
  return { assumptions, rollout: outcome, totals, alternatives, patience: { alternatives: patient, unknownEnds } };
}
