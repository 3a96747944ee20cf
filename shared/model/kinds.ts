/** Where each kind that Drover touches is served. Versions are in order of preference. */
export const API = {
  Pod: { group: '', versions: ['v1'], plural: 'pods', namespaced: true },
  Node: { group: '', versions: ['v1'], plural: 'nodes', namespaced: false },
  Event: { group: '', versions: ['v1'], plural: 'events', namespaced: true },
  PodTemplate: { group: '', versions: ['v1'], plural: 'podtemplates', namespaced: true },
  Lease: { group: 'coordination.k8s.io', versions: ['v1'], plural: 'leases', namespaced: true },
  DaemonSet: { group: 'apps', versions: ['v1'], plural: 'daemonsets', namespaced: true },
  ControllerRevision: { group: 'apps', versions: ['v1'], plural: 'controllerrevisions', namespaced: true },
  Job: { group: 'batch', versions: ['v1'], plural: 'jobs', namespaced: true },
  JobSet: { group: 'jobset.x-k8s.io', versions: ['v1alpha2'], plural: 'jobsets', namespaced: true },
  PodDisruptionBudget: { group: 'policy', versions: ['v1'], plural: 'poddisruptionbudgets', namespaced: true },
  ResourceClaim: {
    group: 'resource.k8s.io',
    versions: ['v1', 'v1beta2', 'v1beta1'],
    plural: 'resourceclaims',
    namespaced: true,
  },
  ResourceSlice: {
    group: 'resource.k8s.io',
    versions: ['v1', 'v1beta2', 'v1beta1'],
    plural: 'resourceslices',
    namespaced: false,
  },
  DeviceTaintRule: {
    group: 'resource.k8s.io',
    versions: ['v1', 'v1beta2', 'v1alpha3'],
    plural: 'devicetaintrules',
    namespaced: false,
  },
  NodePool: { group: 'karpenter.sh', versions: ['v1'], plural: 'nodepools', namespaced: false },
  NodeClaim: { group: 'karpenter.sh', versions: ['v1'], plural: 'nodeclaims', namespaced: false },
  ClusterPolicy: { group: 'nvidia.com', versions: ['v1'], plural: 'clusterpolicies', namespaced: false },
  NVIDIADriver: { group: 'nvidia.com', versions: ['v1alpha1'], plural: 'nvidiadrivers', namespaced: false },
} as const satisfies Record<string, { group: string; versions: string[]; plural: string; namespaced: boolean }>;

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
