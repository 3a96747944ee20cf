import { REVISION_LABEL } from '../../model/labels.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Pod, StoredPod } from '../../model/objects/pod.ts';
import { isWhole } from '../../model/pod-links.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import { NVIDIA_KEYS } from '../../model/upgrade.ts';
import type { NodeState } from '../fleet-view.ts';
import { holdsGpu } from '../kube/gpu-pods.ts';
import { isOwner } from '../kube/owners.ts';
import { activePods, belongsToNode, isOwnPod, isSelected, selectPods } from '../kube/pods.ts';
import { placementOf } from '../placement/should-run.ts';
import type { Driver, Rollout } from './setup.ts';

const DRAIN_SKIP = [{ key: NVIDIA_KEYS.drainSkip, operator: 'In', values: ['true'] }];

export function driverFor(rollout: Rollout, node: Node): Driver | undefined {
  return rollout.drivers.find(({ daemonSet }) => placementOf(daemonSet.template, node).shouldKeepRunning);
}

export type DriverFacts = ReturnType<typeof driverFactsOf>;

/** What one rollout sees of one node. */
export function driverFactsOf(rollout: Rollout, state: NodeState, accelerators: AcceleratorNames) {
  const { selectors, drivers, policy, nvidia } = rollout;
  const { node, claims } = state;
  const active = activePods(state);
  const ownerOf = (pod: Pod) => drivers.find(({ daemonSet }) => isOwner(daemonSet, pod));
  // The rollouts of several NVIDIADrivers share a selector, so an orphan is left to the one that would replace it.
  const isOrphan = (pod: Pod) =>
    !!pod.agent?.orphan &&
    pod.namespace === policy.namespace &&
    isSelected(selectors.driver, pod) &&
    (!policy.nvidiaDriver || !!driverFor(rollout, node));
  const driverPods = active.filter(isWhole).filter((pod) => ownerOf(pod) || isOrphan(pod));
  const staying = driverPods.filter(({ terminating }) => !terminating);
  // Beside a new pod, an orphan is the one that still has the driver loaded.
  const pod = staying.find(isOrphan) ?? staying[0] ?? driverPods[0];
  const owner = pod && ownerOf(pod);
  const current = !!owner?.revision && pod?.labels[REVISION_LABEL] === owner.revision;
  const validators = selectPods(selectors.validator, active);
  const own = new Set<StoredPod>([...driverPods, ...validators]);
  const others = active.filter((each) => !own.has(each) && !isOwnPod(each));
  return {
    rollout,
    node,
    /** The pods that a drain must see gone. Finished pods hold nothing, so they and their logs are left. */
    drainable: active.filter(
      (each) =>
        each !== pod &&
        !belongsToNode(each) &&
        !isSelected(DRAIN_SKIP, each) &&
        (!selectors.drain || isSelected(selectors.drain, each)),
    ),
    /** The DaemonSet that runs the node's driver, or should. */
    driver: owner ?? driverFor(rollout, node),
    pod,
    /** The driver pod is of the wanted revision. */
    current,
    /** The driver pod is of another revision, or is an orphan. */
    old: !!pod && (!owner || (!!owner.revision && !current)),
    ready: !!pod?.ready && !pod.terminating,
    gpuPods: others.filter((each) => holdsGpu(each, claims, accelerators) || isSelected(selectors.gpuPods, each)),
    validators,
    requested: nvidia && node.annotations[NVIDIA_KEYS.requested] === 'true',
    safeLoad: nvidia && !!node.annotations[NVIDIA_KEYS.safeLoad],
  };
}
