// Plays the ways in which a pod ends.

import { isOwnPod } from '../../../shared/engine/kube/pods.ts';
import { workloadKeyOf } from '../../../shared/engine/workloads/names.ts';
import { valueAt } from '../../../shared/model/json.ts';
import type { RawObject } from '../../../shared/model/kinds.ts';
import { TEST_LABEL } from '../../../shared/model/node-test.ts';
import { isBatchJob } from '../../../shared/model/objects/fields.ts';
import { trim } from '../../../shared/model/objects/parse.ts';
import { type Clock, earliest, formatTime, type Instant, parseTime, seconds } from '../../../shared/model/time.ts';
import type { Scenario } from '../../input/scenario.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';
import { isQueued } from './workloads/fit.ts';
import { jobOf } from './workloads/jobs.ts';

/** Removes each pod at the first time that `endOf` gives for it. */
function removePods(cluster: MemoryCluster, clock: Clock, endOf: (pod: RawObject) => Instant | undefined): void {
  const timed = new Set<string | undefined>();
  cluster.follow('Pod', async (pod, exists) => {
    const { metadata } = pod;
    const end = exists && !timed.has(metadata.uid) ? endOf(pod) : undefined;
    if (end === undefined) return;
    timed.add(metadata.uid);
    await clock.sleep(end - clock.now());
    if (cluster.current('Pod', metadata)) cluster.remove('Pod', metadata);
    timed.delete(metadata.uid);
  });
}

/** A terminating pod is gone after `stopMs`, or its grace period if that is shorter. */
export function stopTerminatingPods(cluster: MemoryCluster, clock: Clock, stopMs: number): void {
  removePods(cluster, clock, ({ metadata: { deletionTimestamp, deletionGracePeriodSeconds } }) =>
    deletionTimestamp ? clock.now() + Math.min(stopMs, seconds(Number(deletionGracePeriodSeconds ?? 30))) : undefined,
  );
}

function deadlineOf(object: RawObject | undefined): Instant | undefined {
  const limit = valueAt(object, ['spec', 'activeDeadlineSeconds']);
  if (typeof limit !== 'number') return undefined;
  const start = parseTime(String(valueAt(object, ['status', 'startTime'])));
  return start && start + seconds(limit);
}

/**
 * Removes each pod when its own `activeDeadlineSeconds`, or its Job's, are up. One that had passed at the start shows
 * only that the dump is old. Returns the workloads whose end is known.
 */
export function endAtDeadlines(cluster: MemoryCluster, clock: Clock): Set<string> {
  const start = clock.now();
  const ending = new Set<string>();
  removePods(cluster, clock, (raw) => {
    if (isQueued(raw)) return undefined;
    const pod = trim('Pod', raw);
    // Any other owner would make the pod again.
    if (pod.controller && !isBatchJob(pod.controller)) return undefined;
    const end = earliest([deadlineOf(raw), deadlineOf(jobOf(cluster, pod)?.raw)]);
    if (end === undefined || end <= start) return undefined;
    ending.add(workloadKeyOf(pod));
    return end;
  });
  return ending;
}

/** A test's pod runs at once, and exits with 0 unless its node is one of `failsTests`. */
export function runTestPods(cluster: MemoryCluster, clock: Clock, { test, failsTests }: Scenario['behaviour']): void {
  const report = ({ metadata }: RawObject, phase: string, state: object) => {
    const pod = cluster.current('Pod', metadata);
    if (pod) cluster.apply({ ...pod, status: { phase, containerStatuses: [{ name: 'main', state }] } });
  };
  cluster.follow('Pod', async (raw, exists) => {
    if (!exists || !valueAt(raw, ['metadata', 'labels', TEST_LABEL])) return;
    const pod = trim('Pod', raw);
    if (!isOwnPod(pod) || pod.phase !== 'Pending') return;
    report(raw, 'Running', { running: { startedAt: formatTime(clock.now()) } });
    await clock.sleep(test);
    const fails = failsTests.some((name) => name === pod.nodeName || name === pod.nodeName?.replace(/-r\d+$/, ''));
    report(raw, fails ? 'Failed' : 'Succeeded', { terminated: { exitCode: Number(fails) } });
  });
}
