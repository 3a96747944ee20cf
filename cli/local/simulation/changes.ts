import { hasStatus } from '../../../shared/cluster/errors.ts';
import { applyPolicy } from '../../../shared/controllers/controls.ts';
import type { Ports } from '../../../shared/controllers/ports.ts';
import { currentSlices } from '../../../shared/engine/kube/device-taints.ts';
import { spellTaint } from '../../../shared/model/eviction.ts';
import { fieldsAt, isRecord, type Json } from '../../../shared/model/json.ts';
import { type ApiKind, keyOf, type RawObject, type Ref } from '../../../shared/model/kinds.ts';
import { trim } from '../../../shared/model/objects/parse.ts';
import type { ScenarioChange } from '../../input/scenario.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';
import type { SimulatedMachines } from './machines.ts';
import { spellCode } from './node-status.ts';

type DeviceRef = NonNullable<ScenarioChange['untaint']>;

const nameOf = (kind: string | undefined, ref: Ref) => `${kind?.toLowerCase()}/${keyOf(ref)}`;

/** Republishes the slice that lists a device with other taints on it, as its driver would. */
function retaint(cluster: MemoryCluster, change: ScenarioChange, ref: DeviceRef, edit: (taints: Json[]) => Json[]) {
  const slices = cluster.all('ResourceSlice').map((raw) => trim('ResourceSlice', raw));
  const [found, other] = [...currentSlices(slices).values()]
    .flat()
    .filter(({ driver, pool }) => pool === ref.pool && driver === (ref.driver ?? driver))
    .filter(({ devices }) => devices.some(({ name }) => name === ref.device));
  const raw = found && cluster.find('ResourceSlice', found);
  if (!raw) throw change.error(`no ResourceSlice lists the device ${ref.device} in the pool ${ref.pool}`);
  if (other) throw change.error(`more than one driver has the device ${ref.pool}/${ref.device}; add "driver"`);
  for (const device of fieldsAt(raw, 'spec.devices').filter(({ name }) => String(name) === ref.device)) {
    const holder = isRecord(device.basic) ? device.basic : device;
    holder.taints = edit(fieldsAt(holder, 'taints'));
  }
  cluster.apply(raw);
}

function requireObject(cluster: MemoryCluster, change: ScenarioChange, target: Ref & { kind: ApiKind }): void {
  if (!cluster.find(target.kind, target))
    throw change.error(`there is no ${target.kind} ${keyOf(target)} at that time`);
}

async function merge(cluster: MemoryCluster, change: ScenarioChange, patch: NonNullable<ScenarioChange['patch']>) {
  requireObject(cluster, change, patch);
  const { status, ...rest } = patch.merge;
  try {
    await cluster.patch(patch.kind, patch, rest, { type: 'merge' });
    if (status) await cluster.patch(patch.kind, patch, { status }, { type: 'merge', subresource: 'status' });
  } catch (error) {
    throw hasStatus(error, 400, 404, 409, 422) ? change.error(error.message) : error;
  }
}

/** A DaemonSet that was saved from another cluster has another UID, and would disown the pods that run. */
function asUpdate(cluster: MemoryCluster, object: RawObject): RawObject {
  const old = object.kind === 'DaemonSet' && cluster.peek('DaemonSet', object.metadata);
  return old ? { ...object, metadata: { ...object.metadata, uid: old.metadata.uid } } : object;
}

/** With its pods and revisions, as the garbage collector would. */
async function removeDaemonSet(cluster: MemoryCluster, ref: Ref): Promise<void> {
  const isOwned = ({ metadata }: RawObject) =>
    metadata.namespace === ref.namespace &&
    fieldsAt(metadata, 'ownerReferences').some(({ kind, name }) => kind === 'DaemonSet' && name === ref.name);
  cluster.remove('DaemonSet', ref);
  for (const { metadata } of cluster.select('ControllerRevision', isOwned))
    cluster.remove('ControllerRevision', metadata);
  for (const pod of cluster.select('Pod', isOwned)) await cluster.deletePod(trim('Pod', pod));
}

/** What a change does, for the timeline. */
export function describeChange(
  { taint, untaint, apply, patch, delete: removal, fault, alert }: ScenarioChange,
  machines: SimulatedMachines,
) {
  if (alert) return { object: `alert/${alert.name}`, message: `fires for ${Object.values(alert.labels).join(', ')}` };
  if (fault)
    return {
      object: `node/${machines.nameOf(fault.node) ?? fault.node}`,
      message: `fails with ${spellCode(fault.code)}`,
    };
  const device = taint ?? untaint;
  if (device) {
    const message = taint ? `tainted ${spellTaint(taint)}` : 'taint lifted';
    return { object: `device/${device.pool}/${device.device}`, message };
  }
  const target = patch ?? removal;
  if (target) return { object: nameOf(target.kind, target), message: patch ? 'patched' : 'deleted' };
  const [first, ...others] = apply ?? [];
  if (!first) return { object: 'policy', message: 'changed' };
  const message = others.length > 0 ? `applied, with ${others.length} more` : 'applied';
  return { object: nameOf(first.kind, first.metadata), message };
}

export async function playChange(
  cluster: MemoryCluster,
  machines: SimulatedMachines,
  ports: Ports,
  change: ScenarioChange,
): Promise<void> {
  const { taint, untaint, apply, patch, delete: removal, policy, fault } = change;
  if (fault) {
    if (!machines.nameOf(fault.node)) throw change.error(`there is no Node ${fault.node} at that time`);
    const end = fault.for === undefined ? undefined : ports.clock.now() + fault.for;
    void machines.fail(fault.node, { code: spellCode(fault.code), outlastsReboots: fault.curedBy === 'replace', end });
  }
  if (taint) {
    const { key, value, effect } = taint;
    retaint(cluster, change, taint, (taints) => [
      ...taints.filter((old) => old.key !== key || old.effect !== effect),
      { key, value, effect },
    ]);
  }
  if (untaint) {
    retaint(cluster, change, untaint, (taints) => {
      const left = taints.filter(({ key }) => key !== (untaint.key ?? key));
      if (left.length === taints.length)
        throw change.error(`${untaint.pool}/${untaint.device} has no such taint to lift`);
      return left;
    });
  }
  for (const object of apply ?? []) cluster.apply(asUpdate(cluster, object));
  if (patch) await merge(cluster, change, patch);
  if (removal) {
    requireObject(cluster, change, removal);
    if (removal.kind === 'DaemonSet') await removeDaemonSet(cluster, removal);
    else cluster.remove(removal.kind, removal);
  }
  if (policy) await applyPolicy(ports, policy, 'the scenario');
}
