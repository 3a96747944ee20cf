// The machines under a `busyFleet`: they run Drover's own pods, and come back from a reboot with the new kernel.
import { setTimeout } from 'node:timers/promises';
import { groupBy } from '../../shared/model/collections.ts';
import { drover } from './cli.ts';
import { NEW_KERNEL, OLD_KERNEL, podTemplate, RACK } from './kernel-fleet.ts';
import { follow } from './kubelet.ts';
import { eventually } from './live.ts';
import { READY } from './repair-builders.ts';

const ALL_GPUS = { containers: [{ name: 'main', image: 'diag:1', resources: { limits: { 'nvidia.com/gpu': '8' } } }] };
const TEMPLATES = [podTemplate('reboot'), podTemplate('diag', ALL_GPUS)];

export const BY_POD = { provider: { podTemplate: 'drover/reboot' }, soakSeconds: 1 };
export const DIAG = { podTemplate: 'drover/diag' };

/** Applies the templates, and the roles that `drover manifests` prints for the policy in this folder. */
export async function installTemplates(plane, { cwd }) {
  const { stdout } = await drover(['manifests', '--policy', 'policy.yaml', '-o', 'json'], { cwd });
  for (const manifest of [...TEMPLATES, ...JSON.parse(stdout).items]) await plane.apply(manifest);
  const resourceAttributes = { verb: 'get', resource: 'podtemplates', name: 'reboot', namespace: 'drover' };
  const mayRead = async (name) => {
    const spec = { groups: ['drover:recounters'], resourceAttributes: { ...resourceAttributes, name } };
    return (await plane.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).body.status
      .allowed;
  };
  await eventually(async () => (await mayRead('reboot')) || mayRead('diag')).toBe(true);
}

/**
 * `labels(name)` gives a node's labels. A machine stays down until `whileDown(name)` resolves, and a test's container
 * ends as `testResult(name)` says.
 */
export async function runMachines(plane, { labels = () => ({}), whileDown = () => {}, testResult } = {}) {
  const nodes = new Map();
  const ownPods = new Map();
  const seen = { cordons: [], reboots: [], tests: [], rebootsUnderPods: [], mixedRacks: [], drained: [], errors: [] };
  const kernelOf = ({ status }) => status.nodeInfo.kernelVersion;
  const report = (name, status) => plane.request('PATCH', `/api/v1/nodes/${name}/status`, { status });
  const reportPod = ({ metadata }, phase, state) => {
    const containerStatuses = [{ name: 'main', image: 'main:1', imageID: '', ready: false, restartCount: 0, state }];
    return plane.request('PATCH', `/api/v1/namespaces/drover/pods/${metadata.name}/status`, {
      status: { phase, containerStatuses },
    });
  };

  async function reboot(pod, name) {
    const { items } = await plane.cluster.list('Pod', { namespace: 'ml', fieldSelector: `spec.nodeName=${name}` });
    if (items.some(({ status }) => !['Succeeded', 'Failed'].includes(status.phase))) seen.rebootsUnderPods.push(name);
    const { value } = pod.spec.containers[0].env.find((each) => each.name === 'DROVER_BOOT_ID');
    if (value !== nodes.get(name).status.nodeInfo.bootID) throw new Error(`${pod.metadata.name} is for another boot`);
    await report(name, { conditions: [{ type: 'Ready', status: 'Unknown' }] });
    await Promise.all([setTimeout(500), whileDown(name)]);
    await reportPod(pod, 'Failed', { terminated: { exitCode: 255, reason: 'Unknown' } });
    await report(name, { conditions: [READY], nodeInfo: { bootID: pod.metadata.uid, kernelVersion: NEW_KERNEL } });
  }

  async function runPod(pod) {
    const [isTest, name] = [pod.metadata.labels['drover/test'], pod.spec.nodeName];
    seen[isTest ? 'tests' : 'reboots'].push(name);
    await reportPod(pod, 'Running', { running: { startedAt: new Date().toISOString() } });
    if (!isTest) return reboot(pod, name);
    const terminated = await testResult(name);
    await reportPod(pod, terminated.exitCode === 0 ? 'Succeeded' : 'Failed', { terminated });
  }

  for (const { metadata } of (await plane.cluster.list('Node')).items) {
    await plane.cluster.patch('Node', metadata, { metadata: { labels: labels(metadata.name) } }, { type: 'merge' });
    await report(metadata.name, { nodeInfo: { kernelVersion: OLD_KERNEL } });
  }
  await follow(plane, 'Node', ({ object }) => {
    const { name } = object.metadata;
    if (object.spec.unschedulable && !nodes.get(name)?.spec.unschedulable) seen.cordons.push(name);
    nodes.set(name, object);
    const racked = [...nodes.values()].filter(({ metadata }) => metadata.labels[RACK]);
    for (const [rack, members] of groupBy(racked, ({ metadata }) => metadata.labels[RACK])) {
      const hasOpened = members.some((node) => !node.spec.unschedulable && kernelOf(node) === NEW_KERNEL);
      if (hasOpened && members.some((node) => kernelOf(node) === OLD_KERNEL)) seen.mixedRacks.push(rack);
    }
  });
  await follow(plane, 'Pod', ({ type, object: pod }) => {
    const { namespace, uid, name } = pod.metadata;
    if (namespace !== 'drover') return;
    if (pod.status.conditions?.some((each) => each.type === 'DisruptionTarget')) seen.drained.push(name);
    if (type === 'DELETED') ownPods.delete(uid);
    else ownPods.set(uid, pod);
    if (type === 'ADDED') runPod(pod).catch((error) => seen.errors.push(error.message));
  });

  const namesOf = (test) => [...nodes.values()].flatMap((node) => (test(node) ? node.metadata.name : [])).sort();
  return {
    seen,
    raise: (name, condition) => report(name, { conditions: [READY, condition] }),
    ownPods: () => [...ownPods.values()],
    cordoned: () => namesOf(({ spec }) => spec.unschedulable),
    outOfDate: () => namesOf((node) => kernelOf(node) === OLD_KERNEL),
  };
}
