// Plays the remediation operator that the template provider asks.

import type { Policy } from '../../../shared/model/policy.ts';
import { remediationKind } from '../../../shared/model/repair.ts';
import { nodeRows } from '../../../shared/projection/operations.ts';
import type { Table } from '../../../shared/projection/table.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';
import type { SimulatedMachines } from './machines.ts';

/** The policy's template is taken to exist. */
export function installRemediation(cluster: MemoryCluster, { repair }: Policy): void {
  if (typeof repair?.provider !== 'object' || !('template' in repair.provider)) return;
  const { template } = repair.provider;
  const { apiVersion, name, namespace } = template;
  for (const kind of [template.kind, remediationKind(template)]) {
    const spec = { group: apiVersion.split('/')[0], names: { kind }, scope: namespace ? 'Namespaced' : 'Cluster' };
    cluster.apply({ kind: 'CustomResourceDefinition', metadata: { name: kind }, spec });
  }
  cluster.apply({ apiVersion, kind: template.kind, metadata: { name, namespace }, spec: { template: {} } });
}

/** Does what the node's remediation object asks for, if it has one. */
export async function remediate(table: Table, machines: SimulatedMachines, node: string): Promise<void> {
  const { remediation, attempt } = (await nodeRows.read(table, node)).data?.operation?.machine ?? {};
  if (remediation && attempt) await machines.carryOut(attempt.remedy, node);
}
