// The labels by which the DaemonSets of NVIDIA's driver are known.
import { placementOf } from '../../shared/engine/placement/should-run.ts';
import type { DaemonSet } from '../../shared/model/objects/daemonset.ts';
import type { Node } from '../../shared/model/objects/node.ts';

export const PLAIN = 'app=nvidia-driver-daemonset';
export const BY_TOOLKIT = 'openshift.driver-toolkit=true';
export const BY_COMPONENT = 'app.kubernetes.io/component=nvidia-driver';
export const VALIDATOR = 'app=nvidia-operator-validator';

export function hasLabel({ labels, podLabels }: DaemonSet, label: string): boolean {
  const [key = '', value] = label.split('=');
  return labels[key] === value || podLabels[key] === value;
}

/** The selector that finds all of these as drivers, if there is one. */
export const driverSelectorOf = (daemonSets: DaemonSet[]): string | undefined =>
  [PLAIN, BY_TOOLKIT, BY_COMPONENT].find((label) => daemonSets.every((each) => hasLabel(each, label)));

/** The GPU Operator gives this label the value `pre-installed` where it finds a driver on the host. */
export const DEPLOY_DRIVER = 'nvidia.com/gpu.deploy.driver';

export const hasImageDriver = (node: Node, drivers: DaemonSet[]): boolean =>
  node.labels[DEPLOY_DRIVER] === 'pre-installed' ||
  !drivers.some(({ template }) => placementOf(template, node).shouldKeepRunning);

export const isOperators = ({ controller }: DaemonSet): boolean =>
  controller?.kind === 'ClusterPolicy' || controller?.kind === 'NVIDIADriver';
