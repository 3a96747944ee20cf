// Tells pods, and so their owners, of an eviction that is to come.
import { markForGangEviction } from '../../cluster/disruption.ts';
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

/** The pod may be gone, and without the right to patch it the eviction still goes ahead. */
async function offerPatch({ log }: PatchPorts, pod: StoredPod, patching: Promise<unknown>, whenForbidden: string) {
  await patching.catch((error) => {
    if (hasStatus(error, 403)) log.warn(whenForbidden, { object: `pod/${keyOf(pod)}` });
    else if (!hasStatus(error, 404, 409, 422)) throw error;
  });
}

function annotate(ports: PatchPorts, pod: StoredPod, annotations: Record<string, string | null>) {
  const patching = ports.cluster.patch('Pod', pod, { metadata: { uid: pod.uid, annotations } }, { type: 'merge' });
  return offerPatch(ports, pod, patching, 'may not write its notice on the pod; apply "drover manifests --notices"');
}

export function markGangMember(ports: ClusterPorts, pod: StoredPod): Promise<void> {
  const patching = markForGangEviction(ports.cluster, pod, ports.clock.now());
  return offerPatch(ports, pod, patching, 'may not mark the pod as disrupted; apply "drover manifests"');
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
