// The one sign in a cluster of when a job will end.

import { workloadKeyOf } from '../../../../shared/engine/workloads/names.ts';
import { valueAt } from '../../../../shared/model/json.ts';
import type { RawObject } from '../../../../shared/model/kinds.ts';
import { isBatchJob } from '../../../../shared/model/objects/fields.ts';
import { trim } from '../../../../shared/model/objects/parse.ts';
import { type Clock, earliest, type Instant, parseTime, seconds } from '../../../../shared/model/time.ts';
import type { MemoryCluster } from '../../cluster/memory-cluster.ts';
import { isQueued } from './fit.ts';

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
  const timed = new Set<string>();
  cluster.follow('Pod', async (raw, exists) => {
    if (!exists || timed.has(raw.metadata.uid ?? '') || isQueued(raw)) return;
    const pod = trim('Pod', raw);
    const { namespace, controller, uid } = pod;
    const job = isBatchJob(controller) ? cluster.peek('Job', { namespace, name: controller.name }) : undefined;
    // Any other owner would make the pod again.
    const end = earliest([isBatchJob(controller) || !controller ? deadlineOf(raw) : undefined, deadlineOf(job)]);
    if (end === undefined || end <= start) return;
    timed.add(uid);
    ending.add(workloadKeyOf(pod));
    await clock.sleep(end - clock.now());
    if (cluster.peek('Pod', pod)?.metadata.uid === uid) cluster.remove('Pod', pod);
  });
  return ending;
}
