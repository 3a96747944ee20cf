import { currentSlices, devicesIn, indexTaints } from '../../shared/engine/kube/device-taints.ts';
import { workloadKey } from '../../shared/engine/workloads/names.ts';
import { compareText, unique } from '../../shared/model/collections.ts';
import { deviceKey, type Eviction } from '../../shared/model/eviction.ts';
import type { StoredSnapshot } from '../../shared/model/objects/parse.ts';

export type BlastRadius = ReturnType<typeof blastRadius>;

/** Sums up what the taints of `sources`, or with none given all taints, would do. */
export function blastRadius(snapshot: StoredSnapshot, evictions: Eviction[], sources?: string[]) {
  const chosen = sources && new Set(sources);
  const counts = ({ source }: { source: string }) => chosen?.has(source) ?? true;
  const hit = evictions.filter(({ causes }) => causes.some(counts));
  const taintsOf = indexTaints(snapshot.ResourceSlice, snapshot.DeviceTaintRule);
  const published = devicesIn([...currentSlices(snapshot.ResourceSlice).values()].flat());
  // A rule also taints an allocated device that no slice lists any more.
  const tainted = [...published, ...snapshot.ResourceClaim.flatMap(({ devices }) => devices)].filter((device) =>
    taintsOf.any(device, counts),
  );
  return {
    sources,
    /** Tainted with any effect, in use or not. */
    devices: unique(tainted.map(deviceKey)).length,
    pods: hit.length,
    nodes: unique(hit.map(({ node }) => node)).length,
    workloads: unique(hit.map(workloadKey)).sort(compareText),
    namespaces: unique(hit.map(({ namespace }) => namespace)).sort(compareText),
  };
}
