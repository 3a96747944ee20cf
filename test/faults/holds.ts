// Whether what a node is held for, or waits for without end, is still so. It shares no code with the engine.
import { DRIVERS } from './history.ts';
import { hasStopped } from './rows.ts';
import { GPUS_PER_NODE, imageOf, isDisrupted, isOf, isReady, isRunning, isUp, offered, xidOf } from './terms.ts';

const isSameBoot = ({ node, operation }) => node.status.nodeInfo.bootID === operation.machine.bootID;
const hasBudget = ({ cluster }) => cluster.all('PodDisruptionBudget').length > 0;
const lacksValidator = ({ pods }) => !pods.some((pod) => isOf('validator', pod) && isReady(pod));

function lacksDriver({ cluster, pods, app }) {
  const [wanted] = cluster.select('DaemonSet', ({ metadata }) => metadata.name === app);
  return !pods.some(
    (pod) => isOf(app, pod) && isReady(pod) && imageOf(pod.spec) === imageOf(wanted.spec.template.spec),
  );
}

/** A confirmed fault lasts until the next boot, even if its signal goes. */
function isSick({ cluster, node, health }) {
  if (health?.bootID === node.status.nodeInfo.bootID && health.faults.some(({ withdrawn }) => withdrawn)) return true;
  const devices = cluster.onNode('ResourceSlice', node.metadata.name).flatMap(({ spec }) => spec.devices);
  return xidOf(node) || offered(node) < GPUS_PER_NODE || devices.some(({ taints }) => taints?.length);
}

/** What a phase that has timed out was waiting for, by the kind of its source. */
const AWAITED = {
  rollout: {
    acting: lacksDriver,
    checking: (seen) => lacksDriver(seen) || (seen.history.rollout.validated && lacksValidator(seen)),
  },
  repair: {
    // A new boot ID does not call a termination off.
    acting: (seen) => seen.operation.phase.resume.action === 'replace' || isSameBoot(seen),
    checking: (seen) => !isUp(seen.node) || isSick(seen) || (seen.history.repair.validated && lacksValidator(seen)),
  },
};

/** By the blocker's code. A hold for any other reason has no cause in these histories. */
const STANDS = {
  'timed-out': (seen) => {
    const { source, phase } = seen.operation;
    return phase.resume.kind === 'draining' ? hasBudget(seen) : AWAITED[source.kind][phase.resume.kind]?.(seen);
  },
  'driver-crashing': lacksDriver,
  'disruption-budget': hasBudget,
  'job-would-fail': ({ cluster, operation }) => {
    const name = operation.blocker.workload.split('/').at(-1);
    const { spec, status } = cluster.peek('Job', { namespace: 'ml', name });
    // At worst, all its pods stop once for each of them.
    const isAtRisk =
      spec.podFailurePolicy?.rules[0].action === 'FailJob' || status.failed + spec.parallelism ** 2 > spec.backoffLimit;
    return status.active > 0 && isAtRisk;
  },
  // A gang waits for a pod on any of its nodes.
  'pod-protected': ({ cluster, jobs, operation }) =>
    (operation.blocker.forGang ? cluster.all('Pod') : jobs).some(({ metadata }) => !metadata.ownerReferences),
  'pods-returning': ({ jobs }) => jobs.length > 0,
  'awaits-person': (seen) => isSameBoot(seen) && seen.node.spec.unschedulable && seen.jobs.length === 0,
  'provider-failed': isSameBoot,
  'no-remedy': isSameBoot,
  'other-owner': ({ node }) => isDisrupted(node),
  'switched-off': ({ policy }) => !policy.repair,
  uncordoned: ({ node }) => !node.spec?.unschedulable,
};

/** Each node that is held, or waits without end, for something that is no longer so. */
export function staleHolds({ cluster, history }, rows, { policy, pauses }) {
  if (policy.mode !== 'enforce' || pauses?.all) return [];
  return rows.flatMap(({ name, uid, operation, health }) => {
    const node = cluster.peek('Node', { name });
    if (node?.metadata.uid !== uid || !hasStopped(operation)) return [];
    if (pauses?.rollouts[operation.source.name]) return [];
    const pods = cluster.onNode('Pod', name);
    const jobs = pods.filter((pod) => pod.metadata.namespace === 'ml' && isRunning(pod));
    const app = DRIVERS[operation.source.name];
    const { code } = operation.phase.blocker ?? operation.blocker;
    const stands = STANDS[code]?.({ cluster, history, policy, operation, health, node, pods, jobs, app });
    return stands ? [] : `${uid} is still kept by ${code} of ${operation.source.name}: ${operation.reason}`;
  });
}
