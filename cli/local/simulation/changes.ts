import { hasStatus } from '../../../shared/cluster/errors.ts';
import { currentSlices } from '../../../shared/engine/kube/device-taints.ts';
import { spellTaint } from '../../../shared/model/eviction.ts';
import { fieldsAt, isRecord, type Json } from '../../../shared/model/json.ts';
import { keyOf, type RawObject, type Ref } from '../../../shared/model/kinds.ts';
import { trim } from '../../../shared/model/objects/parse.ts';
import type { Instant } from '../../../shared/model/time.ts';
import type { ScenarioChange } from '../../input/scenario.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';
import type { SimulatedMachines } from './machines.ts';
import { spellCode } from './node-status.ts';
import { isOwnedBy } from './objects.ts';

type DeviceRef = NonNullable<ScenarioChange['untaint']>;

const nameOf = (kind: string | undefined, ref: Ref) => `${kind?.toLowerCase()}/${keyOf(ref)}`;

/** Republishes the slice that lists a device with other taints on it, as its driver would. */
function retaint(cluster: MemoryCluster, change: ScenarioChange, ref: DeviceRef, edit: (taints: Json[]) => Json[]) {
  const slices = cluster.select('ResourceSlice').map((raw) => trim('ResourceSlice', raw));
  const [found, other] = [...currentSlices(slices).values()]
    .flat()
    .filter(({ driver, pool }) => pool === ref.pool && driver === (ref.driver ?? driver))
    .filter(({ devices }) => devices.some(({ name }) => name === ref.device));
  const raw = found && structuredClone(cluster.peek('ResourceSlice', found));
  if (!raw) throw change.error(`no ResourceSlice lists the device ${ref.device} in the pool ${ref.pool}`);
  if (other) throw change.error(`more than one driver has the device ${ref.pool}/${ref.device}; add "driver"`);
  for (const device of fieldsAt(raw, 'spec.devices').filter(({ name }) => String(name) === ref.device)) {
    const holder = isRecord(device.basic) ? device.basic : device;
    holder.taints = edit(fieldsAt(holder, 'taints'));
  }
  cluster.apply(raw);
}

async function merge(cluster: MemoryCluster, change: ScenarioChange, patch: NonNullable<ScenarioChange['patch']>) {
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
  const isOwned = (object: RawObject) => isOwnedBy(object, 'DaemonSet', ref);
  cluster.remove('DaemonSet', ref);
  for (const { metadata } of cluster.select('ControllerRevision', isOwned))
    cluster.remove('ControllerRevision', metadata);
  for (const pod of cluster.select('Pod', isOwned)) await cluster.deletePod(trim('Pod', pod));
}

interface Stage {
  cluster: MemoryCluster;
  machines: SimulatedMachines;
  now: Instant;
  /** Puts the change on the timeline, before what it leads to. */
  tell(object: string, message: string): void;
}

/** Makes a change to the cluster or a machine. */
export async function playChange({ cluster, machines, now, tell }: Stage, change: ScenarioChange): Promise<void> {
  const { taint, untaint, apply: [first, ...others] = [], patch, delete: removal, fault } = change;
  if (fault) {
    const node = machines.nameOf(fault.node);
    if (!node) throw change.error(`there is no Node ${fault.node} at that time`);
    const code = spellCode(fault.code);
    tell(`node/${node}`, `fails with ${code}`);
    const end = fault.for === undefined ? undefined : now + fault.for;
    void machines.fail(node, { code, outlastsReboots: fault.curedBy === 'replace', end });
  }
  if (taint) {
    const { key, value, effect } = taint;
    tell(`device/${taint.pool}/${taint.device}`, `tainted ${spellTaint(taint)}`);
    const isOther = (old: Json) => old.key !== key || old.effect !== effect;
    retaint(cluster, change, taint, (taints) => [...taints.filter(isOther), { key, value, effect }]);
  }
  if (untaint) {
    const device = `${untaint.pool}/${untaint.device}`;
    tell(`device/${device}`, 'taint lifted');
    retaint(cluster, change, untaint, (taints) => {
      const left = taints.filter(({ key }) => key !== (untaint.key ?? key));
      if (left.length === taints.length) throw change.error(`${device} has no such taint to lift`);
      return left;
    });
  }
  if (first) {
    tell(nameOf(first.kind, first.metadata), others.length > 0 ? `applied, with ${others.length} more` : 'applied');
    for (const object of [first, ...others]) cluster.apply(asUpdate(cluster, object));
  }
  const target = patch ?? removal;
  if (!target) return;
  if (!cluster.peek(target.kind, target))
    throw change.error(`there is no ${target.kind} ${keyOf(target)} at that time`);
  tell(nameOf(target.kind, target), patch ? 'patched' : 'deleted');
  if (patch) await merge(cluster, change, patch);
  else if (target.kind === 'DaemonSet') await removeDaemonSet(cluster, target);
  else cluster.remove(target.kind, target);
}
