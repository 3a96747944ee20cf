// The scheduler's and the claim controller's part in Dynamic Resource Allocation.

import { currentSlices, devicesIn, indexTaints } from '../../../../shared/engine/kube/device-taints.ts';
import { tolerates } from '../../../../shared/engine/kube/tolerations.ts';
import { deviceKey } from '../../../../shared/model/eviction.ts';
import { fieldsAt, type Json } from '../../../../shared/model/json.ts';
import { type Key, keyOf, type RawObject, refOf } from '../../../../shared/model/kinds.ts';
import type { AllocatedDevice, ResourceClaim } from '../../../../shared/model/objects/claim.ts';
import type { DeviceId } from '../../../../shared/model/objects/devices.ts';
import { trim } from '../../../../shared/model/objects/parse.ts';
import type { Pod } from '../../../../shared/model/objects/pod.ts';
import { claimKeysOf } from '../../../../shared/model/pod-links.ts';
import type { MemoryCluster } from '../../cluster/memory-cluster.ts';
import { withStatus } from '../objects.ts';

/** A device that a claim had, and how its allocation was written. */
interface Need {
  device: AllocatedDevice;
  result: Json;
  /** It was of one node. Any other kind is simply given again. */
  local: boolean;
}

/** `gpu-3` is like `gpu-0`, and unlike `gpu-0-mig-1g`. */
const shapeOf = ({ driver, device }: DeviceId) => `${driver} ${device.replace(/\d+/g, '')}`;

/** Selectors are not evaluated: a claim gets as many devices as it had before, of the same driver and named alike. */
export class Devices {
  readonly claims = new Map<Key, ResourceClaim>();
  readonly #needs = new Map<Key, Need[]>();
  readonly #nodeOf = new Map<Key, string>();
  readonly #holders = new Map<Key, Key>();

  /** `onFreed` hears of a node that may have gained devices, and with no name of all. */
  constructor(
    private readonly cluster: MemoryCluster,
    private readonly onFreed: (node?: string) => void,
  ) {
    cluster.follow('ResourceSlice', (raw) => {
      const slice = trim('ResourceSlice', raw);
      if (!slice.nodeName) return;
      for (const device of devicesIn([slice])) this.#nodeOf.set(deviceKey(device), slice.nodeName);
      onFreed(slice.nodeName);
    });
    cluster.follow('DeviceTaintRule', () => onFreed());
    cluster.follow('ResourceClaim', (raw, exists) => this.#track(raw, exists));
  }

  /** The results that each of the pod's unallocated claims would get on a node; undefined if it cannot run there. */
  allocate(pod: Pod, node: string): Map<Key, Json[]> | undefined {
    const allocation = new Map<Key, Json[]>();
    const published = this.cluster.onNode('ResourceSlice', node).map((raw) => trim('ResourceSlice', raw));
    const slices = [...currentSlices(published).values()].flat();
    const rules = () => this.cluster.select('DeviceTaintRule').map((raw) => trim('DeviceTaintRule', raw));
    const all = devicesIn(slices);
    const taken = new Set<DeviceId>();
    let taintsOf: ReturnType<typeof indexTaints> | undefined;
    const isUsable = (device: DeviceId, { tolerations }: AllocatedDevice) => {
      taintsOf ??= indexTaints(slices, rules());
      return taintsOf(device).every(
        (taint) => taint.effect === 'None' || tolerations.some((each) => tolerates(each, taint)),
      );
    };
    for (const key of claimKeysOf(pod)) {
      const held = this.claims.get(key)?.devices ?? [];
      const needs = this.#needs.get(key);
      const suits = (device: AllocatedDevice) =>
        (this.#nodeOf.get(deviceKey(device)) ?? node) === node && isUsable(device, device);
      if (!needs || !held.every(suits)) return undefined;
      if (held.length > 0) continue;
      const results: Json[] = [];
      for (const { device: had, result, local } of needs) {
        const isFree = (each: DeviceId) => !taken.has(each) && (had.adminAccess || !this.#holders.has(deviceKey(each)));
        const found = local
          ? all.find((each) => isFree(each) && shapeOf(each) === shapeOf(had) && isUsable(each, had))
          : had;
        if (!found || !isUsable(found, had)) return undefined;
        taken.add(found);
        results.push({ ...result, pool: found.pool, device: found.device });
      }
      allocation.set(key, results);
    }
    return allocation;
  }

  reserve(pod: Pod, node: string): void {
    const allocation = this.allocate(pod, node);
    for (const key of claimKeysOf(pod)) {
      const raw = this.cluster.peek('ResourceClaim', refOf(key));
      const results = allocation?.get(key);
      if (!raw) continue;
      const reservedFor = [...fieldsAt(raw, 'status.reservedFor'), { resource: 'pods', name: pod.name, uid: pod.uid }];
      this.cluster.apply(withStatus(raw, { ...(results && { allocation: { devices: { results } } }), reservedFor }));
    }
  }

  /** The pod is gone. A claim that was made for it goes too, and any other is free once no pod has it. */
  release(pod: Pod): void {
    for (const { name, generated } of pod.claims) {
      const raw = this.cluster.peek('ResourceClaim', { namespace: pod.namespace, name });
      if (!raw) continue;
      const all = fieldsAt(raw, 'status.reservedFor');
      const reservedFor = all.filter((each) => each.name !== pod.name || (each.uid ?? pod.uid) !== pod.uid);
      if (generated && reservedFor.length === 0) this.cluster.remove('ResourceClaim', raw.metadata);
      else if (reservedFor.length < all.length)
        this.cluster.apply(reservedFor.length > 0 ? withStatus(raw, { reservedFor }) : { ...raw, status: {} });
    }
  }

  /** The claims that were made for a pod, as they are now: they go with it, before some of its successors come. */
  generatedFor = ({ claims, namespace }: Pod): RawObject[] =>
    claims.flatMap(
      ({ name, generated }) => (generated && this.cluster.peek('ResourceClaim', { namespace, name })) || [],
    );

  /** Makes a claim like `model` for another pod, and returns its name. */
  generate(model: RawObject, owner: { name: string; uid: string }, index: number): string {
    const { apiVersion, kind, metadata, spec } = model;
    const { namespace, annotations } = metadata;
    const name = `${owner.uid}-${index}`;
    const needs = this.#needs.get(keyOf(metadata));
    if (needs) this.#needs.set(keyOf({ namespace, name }), needs);
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Pod', ...owner, controller: true }];
    this.cluster.apply({ apiVersion, kind, metadata: { namespace, name, annotations, ownerReferences }, spec });
    return name;
  }

  #track(raw: RawObject, exists: boolean): void {
    const claim = trim('ResourceClaim', raw);
    const key = keyOf(claim);
    for (const device of this.claims.get(key)?.devices.map(deviceKey) ?? []) {
      if (this.#holders.get(device) === key) this.#holders.delete(device);
      this.onFreed(this.#nodeOf.get(device));
    }
    this.claims.delete(key);
    if (!exists) return;
    this.claims.set(key, claim);
    const results = fieldsAt(raw, 'status.allocation.devices.results');
    const needs = claim.devices.map((device, i) => ({
      device,
      result: results[i] ?? {},
      local: this.#nodeOf.has(deviceKey(device)),
    }));
    if (needs.length > 0) this.#needs.set(key, needs);
    for (const device of claim.devices) if (!device.adminAccess) this.#holders.set(deviceKey(device), key);
  }
}
