import { daemonSetsOf } from '../../shared/engine/rollouts/setup.ts';
import { valueAt } from '../../shared/model/json.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import type { DaemonSet } from '../../shared/model/objects/daemonset.ts';
import { rolloutPolicy } from '../../shared/model/rollout-policy.ts';
import type { LoadedCluster } from '../input/cluster.ts';
import type { InputObject } from '../input/dump/unpack.ts';
import { formatYaml } from '../output/print.ts';
import { isOperators } from './driver-daemonsets.ts';
import { managerEnv, objectsOfKind, type TakeOver } from './take-over.ts';

const OFF = { autoUpgrade: false };
const WAIT = 'Wait until no node is in mid-upgrade:\n     kubectl get nodes -L nvidia.com/gpu-driver-upgrade-state';
const EVICTS_ONCE =
  "The new env changes the driver's template and its DRIVER_CONFIG_DIGEST, so Drover will upgrade every node once, and evict every GPU job once. Make the change along with a driver upgrade, and one round does for both.";

const indent = (text: string) => text.trimEnd().replace(/^/gm, '     ');
const quoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;
const patch = (kind: string, name: string, flags: string, spec: object) =>
  `kubectl patch ${kind} ${quoted(name)} ${flags} -p ${quoted(JSON.stringify({ spec }))}`;
const changeEach = (kind: string, patches: string[]) =>
  patches.length > 0 ? [`Change each ${kind}, here or wherever you keep it:\n${indent(patches.join('\n'))}`] : [];

/** The chart labels its ClusterPolicy. Under OLM, the user writes it. */
function isFromHelm({ raw }: InputObject): boolean {
  const label = (key: string) => valueAt(raw, ['metadata', 'labels', key]);
  const manager = label('app.kubernetes.io/managed-by');
  return manager ? manager === 'Helm' : Boolean(label('helm.sh/chart') ?? label('app.kubernetes.io/version'));
}

function clusterPolicyStep(clusterPolicy: InputObject): string {
  const { name } = clusterPolicy.raw.metadata;
  const spec = { driver: { upgradePolicy: OFF, manager: { env: managerEnv(clusterPolicy) } } };
  const values = indent(formatYaml(spec));
  if (isFromHelm(clusterPolicy))
    return `Add these to the GPU Operator's Helm values, and upgrade the release:\n${values}`;
  const command = patch('clusterpolicies.nvidia.com', name, '--type merge', spec);
  return `Add these to the spec of ClusterPolicy ${name}, wherever you keep it:\n${values}\n   or here:\n${indent(command)}`;
}

function operatorSteps(cluster: LoadedCluster, takeOvers: TakeOver[]): string[] {
  const ownPolicies = takeOvers.some(({ from }) => from?.kind === 'NVIDIADriver');
  const patches = objectsOfKind(cluster, 'NVIDIADriver').map((driver) =>
    patch('nvidiadriver', driver.raw.metadata.name, '--type merge', {
      upgradePolicy: ownPolicies ? OFF : undefined,
      manager: { env: managerEnv(driver) },
    }),
  );
  return [
    WAIT,
    ...objectsOfKind(cluster, 'ClusterPolicy').map(clusterPolicyStep),
    ...changeEach('NVIDIADriver', patches),
  ];
}

function daemonSetPatch({ namespace, name, onDelete, managerSettings }: DaemonSet): string[] {
  const env = managerSettings.map((setting) => ({ name: setting, value: 'false' }));
  if (onDelete && env.length === 0) return [];
  return [
    patch('daemonset', name, `-n ${quoted(namespace)}`, {
      updateStrategy: { type: 'OnDelete', rollingUpdate: null },
      template: env.length > 0 ? { spec: { initContainers: [{ name: 'k8s-driver-manager', env }] } } : undefined,
    }),
  ];
}

/** The operator would undo a change to a DaemonSet of its own. */
function daemonSetSteps(daemonSets: DaemonSet[]): string[] {
  const owned = daemonSets.filter(isOperators).map(keyOf);
  const again = `The GPU Operator owns ${owned.join(', ')}. For its settings and its steps, add the output of "kubectl get clusterpolicies.nvidia.com,nvidiadrivers -o yaml" to the input, and run "drover init" again.`;
  const patches = daemonSets.filter((each) => !isOperators(each)).flatMap(daemonSetPatch);
  return [...(owned.length > 0 ? [again] : []), ...changeEach('DaemonSet', patches)];
}

/** What to change on the driver's side, in order, so that two controllers never work on one node. */
export function handOverSteps(cluster: LoadedCluster, takeOvers: TakeOver[]): string {
  const daemonSets = takeOvers.flatMap(({ rollout }) =>
    daemonSetsOf(rolloutPolicy.parse(rollout), cluster.snapshot.DaemonSet),
  );
  const hasOperator = takeOvers.some(({ from }) => from);
  const changesEnv = hasOperator || daemonSets.some(({ managerSettings }) => managerSettings.length > 0);
  const steps = [
    ...(hasOperator ? operatorSteps(cluster, takeOvers) : daemonSetSteps(daemonSets)),
    'Check the result with "drover plan --policy FILE".',
    'Set "mode: enforce" in the file. "drover run --policy FILE" follows it; any other Drover needs "drover apply -f FILE".',
  ];
  return [
    'To hand driver upgrades over to Drover:',
    steps.map((step, i) => `${i + 1}. ${step}`).join('\n'),
    ...(changesEnv ? [EVICTS_ONCE] : []),
  ].join('\n\n');
}
