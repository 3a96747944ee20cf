// Makes and reads the pods that Drover runs on a node: a test's, and the `podTemplate` provider's.

import type { Cluster } from '../../cluster/cluster.ts';
import { hasStatus, ignoring } from '../../cluster/errors.ts';
import { podFrom } from '../../engine/actions/node-pod.ts';
import { outcomeOf } from '../../engine/actions/pod-outcome.ts';
import type { OperationEffect } from '../../engine/node/decide.ts';
import { sameData } from '../../model/collections.ts';
import { digestOf } from '../../model/hash.ts';
import { keyOf, type RawObject, refOf } from '../../model/kinds.ts';
import { withOperation } from '../../model/node-row.ts';
import { type PodOutcome, TEST_LABEL } from '../../model/node-test.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Operation } from '../../model/operation.ts';
import { MachineRefusal } from '../../model/ports.ts';
import { nodeRows } from '../../projection/operations.ts';
import type { ClusterPorts } from '../ports.ts';
import type { Provider } from '../repair/call.ts';
import { refusedByCluster } from '../repair/cluster-refusal.ts';

const refused = refusedByCluster('drover manifests --policy FILE');

/** @throws MachineRefusal if there is none, or Drover may not read it. */
export async function readPodTemplate(cluster: Cluster, key: string): Promise<RawObject> {
  const template = await cluster.get('PodTemplate', refOf(key)).catch(refused);
  if (!template) throw new MachineRefusal(`there is no PodTemplate ${key}`);
  return template;
}

/** A pod's name is new for each try, so one that exists already was made by an overlapping step. */
const createOnce = (cluster: Cluster, pod: ReturnType<typeof podFrom>) =>
  cluster.createObject(pod).then(
    () => {},
    (error) => (hasStatus(error, 409) ? undefined : refused(error)),
  );

export const podTemplateProvider =
  (cluster: Cluster, key: string): Provider =>
  async ({ node }, { attempt }) => {
    const template = await readPodTemplate(cluster, key);
    const name = `drover-${attempt.remedy}-${digestOf([node.uid, attempt.at], 12)}`;
    const remediation = { apiVersion: 'v1', kind: 'Pod', namespace: refOf(key).namespace, name };
    const pod = podFrom(template, remediation, node, attempt);
    return { how: `creating pod ${keyOf(remediation)} from ${key}`, remediation, make: () => createOnce(cluster, pod) };
  };

/** `confirm` says whether fresh reads still call for the pod. A refusal is stored, as a test that could not run. */
export async function createTestPod(
  { cluster, table, clock }: ClusterPorts,
  node: Node,
  { pod, podTemplate, cause }: OperationEffect & { kind: 'create-test-pod' },
  confirm: () => Promise<unknown>,
): Promise<void> {
  try {
    const template = await readPodTemplate(cluster, podTemplate);
    const mark = { remedy: 'test', at: clock.now(), labels: { [TEST_LABEL]: refOf(podTemplate).name } };
    if (await confirm()) await createOnce(cluster, podFrom(template, pod, node, mark));
  } catch (error) {
    if (!(error instanceof MachineRefusal) || error.transient) throw error;
    await nodeRows.update(table, node.name, (row) =>
      withOperation(row, cause.operation, ({ test, testPod }) =>
        test?.run && sameData(testPod, pod)
          ? { testPod: undefined, test: { ...test, run: { ...test.run, error: error.message } } }
          : {},
      ),
    );
  }
}

/** Without the right to read the pod there is none to create it, and that refusal is the one to report. */
export async function readTestPod(cluster: Cluster, operation: Operation | undefined): Promise<PodOutcome | undefined> {
  if (!operation?.testPod || !operation.test?.run) return undefined;
  const pod = await cluster.get('Pod', operation.testPod).catch(ignoring(403));
  return pod && outcomeOf(pod);
}
