// Joins each rollout's policy with the cluster's DaemonSets and the GPU Operator's settings.

import { keyOf } from '../../model/kinds.ts';
import type { NodesPolicy } from '../../model/nodes-policy.ts';
import type { ControllerRevision, DaemonSet } from '../../model/objects/daemonset.ts';
import type { Snapshot } from '../../model/objects/parse.ts';
import type { Requirement } from '../../model/objects/pod-spec.ts';
import type { RolloutPolicy } from '../../model/rollout-policy.ts';
import { parseSelector } from '../../model/selector.ts';
import { type Instant, parseTime } from '../../model/time.ts';
import { derived, type RolloutsView } from '../fleet-view.ts';
import { isOwner } from '../kube/owners.ts';
import { matchesLabels } from '../kube/selectors.ts';
import { nvidiaUpgraders } from './nvidia-upgrades.ts';

export interface Driver {
  daemonSet: DaemonSet;
  /** The hash that the DaemonSet's pods should carry. Absent until Kubernetes has made the revision. */
  revision?: string;
}

interface RolloutBase {
  name: string;
  policy: RolloutPolicy;
  /** An optional selector that is absent or empty is undefined here. */
  selectors: Partial<Record<'driver' | 'nodes' | 'validator' | 'gpuPods' | 'jobs' | 'drain', Requirement[]>>;
  /** Empty in a rollout of nodes. */
  drivers: Driver[];
  /** What a canary vouches for: `nodes.until`, or the revisions of all the DaemonSets once they are known. */
  target?: string;
  /** 0 if the policy gives no time. */
  notBefore: Instant;
  /** The GPU Operator's settings and annotations apply, as no other operator owns the DaemonSets. */
  nvidia: boolean;
  /** Why the rollout is switched off. */
  off?: string;
  /** What must change before any node may start. */
  blocker?: string;
}

export type NodeRollout = RolloutBase & { nodes: NodesPolicy; target: string };

/** A rollout's policy, joined with what the cluster has. */
export type Rollout = NodeRollout | (RolloutBase & { nodes?: undefined });

export type RolloutInputs = Pick<Snapshot, 'DaemonSet' | 'ControllerRevision' | 'ClusterPolicy' | 'NVIDIADriver'>;

export function daemonSetsOf(policy: RolloutPolicy, all: readonly DaemonSet[]): DaemonSet[] {
  if (!policy.selector) return [];
  const selector = parseSelector(policy.selector);
  const { nvidiaDriver } = policy;
  return all.filter(
    ({ namespace, labels, podLabels, terminating, controller }) =>
      namespace === policy.namespace &&
      !terminating &&
      (matchesLabels(selector, labels) || matchesLabels(selector, podLabels)) &&
      (!nvidiaDriver || (controller?.kind === 'NVIDIADriver' && controller.name === nvidiaDriver)),
  );
}

/** A revision with no owner is matched by name, `<DaemonSet>-<hash>`. If several DaemonSets match, the longest name wins. */
function isRevisionOf(daemonSet: DaemonSet, revision: ControllerRevision, all: readonly DaemonSet[]): boolean {
  if (revision.controller) return isOwner(daemonSet, revision);
  const names = ({ namespace, name }: DaemonSet) =>
    namespace === revision.namespace && revision.name.startsWith(`${name}-`);
  return names(daemonSet) && !all.some((other) => names(other) && other.name.length > daemonSet.name.length);
}

const hashOf = ({ name, hash, unlabelled }: ControllerRevision, daemonSet: DaemonSet) =>
  unlabelled && name.startsWith(`${daemonSet.name}-`) ? name.slice(daemonSet.name.length + 1) : hash;

/** A rollback reuses an old revision and raises its number, so the highest number is current, not the newest object. */
function driverOf(daemonSet: DaemonSet, inputs: RolloutInputs): Driver {
  const own = inputs.ControllerRevision.filter((revision) => isRevisionOf(daemonSet, revision, inputs.DaemonSet));
  const [highest] = own.sort((a, b) => b.revision - a.revision);
  return { daemonSet, revision: daemonSet.unobserved ? undefined : highest && hashOf(highest, daemonSet) };
}

/** Where each of the GPU Operator's kinds keeps k8s-driver-manager's env. */
const MANAGER_ENV: Record<string, string | undefined> = {
  ClusterPolicy: 'spec.driver.manager.env',
  NVIDIADriver: 'spec.manager.env',
};

function blockerOf({ daemonSet, revision }: Driver, nvidia: boolean, inputs: RolloutInputs): string | undefined {
  const name = `DaemonSet ${keyOf(daemonSet)}`;
  if (!daemonSet.onDelete) return `${name} replaces its own pods; set spec.updateStrategy.type to OnDelete`;
  const [rival] = nvidia ? nvidiaUpgraders(inputs, daemonSet) : [];
  if (rival) return `NVIDIA's own upgrades are on; set ${rival.field} to false in ${rival.object}`;
  if (daemonSet.managerSettings.length > 0) {
    const { kind = '', name: owner } = daemonSet.controller ?? {};
    const path = MANAGER_ENV[kind];
    const place = path ? `${path} of ${kind} ${owner}` : "that init container's env";
    return `k8s-driver-manager in ${name} would lift cordons by itself; set ${daemonSet.managerSettings.join(' and ')} to "false" in ${place}`;
  }
  if (revision || daemonSet.unobserved) return undefined;
  return `${name} has no ControllerRevision to compare its pods with; to a dump, add "kubectl get controllerrevisions -n ${daemonSet.namespace} -o yaml"`;
}

/** `kernelVersion=6.8.0, once=january` */
const describeTarget = ({ until }: NodesPolicy): string =>
  Object.entries(until)
    .map(([key, value]) => `${key}=${value}`)
    .sort()
    .join(', ');

export function resolveRollout(policy: RolloutPolicy, inputs: RolloutInputs): Rollout {
  const optional = (text?: string) => (text?.trim() ? parseSelector(text) : undefined);
  const { upgradePolicy, nodes } = policy;
  const shared = {
    name: policy.name,
    policy,
    selectors: {
      driver: optional(policy.selector),
      nodes: optional(nodes?.selector),
      validator: optional(policy.validatorSelector),
      gpuPods: optional(policy.gpuPodSelector),
      jobs: optional(upgradePolicy.waitForCompletion.podSelector),
      drain: optional(upgradePolicy.drain.podSelector),
    },
    notBefore: parseTime(policy.notBefore ?? '') ?? 0,
    off: upgradePolicy.autoUpgrade ? undefined : 'upgradePolicy.autoUpgrade is false',
  };
  if (nodes) return { ...shared, nodes, target: describeTarget(nodes), drivers: [], nvidia: false };

  const drivers = daemonSetsOf(policy, inputs.DaemonSet).map((daemonSet) => driverOf(daemonSet, inputs));
  const revisions = drivers.map(({ revision }) => revision).sort();
  const nvidia = drivers.every(
    ({ daemonSet: { controller } }) => !controller || ['ClusterPolicy', 'NVIDIADriver'].includes(controller.kind),
  );
  const sandbox = nvidia ? inputs.ClusterPolicy.find(({ sandboxWorkloads }) => sandboxWorkloads) : undefined;
  const blockers = drivers.flatMap((driver) => blockerOf(driver, nvidia, inputs) ?? []);
  return {
    ...shared,
    drivers,
    target: (revisions.every(Boolean) && revisions.join()) || undefined,
    nvidia,
    off: shared.off ?? (sandbox && `ClusterPolicy ${sandbox.name} enables sandboxWorkloads`),
    blocker: drivers.length > 0 ? blockers[0] : `no DaemonSet in ${policy.namespace} matches ${policy.selector}`,
  };
}

/** The policy's rollouts, joined with what the cluster has. */
export const rolloutsIn = derived(({ controls, snapshot }: RolloutsView) =>
  controls.policy.rollouts.map((policy) => resolveRollout(policy, snapshot)),
);
