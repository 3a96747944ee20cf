// Plays what the policy's templates stand for: a remediation operator, a pod that reboots its machine, and tests.

import { isOwnPod } from '../../../shared/engine/kube/pods.ts';
import { valueAt } from '../../../shared/model/json.ts';
import { type RawObject, refOf } from '../../../shared/model/kinds.ts';
import { podTemplateOf } from '../../../shared/model/machine-policy.ts';
import { TEST_LABEL } from '../../../shared/model/node-test.ts';
import { trim } from '../../../shared/model/objects/parse.ts';
import type { Policy } from '../../../shared/model/policy.ts';
import { remediationKind } from '../../../shared/model/repair.ts';
import { type Clock, formatTime } from '../../../shared/model/time.ts';
import { nodeRows } from '../../../shared/projection/operations.ts';
import type { Table } from '../../../shared/projection/table.ts';
import type { Scenario } from '../../input/scenario.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';
import type { SimulatedMachines } from './machines.ts';

/** The policy's templates are taken to exist. */
export function installTemplates(cluster: MemoryCluster, { repair, rollouts }: Policy): void {
  const providers = [repair, ...rollouts.map(({ nodes }) => nodes)].flatMap((each) => each?.provider ?? []);
  const tests = [repair, ...rollouts].flatMap((each) => each?.tests ?? []);
  for (const key of [...providers, ...tests].flatMap((each) => podTemplateOf(each) ?? [])) {
    const template = { spec: { containers: [{ name: 'main', image: 'example.com/simulated' }] } };
    cluster.apply({ apiVersion: 'v1', kind: 'PodTemplate', metadata: { ...refOf(key) }, template });
  }
  for (const provider of providers) {
    if (typeof provider !== 'object' || !('template' in provider)) continue;
    const { template } = provider;
    const { apiVersion, name, namespace } = template;
    for (const kind of [template.kind, remediationKind(template)]) {
      const spec = { group: apiVersion.split('/')[0], names: { kind }, scope: namespace ? 'Namespaced' : 'Cluster' };
      cluster.apply({ kind: 'CustomResourceDefinition', metadata: { name: kind }, spec });
    }
    cluster.apply({ apiVersion, kind: template.kind, metadata: { name, namespace }, spec: { template: {} } });
  }
}

/** A test's pod runs at once, and exits with 0 unless its node is one of `failsTests`. */
export function runTestPods(cluster: MemoryCluster, clock: Clock, { test, failsTests }: Scenario['behaviour']): void {
  const report = ({ metadata }: RawObject, phase: string, state: object) => {
    const pod = cluster.peek('Pod', metadata);
    if (pod) cluster.apply({ ...pod, status: { phase, containerStatuses: [{ name: 'main', state }] } });
  };
  cluster.follow('Pod', async (raw, exists) => {
    if (!exists || !valueAt(raw, ['metadata', 'labels', TEST_LABEL])) return;
    const pod = trim('Pod', raw);
    if (!isOwnPod(pod) || pod.phase !== 'Pending') return;
    report(raw, 'Running', { running: { startedAt: formatTime(clock.now()) } });
    await clock.sleep(test);
    const fails = failsTests.some((name) => name === pod.nodeName || name === pod.nodeName?.replace(/-r\d+$/, ''));
    report(raw, fails ? 'Failed' : 'Succeeded', { terminated: { exitCode: Number(fails) } });
  });
}

/** Does what the node's remediation object asks for, if it has one. */
export async function remediate(table: Table, machines: SimulatedMachines, node: string): Promise<void> {
  const { remediation, attempt } = (await nodeRows.read(table, node)).data?.operation?.machine ?? {};
  if (remediation && attempt) await machines.carryOut(attempt.remedy, node);
}
