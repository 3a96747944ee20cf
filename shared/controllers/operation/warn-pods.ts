// Tells pods, and so their owners, of an eviction that is to come.
import { hasStatus } from '../../cluster/errors.ts';
import { disruptionOf, warningEventOf } from '../../engine/disruption/disruption.ts';
import type { OperationEffect } from '../../engine/node/decide.ts';
import { mapLimited } from '../../model/concurrency.ts';
import { keyOf } from '../../model/kinds.ts';
import { EVICT_AT_ANNOTATION, READY_ANNOTATION } from '../../model/objects/eviction-terms.ts';
import type { StoredPod } from '../../model/objects/pod.ts';
import { formatTime, type Instant } from '../../model/time.ts';
import { offerEvent } from '../kube-events.ts';
import type { ClusterPorts } from '../ports.ts';

const AT_ONCE = 16;

type PatchPorts = Pick<ClusterPorts, 'cluster' | 'log'>;

/** The permission to patch pods is optional, and the pod may be gone. */
async function annotate({ cluster, log }: PatchPorts, pod: StoredPod, annotations: Record<string, string | null>) {
  try {
    await cluster.patch('Pod', pod, { metadata: { uid: pod.uid, annotations } }, { type: 'merge' });
  } catch (error) {
    if (!hasStatus(error, 403, 404, 409, 422)) throw error;
    if (!hasStatus(error, 403)) return;
    log.warn('may not write its notice on the pod; apply "drover manifests --notices"', {
      object: `pod/${keyOf(pod)}`,
    });
  }
}

export async function warnPods(
  ports: ClusterPorts,
  { pods, at, notice, cause }: { pods: StoredPod[]; at: Instant; notice?: true; cause: OperationEffect['cause'] },
): Promise<void> {
  await mapLimited(pods, AT_ONCE, (pod) =>
    Promise.all([
      offerEvent(ports, warningEventOf(disruptionOf(pod, 'evict', cause), at, notice ? 'at' : 'by')),
      notice && annotate(ports, pod, { [EVICT_AT_ANNOTATION]: formatTime(at) }),
    ]),
  );
}

export async function withdrawWarnings(ports: PatchPorts, pods: StoredPod[]): Promise<void> {
  await mapLimited(pods, AT_ONCE, (pod) =>
    annotate(ports, pod, { [EVICT_AT_ANNOTATION]: null, [READY_ANNOTATION]: null }),
  );
}
