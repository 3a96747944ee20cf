function scoped(namespaced: boolean) {
  return (group: string, plural: string, versions = ['v1']) => ({ group, versions, plural, namespaced });
}

const namespaced = scoped(true);
const clusterWide = scoped(false);

/** Where each kind that Drover touches is served. Versions are in order of preference. */
export const API = {
  Pod: namespaced('', 'pods'),
  Node: clusterWide('', 'nodes'),
  Event: namespaced('', 'events'),
  PodTemplate: namespaced('', 'podtemplates'),
  Lease: namespaced('coordination.k8s.io', 'leases'),
  DaemonSet: namespaced('apps', 'daemonsets'),
  ControllerRevision: namespaced('apps', 'controllerrevisions'),
  Job: namespaced('batch', 'jobs'),
  JobSet: namespaced('jobset.x-k8s.io', 'jobsets', ['v1alpha2']),
  PodDisruptionBudget: namespaced('policy', 'poddisruptionbudgets'),
  ResourceClaim: namespaced('resource.k8s.io', 'resourceclaims', ['v1', 'v1beta2', 'v1beta1']),
  ResourceSlice: clusterWide('resource.k8s.io', 'resourceslices', ['v1', 'v1beta2', 'v1beta1']),
  DeviceTaintRule: clusterWide('resource.k8s.io', 'devicetaintrules', ['v1', 'v1beta2', 'v1alpha3']),
  NodePool: clusterWide('karpenter.sh', 'nodepools'),
  NodeClaim: clusterWide('karpenter.sh', 'nodeclaims'),
  ClusterPolicy: clusterWide('nvidia.com', 'clusterpolicies'),
  NVIDIADriver: clusterWide('nvidia.com', 'nvidiadrivers', ['v1alpha1']),
};

export type ApiKind = keyof typeof API;

/** Each `apiVersion` of a kind, the preferred one first. */
export function apiVersionsOf(kind: ApiKind): string[] {
  const { group, versions } = API[kind];
  return versions.map((version) => (group ? `${group}/${version}` : version));
}

/** Undefined for a kind that is not in `API`, or is of another group or version. */
export const knownKind = ({ apiVersion, kind }: Pick<ObjectRef, 'apiVersion' | 'kind'>): ApiKind | undefined =>
  (Object.keys(API) as ApiKind[]).find((each) => each === kind && apiVersionsOf(each).includes(apiVersion));

/** The kinds that are watched. */
export const KINDS = [
  'Pod',
  'ResourceClaim',
  'ResourceSlice',
  'DeviceTaintRule',
  'Node',
  'DaemonSet',
  'ControllerRevision',
  'NodePool',
  'NodeClaim',
  'ClusterPolicy',
  'NVIDIADriver',
] as const satisfies ApiKind[];

export type Kind = (typeof KINDS)[number];

/** The kinds that say whether pods can be evicted. They are not watched, and Drover does without those it may not read. */
export const WORKLOAD_KINDS = ['Job', 'JobSet', 'PodDisruptionBudget'] as const satisfies ApiKind[];

export type WorkloadKind = (typeof WORKLOAD_KINDS)[number];

/** Names an object. The namespace of a cluster-scoped object is empty or absent. */
export interface Ref {
  namespace?: string;
  name: string;
}

/** Names an object of any kind. */
export interface ObjectRef extends Ref {
  apiVersion: string;
  kind: string;
}

/** `namespace/name`, or the bare name of a cluster-scoped object. */
export type Key = string;

export function keyOf({ namespace, name }: Ref): Key {
  return namespace ? `${namespace}/${name}` : name;
}

export function refOf(key: Key): Required<Ref> {
  const slash = key.indexOf('/');
  return slash < 0 ? { namespace: '', name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** An object as the API server sends it, before any checking. List items carry no kind or apiVersion. */
export interface RawObject {
  apiVersion?: string;
  kind?: string;
  metadata: { name: string; namespace?: string; uid?: string; resourceVersion?: string; [field: string]: unknown };
  [field: string]: unknown;
}
