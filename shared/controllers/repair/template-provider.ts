import type { Cluster } from '../../cluster/cluster.ts';
import { ignoring } from '../../cluster/errors.ts';
import { isMadeSince, isOwnRemediation, remediationFrom } from '../../engine/actions/remediation.ts';
import { sameData } from '../../model/collections.ts';
import { keyOf, type ObjectRef, type RawObject } from '../../model/kinds.ts';
import { MachineRefusal } from '../../model/ports.ts';
import { type Attempt, remediationKind } from '../../model/repair.ts';
import { nodeRows } from '../../projection/operations.ts';
import type { ClusterPorts } from '../ports.ts';
import type { Provider } from './call.ts';
import { refusedByCluster } from './cluster-refusal.ts';

const refused = refusedByCluster('drover manifests --policy FILE');
const nameOf = (ref: ObjectRef) => `${ref.kind} ${keyOf(ref)}`;

/** Deletes the object if it is Drover's, and says what is left. A finalizer can keep it for long. */
async function deleteIfOwn(cluster: Cluster, ref: ObjectRef, attempt?: Attempt) {
  const object = await cluster.getObject(ref);
  if (!object) return 'nothing';
  if (!isOwnRemediation(object)) return 'foreign';
  if (attempt && isMadeSince(object, attempt)) return 'current';
  const { uid = '', deletionTimestamp } = object.metadata;
  if (deletionTimestamp) return 'terminating';
  await cluster.deleteObject({ ...ref, uid }).catch(ignoring(404, 409));
  return (await cluster.getObject(ref)) ? 'terminating' : 'nothing';
}

/** @throws MachineRefusal if there is none, or Drover may not read it. */
export async function readTemplate(cluster: Cluster, source: ObjectRef): Promise<RawObject> {
  const template = await cluster.getObject(source).catch(refused);
  if (!template) throw new MachineRefusal(`there is no ${nameOf(source)} in ${source.apiVersion}`);
  return template;
}

export const templateProvider =
  (cluster: Cluster, source: ObjectRef): Provider =>
  async ({ node }, { attempt }) => {
    const template = await readTemplate(cluster, source);
    const remediation = { ...source, kind: remediationKind(source), name: node.name };
    const object = remediationFrom(template, remediation, node, attempt);
    if (!object) throw new MachineRefusal(`${nameOf(source)} has no spec.template`);
    // An operator does not act twice on one object, so one that an earlier Node of this name left must go first.
    const left = await deleteIfOwn(cluster, remediation, attempt).catch(refused);
    if (left === 'foreign') throw new MachineRefusal(`${nameOf(remediation)} exists, and Drover did not create it`);
    if (left === 'terminating') throw new MachineRefusal(`an earlier ${nameOf(remediation)} is being deleted`, true);
    return {
      how: `creating ${nameOf(remediation)}`,
      remediation,
      make: () => cluster.createObject(object).then(() => {}, refused),
    };
  };

/** Deletes an object that Drover made for a node, and forgets it once it has gone. Returns whether it has. */
export async function deleteOwnObject({ cluster, table }: ClusterPorts, node: string, ref: ObjectRef) {
  if ((await deleteIfOwn(cluster, ref)) === 'terminating') return false;
  await nodeRows.update(table, node, (row) => {
    const { operation } = row ?? {};
    if (!row || !operation) return row;
    if (sameData(operation.testPod, ref)) return { ...row, operation: { ...operation, testPod: undefined } };
    const machine = { ...operation.machine, remediation: undefined };
    return sameData(operation.machine.remediation, ref) ? { ...row, operation: { ...operation, machine } } : row;
  });
  return true;
}
