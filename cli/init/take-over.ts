import * as z from 'zod';
import { driversHaveOwnPolicies } from '../../shared/engine/rollouts/nvidia-upgrades.ts';
import { groupBy } from '../../shared/model/collections.ts';
import { InputError } from '../../shared/model/errors.ts';
import { isRecord, valueAt } from '../../shared/model/json.ts';
import { listOf, optional } from '../../shared/model/objects/fields.ts';
import { formatPath } from '../../shared/model/objects/parse.ts';
import { upgradePolicy } from '../../shared/model/rollout-policy.ts';
import type { LoadedCluster } from '../input/cluster.ts';
import { apiKindOf, type InputObject } from '../input/dump/unpack.ts';
import type { Path } from '../input/locate.ts';
import { knownKeys } from '../input/schema-problems.ts';
import {
  BY_COMPONENT,
  BY_TOOLKIT,
  driverSelectorOf,
  hasLabel,
  isOperators,
  PLAIN,
  VALIDATOR,
} from './driver-daemonsets.ts';

/** One rollout to write, and what to change on NVIDIA's side before it can start. */
export interface TakeOver {
  rollout: {
    name: string;
    namespace: string;
    selector: string;
    nvidiaDriver?: string;
    validatorSelector?: string;
    upgradePolicy: z.output<typeof upgradePolicy>;
  };
  /** The object whose upgrade policy it takes. Absent if there is only the DaemonSet. */
  from?: { kind: 'ClusterPolicy' | 'NVIDIADriver'; name: string };
}

/** Keeps the fields that Drover knows, and warns of the rest. Null is absent. */
function known(value: unknown, path: string[], skipped: (field: string) => void): unknown {
  // The operator does not read Helm's name for podDeletion.
  const fields = knownKeys(upgradePolicy, path).filter((field) => field !== 'gpuPodDeletion');
  if (!isRecord(value) || fields.length === 0) return value ?? undefined;
  const entries = Object.entries(value).filter(
    ([field, inner]) => inner !== null && (fields.includes(field) || skipped([...path, field].join('.'))),
  );
  return Object.fromEntries(entries.map(([field, inner]) => [field, known(inner, [...path, field], skipped)]));
}

function policyAt({ raw, where }: InputObject, path: Path, autoUpgrade: boolean, warn: (message: string) => void) {
  const subject = `${raw.kind} ${raw.metadata.name}`;
  const skipped = (field: string) =>
    warn(`${subject}: ${formatPath(path)}.${field} is left out, as Drover has no such setting`);
  const given = known(valueAt(raw, path), [], skipped) ?? {};
  const result = upgradePolicy.safeParse(isRecord(given) ? { autoUpgrade, ...given } : given);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const at = [...path, ...(issue?.path ?? [])];
  throw new InputError(`${where(at)}: ${subject}: ${formatPath(at)}: ${issue?.message}`);
}

const env = listOf(z.looseObject({ name: z.string(), value: optional(z.unknown()) }));

/** k8s-driver-manager's env with its own evictions off. Helm and merge patches replace a list whole, so the rest is kept. */
export function managerEnv({ raw }: InputObject): object[] {
  const path = raw.kind === 'ClusterPolicy' ? ['spec', 'driver', 'manager', 'env'] : ['spec', 'manager', 'env'];
  const off = ['ENABLE_GPU_POD_EVICTION', 'ENABLE_AUTO_DRAIN'];
  const others = (env.safeParse(valueAt(raw, path)).data ?? []).filter(({ name }) => !off.includes(name));
  return [...off.map((name) => ({ name, value: 'false' })), ...others];
}

export const objectsOfKind = ({ objects }: LoadedCluster, kind: string) =>
  objects.filter(({ raw }) => apiKindOf(raw) === kind);

/** The driver toolkit is used where the ClusterPolicy asks for it and the cluster is OpenShift. */
function usesToolkit({ snapshot }: LoadedCluster, clusterPolicy: InputObject): boolean {
  if (snapshot.DaemonSet.some((each) => hasLabel(each, BY_TOOLKIT))) return true;
  if (snapshot.DaemonSet.some((each) => hasLabel(each, PLAIN))) return false;
  const openShift = snapshot.Node.some(({ labels }) => 'node.openshift.io/os_id' in labels);
  return openShift && valueAt(clusterPolicy.raw, ['spec', 'operator', 'use_ocp_driver_toolkit']) === true;
}

function namespaceOf({ snapshot }: LoadedCluster, owners: InputObject[], warn: (message: string) => void): string {
  const owned = snapshot.DaemonSet.find((each) => isOperators(each) || hasLabel(each, PLAIN));
  const stated = owners
    .map(({ raw }) => valueAt(raw, ['status', 'namespace']))
    .find((each) => typeof each === 'string' && each);
  if (!owned && !stated)
    warn("the GPU Operator's namespace is taken to be gpu-operator; add its DaemonSets to the input to be sure");
  return owned?.namespace ?? String(stated ?? 'gpu-operator');
}

/** Makes names that a rollout may have, each of them once. */
function uniqueNames(): (wish: string) => string {
  const taken = new Set<string>();
  return (wish) => {
    const stem = wish
      .replace(/[^a-z0-9]+/g, '-')
      .slice(0, 58)
      .replace(/^-|-$/g, '');
    let name = stem;
    for (let count = 1; taken.has(name); count++) name = `${stem}-${count}`;
    taken.add(name);
    return name;
  };
}

/** The rollouts that do what the GPU Operator's upgrade controller is set to do, with the selector that it would use. */
function fromOperator(cluster: LoadedCluster, warn: (message: string) => void): TakeOver[] {
  const [clusterPolicy] = objectsOfKind(cluster, 'ClusterPolicy');
  const drivers = objectsOfKind(cluster, 'NVIDIADriver');
  const [settings] = cluster.snapshot.ClusterPolicy;
  if (!clusterPolicy && drivers.length === 0) return [];
  if (clusterPolicy && valueAt(clusterPolicy.raw, ['spec', 'driver', 'enabled']) === false && drivers.length === 0) {
    warn('the GPU Operator installs no driver here');
    return [];
  }
  const namespace = namespaceOf(cluster, clusterPolicy ? [clusterPolicy, ...drivers] : drivers, warn);
  const validatorSelector = VALIDATOR;
  const usesDrivers = settings?.usesDriverResources ?? true;
  if (clusterPolicy && (!usesDrivers || !driversHaveOwnPolicies(cluster.snapshot) || drivers.length === 0)) {
    const selector = usesDrivers ? BY_COMPONENT : usesToolkit(cluster, clusterPolicy) ? BY_TOOLKIT : PLAIN;
    const policy = policyAt(clusterPolicy, ['spec', 'driver', 'upgradePolicy'], false, warn);
    const rollout = { name: 'gpu-driver', namespace, selector, validatorSelector, upgradePolicy: policy };
    return [{ rollout, from: { kind: 'ClusterPolicy', name: clusterPolicy.raw.metadata.name } }];
  }
  const nameFor = uniqueNames();
  return drivers.map((driver) => {
    const nvidiaDriver = driver.raw.metadata.name;
    const name = nameFor(nvidiaDriver);
    const policy = policyAt(driver, ['spec', 'upgradePolicy'], true, warn);
    const rollout = { name, namespace, selector: BY_COMPONENT, nvidiaDriver, validatorSelector, upgradePolicy: policy };
    return { rollout, from: { kind: 'NVIDIADriver', name: nvidiaDriver } };
  });
}

/** With no settings to take over, the driver DaemonSets of each namespace get a rollout with the default limits. */
function fromDaemonSets({ snapshot: { DaemonSet: all } }: LoadedCluster): TakeOver[] {
  const nameFor = uniqueNames();
  const drivers = all.filter((each) => !each.terminating && driverSelectorOf([each]));
  return [...groupBy(drivers, ({ namespace }) => namespace)].flatMap(([namespace, own]) => {
    const validated = all.some((each) => each.namespace === namespace && hasLabel(each, VALIDATOR));
    const selectors = new Set(own.flatMap((each) => driverSelectorOf(own) ?? driverSelectorOf([each]) ?? []));
    return [...selectors].map((selector) => ({
      rollout: {
        name: nameFor('gpu-driver'),
        namespace,
        selector,
        validatorSelector: validated ? VALIDATOR : undefined,
        upgradePolicy: upgradePolicy.parse({ autoUpgrade: true }),
      },
    }));
  });
}

export function takeOvers(cluster: LoadedCluster, warn: (message: string) => void): TakeOver[] {
  const taken = fromOperator(cluster, warn);
  return taken.length > 0 ? taken : fromDaemonSets(cluster);
}
