import { isFinished, isLeaving } from '../../shared/engine/kube/pods.ts';
import type { SourcePreview } from '../../shared/engine/preview/evictions.ts';
import { impactOf } from '../../shared/engine/preview/impact.ts';
import { listNodeStatuses } from '../../shared/engine/preview/node-status.ts';
import { gangKey, workloadKeyOf, workloadNames } from '../../shared/engine/workloads/names.ts';
import { describeStuck, isStuck } from '../../shared/engine/workloads/stuck.ts';
import { compareText, unique } from '../../shared/model/collections.ts';
import type { StoredPod } from '../../shared/model/objects/pod.ts';
import type { RequestSource } from '../../shared/model/request.ts';
import { someOf } from '../../shared/model/text.ts';
import { counted } from '../output/terminal.ts';
import { indexOf, previewsOf, type Scene } from './scene.ts';
import { explainPod } from './why-pod.ts';

export type SourceAnswer = NonNullable<ReturnType<typeof answerFor>>;
export type WorkloadAnswer = ReturnType<typeof explainWorkload>;

export const namesOfPod = (pod: StoredPod): string[] =>
  workloadNames({ ...pod, owner: pod.controller, gang: gangKey(pod) });

export const podsOfWorkload = (object: string, { snapshot }: Scene): StoredPod[] =>
  snapshot.Pod.filter((pod) => namesOfPod(pod).includes(object));

/** What a repair or a rollout does to the pods' workloads, of which a gang may have several. `nodes` have a slot. */
function answerFor(preview: SourcePreview, pods: StoredPod[], { rows }: Scene) {
  const { source, underWay } = preview;
  const names = new Set(pods.map(workloadKeyOf));
  const hosts = new Set(pods.map(({ nodeName }) => nodeName));
  const workloads = impactOf(preview).filter(({ workload, risk }) => names.has(workload) && (underWay || risk));
  const holders = listNodeStatuses(source, rows, {}, ({ row, operation }) => hosts.has(row.name) && !!operation);
  const nodes = holders.map(({ name, state, reason }) => ({ name, state, reason }));
  return workloads.length > 0 ? { underWay, workloads, nodes } : undefined;
}

const waitsForJob = ({ underWay, workloads }: SourceAnswer) =>
  underWay && workloads.some(({ risk }) => risk?.outcome === 'waits');

function summarize(staying: number, due: number, waiting?: RequestSource): string {
  const pods = counted(staying, 'pod');
  if (due > 0) return `has ${due < staying ? `${due} of ` : ''}its ${pods} due for eviction`;
  if (waiting?.kind === 'repair') return `keeps its ${pods}: a repair waits for it to end`;
  if (waiting) return `keeps its ${pods}: the rollout ${waiting.name} waits for it to end`;
  return staying > 0 ? `keeps its ${pods}: none is due for eviction` : 'has no pod left to evict';
}

/** What keeps a workload from running, if one of its pods is stuck or its node is not Ready. */
function whyStalled(all: StoredPod[], scene: Scene): string | undefined {
  const hostOf = ({ nodeName = '' }: StoredPod) => indexOf(scene).nodes.get(nodeName);
  const hosts = (pods: StoredPod[]) => someOf(unique(pods.flatMap(({ nodeName }) => nodeName ?? [])).sort());
  const stuck = all.filter((pod) => isStuck(pod, hostOf(pod), scene.now));
  const silent = all.filter((pod) => !isFinished(pod) && hostOf(pod)?.notReady);
  const notReady =
    silent.length > 0 ? `${counted(silent.length, 'pod')} on a node that is not Ready (${hosts(silent)})` : '';
  if (stuck.length > 0) return `has ${notReady || `trouble on ${hosts(stuck)}`}: ${describeStuck(stuck)}`;
  return notReady ? `has ${notReady}` : undefined;
}

export function explainWorkload(object: string, all: StoredPod[], scene: Scene) {
  const staying = all.filter((pod) => !isLeaving(pod)).sort((a, b) => compareText(a.name, b.name));
  const pods = staying.map((pod) => explainPod(pod, scene));
  const due = pods.filter(({ outcome }) => outcome === 'evicted').length;
  const { repair, rollouts } = previewsOf(scene);
  const answers = [repair, ...rollouts].flatMap((preview) => {
    const answer = answerFor(preview, staying, scene);
    return answer ? { source: preview.source, answer } : [];
  });
  const waiting = answers.find(({ answer }) => waitsForJob(answer));
  const stalled = whyStalled(all, scene);
  const outcome: 'evicted' | 'stays' = due > 0 ? 'evicted' : 'stays';
  const outlook = summarize(staying.length, due, waiting?.source);
  return {
    object,
    outcome,
    summary: stalled && due > 0 ? `${stalled}; it ${outlook}` : (stalled ?? outlook),
    gangs: unique(all.flatMap((pod) => gangKey(pod) ?? [])).sort(),
    repair: answers.find(({ source }) => source.kind === 'repair')?.answer,
    /** Those that are to empty its nodes, and those whose next run would put it at risk. */
    rollouts: answers.flatMap(({ source, answer }) =>
      source.kind === 'rollout' ? { rollout: source.name, ...answer } : [],
    ),
    pods,
  };
}
