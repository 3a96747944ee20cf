// The pods that Drover makes on a node from a PodTemplate, to reboot it or to test it.

import { fieldsAt, isRecord, type Json, valueAt } from '../../model/json.ts';
import type { ObjectRef, RawObject } from '../../model/kinds.ts';
import { keyOf } from '../../model/kinds.ts';
import type { PodOutcome } from '../../model/node-test.ts';
import type { Node } from '../../model/objects/node.ts';
import type { RemediationError } from '../../model/repair.ts';
import { parseTime } from '../../model/time.ts';
import { ownMetadata } from './remediation.ts';

const MESSAGE_LENGTH = 500;

/** Only the scheduler allocates a pod's claims, so a pod that has some is sent to its node by affinity. */
function placement({ resourceClaims }: Json, { name }: Node): Json {
  if (!resourceClaims) return { nodeName: name };
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] }];
  return {
    nodeName: undefined,
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  };
}

/** The pod runs once, whatever the node's taints. As the Node controls it, no drain takes it for a workload. */
export function podFrom(source: RawObject, ref: ObjectRef, node: Node, mark: Parameters<typeof ownMetadata>[3]) {
  const template = isRecord(source.template) ? source.template : {};
  const spec = isRecord(template.spec) ? template.spec : {};
  const told = Object.entries({ DROVER_NODE_NAME: node.name, DROVER_BOOT_ID: node.bootID ?? '' });
  const containers = (key: string) =>
    fieldsAt(spec, key).map((container) => ({
      ...container,
      terminationMessagePolicy: 'FallbackToLogsOnError',
      env: [...told.map(([name, value]) => ({ name, value })), ...fieldsAt(container, 'env')],
    }));
  const metadata = ownMetadata(template, ref, node, mark);
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { ...metadata, ownerReferences: metadata.ownerReferences.map((each) => ({ ...each, controller: true })) },
    spec: {
      ...spec,
      ...placement(spec, node),
      restartPolicy: 'Never',
      tolerations: [{ operator: 'Exists' }],
      initContainers: spec.initContainers && containers('initContainers'),
      containers: containers('containers'),
    },
  };
}

/** The container's program never ran, or something other than the program ended it. */
const isAborted = ({ reason, exitCode }: Json) =>
  ['StartError', 'ContainerCannotRun', 'ContainerStatusUnknown', 'OOMKilled', 'Unknown'].includes(String(reason)) ||
  exitCode === 126 ||
  exitCode === 127;

export function outcomeOf(pod: RawObject): PodOutcome {
  const states = (state: string) =>
    ['initContainerStatuses', 'containerStatuses'].flatMap((key) => fieldsAt(pod, `status.${key}.state.${state}`));
  const [status = {}] = fieldsAt(pod, 'status');
  const failed = fieldsAt(status, 'containerStatuses.state.terminated').find(({ exitCode }) => exitCode !== 0);
  const ended =
    failed ?? states('terminated').findLast(({ exitCode }) => exitCode !== 0) ?? states('terminated').at(-1);
  const stuck =
    states('waiting').find(({ reason }) => /Err|BackOff|Invalid/.test(String(reason))) ??
    fieldsAt(status, 'conditions').find(({ reason }) => reason === 'Unschedulable');
  const isDisrupted = fieldsAt(status, 'conditions').some(
    (each) => each.type === 'DisruptionTarget' && each.status === 'True',
  );
  const wasStopped =
    isDisrupted || !!pod.metadata.deletionTimestamp || (!!status.reason && status.reason !== 'DeadlineExceeded');
  const words = (from: Json = {}) =>
    [
      from.reason,
      String(from.message ?? '')
        .trim()
        .slice(-MESSAGE_LENGTH),
    ]
      .filter((part) => part && part !== 'Error' && part !== 'Completed')
      .join(': ');
  const startedAt = valueAt(fieldsAt(status, 'containerStatuses.state.running'), [0, 'startedAt']);
  return {
    phase: String(status.phase ?? 'Pending'),
    runningSince: parseTime(String(startedAt)),
    exitCode: failed && !isAborted(failed) && !wasStopped ? Number(failed.exitCode) : undefined,
    trouble: stuck && words(stuck),
    message: words(status) || words(ended),
  };
}

/** What is wrong with the provider's pod, for people. Only a new boot ID tells whether it has done its work. */
export function providerPodError(pod: RawObject): RemediationError | undefined {
  const { phase, exitCode, trouble, message } = outcomeOf(pod);
  const failure = [exitCode === undefined ? 'has failed' : `has exited with ${exitCode}`, message]
    .filter(Boolean)
    .join(': ');
  const words = phase === 'Failed' ? failure : trouble && `cannot start: ${trouble}`;
  return words ? { message: `pod ${keyOf(pod.metadata)} ${words}`, final: false, harmless: true } : undefined;
}
