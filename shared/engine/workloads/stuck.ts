// Pods that have been told to stop, and cannot.
import { unique } from '../../model/collections.ts';
import { keyOf } from '../../model/kinds.ts';
import type { Node } from '../../model/objects/node.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { isWhole } from '../../model/pod-links.ts';
import { someOf } from '../../model/text.ts';
import { type Instant, minutes } from '../../model/time.ts';
import { belongsToNode, isFinished } from '../kube/pods.ts';
import { workloadKeyOf } from './names.ts';

/** A process that is stuck in a dead GPU's driver cannot be killed, and a dead node reports nothing. */
export function isStuck(pod: StoredPod, node: Node | undefined, now: Instant): boolean {
  if (!node || !pod.terminating || isFinished(pod) || belongsToNode(pod)) return false;
  return node.notReady || (isWhole(pod) && now >= (pod.graceEndsAt ?? Infinity) + minutes(2));
}

/** A ReplicaSet replaces a pod that is terminating. A gang, a Job or a StatefulSet waits until the pod is gone. */
const isWaitedFor = ({ gang, controller }: StoredPod) =>
  !!gang || ['Job', 'StatefulSet'].includes(controller?.kind ?? '');

/** `pod ml/a is stuck terminating, and job/ml/train waits for it`. Undefined if there is no pod. */
export function describeStuck(pods: StoredPod[]): string | undefined {
  if (pods.length === 0) return undefined;
  const names = someOf(pods.map(keyOf).sort());
  const stuck = pods.length === 1 ? `pod ${names} is stuck terminating` : `pods ${names} are stuck terminating`;
  const waiting = unique(pods.filter(isWaitedFor).map(workloadKeyOf)).sort();
  if (waiting.length === 0) return stuck;
  return `${stuck}, and ${someOf(waiting)} ${waiting.length === 1 ? 'waits' : 'wait'} for ${pods.length === 1 ? 'it' : 'them'}`;
}
