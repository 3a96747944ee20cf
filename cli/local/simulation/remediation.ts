// Plays what the policy's templates stand for: a remediation operator, a pod that reboots its machine, and tests.

import { refOf } from '../../../shared/model/kinds.ts';
import { podTemplateOf } from '../../../shared/model/machine-policy.ts';
import type { Policy } from '../../../shared/model/policy.ts';
import { nodeRows } from '../../../shared/projection/operations.ts';
import type { Table } from '../../../shared/projection/table.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';
import type { SimulatedMachines } from './machines.ts';

/** The policy's templates are taken to exist. */
export function installTemplates(cluster: MemoryCluster, { repair, rollouts }: Policy): void {
  const providers = [repair, ...rollouts.map(({ nodes }) => nodes)].flatMap((each) => each?.provider ?? []);
  const tests = [repair, ...rollouts].flatMap((each) => each?.tests ?? []);
  for (const key of [...providers, ...tests].flatMap((each) => podTemplateOf(each) ?? [])) {
    const template = { spec: { containers: [{ name: 'main', image: 'example.com/simulated' }] } };
    cluster.apply({ kind: 'PodTemplate', metadata: { ...refOf(key) }, template });
  }
  for (const provider of providers) {
    if (typeof provider !== 'object' || !('template' in provider)) continue;
    const { apiVersion, kind, name, namespace } = provider.template;
    cluster.apply({ apiVersion, kind, metadata: { name, namespace }, spec: { template: {} } });
  }
}

/** Does what the node's remediation object asks for, if it has one. */
export async function remediate(table: Table, machines: SimulatedMachines, node: string): Promise<void> {
  const { remediation, attempt } = (await nodeRows.read(table, node)).data?.operation?.machine ?? {};
  if (remediation && attempt) await machines.carryOut(attempt.remedy, node);
}
