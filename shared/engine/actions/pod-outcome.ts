// Reads how a pod that Drover has made on a node is doing.

import { fieldsAt, type Json, valueAt } from '../../model/json.ts';
import { keyOf, type RawObject } from '../../model/kinds.ts';
import type { PodOutcome } from '../../model/node-test.ts';
import type { RemediationError } from '../../model/repair.ts';
import { parseTime } from '../../model/time.ts';

const MESSAGE_LENGTH = 500;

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
