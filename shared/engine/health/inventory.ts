// How many accelerators a node should have, going by its labels and by what it has had.
import { sameData, sum } from '../../model/collections.ts';
import type { Inventory } from '../../model/fault.ts';
import type { Node } from '../../model/objects/node.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import { type Instant, minutes } from '../../model/time.ts';
import type { NodeState } from '../fleet-view.ts';
import { acceleratorsIn, nonZero, rdmaDevicesIn } from '../kube/accelerators.ts';

/** The labels that say how GPUs are partitioned or shared. */
const LAYOUT_LABELS = [
  /^nvidia\.com\/(mig\.config|mig\.strategy|gpu\.sharing-strategy|device-plugin\.config|.+\.replicas)$/,
  /^(\w+\.)?amd\.com\/(gpu-config-profile|.*partition)$/,
  /^cloud\.google\.com\/gke-(gpu-partition-size|gpu-sharing-strategy|max-shared-clients-per-gpu)$/,
];

/** The instance type's physical GPUs. */
const INSTANCE_COUNT_LABELS = ['karpenter.k8s.aws/instance-gpu-count', 'eks.amazonaws.com/instance-gpu-count'];

/** The kubelet zeroes a resource's capacity five minutes after its plugin stops. The rest is for its report to arrive. */
const PLUGIN_GRACE = minutes(6);

/** The labels and the counts change minutes apart, in either order. */
const SETTLING = minutes(15);

/** No machine has more whole GPUs than this, so a higher count that falls by an exact factor was one of replicas. */
const MOST_GPUS = 16;

/** No machine has more RDMA devices than this, so a higher count is one of shares, which the plugin's settings give. */
const MOST_RDMA_DEVICES = 32;

/** They show accelerators that no plugin offers yet, or any more. */
const HARDWARE_LABELS = [
  'nvidia.com/gpu.present',
  'nvidia.com/gpu.count',
  ...INSTANCE_COUNT_LABELS,
  'k8s.amazonaws.com/accelerator',
  'cloud.google.com/gke-accelerator',
  'kubernetes.azure.com/accelerator',
];

export const hasAccelerators = (
  { node, devices = [] }: Pick<NodeState, 'node' | 'devices'>,
  names: AcceleratorNames,
): boolean =>
  devices.length > 0 ||
  Object.keys(acceleratorsIn(node.capacity, names)).length > 0 ||
  HARDWARE_LABELS.some((key) => !['', '0', 'false'].includes(node.labels[key] ?? ''));

export const isRepartitioning = ({ labels }: Node): boolean =>
  ['pending', 'rebooting'].includes(labels['nvidia.com/mig.config.state'] ?? '');

const countIn = (label = '') => (/^[1-9]\d{0,3}$/.test(label) ? Number(label) : undefined);

const replicasIn = (layout: Inventory['layout']) =>
  countIn(layout?.['nvidia.com/gpu.replicas'] ?? layout?.['cloud.google.com/gke-max-shared-clients-per-gpu']) ?? 1;

const isMigResource = (resource: string) => resource.startsWith('nvidia.com/mig-');

/** Feature discovery's count falls with a lost GPU, so its highest is kept. With MIG it is no count of GPUs. */
function declaredGpus({ labels }: Node, capacity: [string, number][], known: number | undefined): number | undefined {
  const ofInstance = INSTANCE_COUNT_LABELS.map((key) => countIn(labels[key])).find(Boolean);
  const hasMig = capacity.some(([name]) => isMigResource(name)) || labels['nvidia.com/gpu.product']?.includes('MIG');
  const discovered = hasMig ? 0 : Math.max(known ?? 0, countIn(labels['nvidia.com/gpu.count']) ?? 0);
  return ofInstance ?? (discovered || undefined);
}

/** Whether a fall from `before` to `count` is every GPU being split in fewer parts, and no GPU being lost. */
function isResplit(before: number, count: number, { gpus, layout }: Pick<Inventory, 'gpus' | 'layout'>): boolean {
  if (count >= before) return false;
  if (!gpus) return before > MOST_GPUS && before % count === 0;
  const replicas = replicasIn(layout);
  const oneGpuLess = before === gpus * replicas && count === before - replicas;
  return count % gpus === 0 && !oneGpuLess;
}

/** What the declared GPUs should come to, on a node that offers `count` of them under one resource. */
function declaredCount(count: number, declared: Pick<Inventory, 'gpus' | 'layout'>): number {
  const replicas = replicasIn(declared.layout);
  const whole = (declared.gpus ?? 0) * replicas;
  // A count that is no multiple of the replicas is of a node that shares only some of its GPUs.
  return count % replicas === 0 && !isResplit(whole, count, declared) ? whole : (declared.gpus ?? 0);
}

/** How many of a resource go with one physical GPU. */
export function unitsPerGpu({ resources, gpus, layout }: Inventory, resource: string): number {
  return gpus ? Math.max(1, Math.ceil((resources[resource] ?? 0) / gpus)) : replicasIn(layout);
}

/** Until this time, a resource with nothing allocatable may only have a plugin that is down. */
export const pluginDoubtedUntil = ({ noneAllocatableSince }: Partial<Inventory> = {}): Instant | undefined =>
  noneAllocatableSince === undefined ? undefined : noneAllocatableSince + PLUGIN_GRACE;

/** What is left once a person has accepted the counts that the node shows. */
export const acceptedInventory = ({ noneAllocatableSince, rdma }: Partial<Inventory> = {}): Inventory => ({
  resources: {},
  accepted: true,
  noneAllocatableSince,
  rdma: rdma && { ...rdma, resources: {} },
});

function countRdmaDevices(known: Inventory['rdma'], node: Node, restarting: boolean, now: Instant): Inventory['rdma'] {
  const capacity = nonZero(rdmaDevicesIn(node.capacity));
  const resources = { ...known?.resources };
  for (const [name, count] of capacity) {
    const had = resources[name] ?? 0;
    resources[name] = had > MOST_RDMA_DEVICES ? count : Math.max(count, had);
  }
  if (Object.keys(resources).length === 0) return undefined;
  const allocatable = rdmaDevicesIn(node.allocatable);
  const noneAllocatable = !restarting && !node.notReady && capacity.some(([name]) => allocatable[name] === 0);
  return { resources, noneAllocatableSince: noneAllocatable ? (known?.noneAllocatableSince ?? now) : undefined };
}

interface Circumstances {
  names: AcceleratorNames;
  /** The node is under suspicion: nothing that it shows lowers what is expected of it. */
  frozen: boolean;
  /** The machine has just rebooted, or its driver is restarting. */
  restarting: boolean;
}

export function takeInventory(
  known: Inventory | undefined,
  { node, devices = [] }: NodeState,
  { names, frozen, restarting }: Circumstances,
  now: Instant,
): { inventory: Inventory; changedLayout: boolean } {
  const capacity = nonZero(acceleratorsIn(node.capacity, names));
  const had = known?.resources ?? {};
  // A label that has gone may only be waiting for its labeller to restart.
  const labels = Object.entries(node.labels).filter(
    ([key, value]) => value && LAYOUT_LABELS.some((is) => is.test(key)),
  );
  const seen = { ...known?.layout, ...Object.fromEntries(labels) };
  const layout = frozen && known ? known.layout : Object.keys(seen).length > 0 ? seen : undefined;
  const gpus = declaredGpus(node, capacity, known?.gpus);
  const reshaped = ([name, count]: [string, number]) => {
    const before = had[name];
    return before === undefined || isResplit(before, count, { gpus, layout });
  };
  const changedLayout =
    !frozen && Object.keys(had).length > 0 && (!sameData(seen, known?.layout ?? {}) || capacity.some(reshaped));
  const waiting = known?.settlesAt !== undefined && (now < known.settlesAt || isRepartitioning(node));
  const settlesAt = changedLayout ? now + SETTLING : waiting ? known.settlesAt : undefined;
  const follows = settlesAt !== undefined && !frozen && capacity.length > 0;

  const resources = follows ? {} : { ...had };
  for (const [name, count] of capacity) {
    const offersAllGpus = capacity.length === 1 && !isMigResource(name) && !known?.accepted;
    const declared = offersAllGpus ? declaredCount(count, { gpus, layout }) : 0;
    resources[name] = Math.max(count, declared, resources[name] ?? 0);
  }
  const published = frozen || devices.length === 0 ? Math.max(known?.published ?? 0, devices.length) : devices.length;
  // The status of a node that is not Ready is stale.
  const allocatable = acceleratorsIn(node.allocatable, names);
  const noneAllocatable = !restarting && !node.notReady && capacity.some(([name]) => allocatable[name] === 0);
  const inventory = {
    resources,
    published: published || undefined,
    layout,
    settlesAt,
    gpus,
    accepted: known?.accepted,
    noneAllocatableSince: noneAllocatable ? (known?.noneAllocatableSince ?? now) : undefined,
    rdma: countRdmaDevices(known?.rdma, node, restarting, now),
  };
  return { inventory, changedLayout };
}

/** How the node falls short of its inventory, if it does. */
export function whyShort(inventory: Inventory, { node, devices = [] }: NodeState, names: AcceleratorNames) {
  const offered = { ...acceleratorsIn(node.allocatable, names), ...rdmaDevicesIn(node.allocatable) };
  const { published = 0, rdma } = inventory;
  const resources = { ...inventory.resources, ...rdma?.resources };
  const [name, had] = Object.entries(resources).find(([each, count]) => (offered[each] ?? 0) < count) ?? [];
  if (name) return `${offered[name] ?? 0} of ${had} ${name} are allocatable`;
  return devices.length < published ? `${devices.length} of ${published} devices are published` : undefined;
}

/** A node may offer the same GPUs both ways. */
export const inventorySize = ({ resources, published = 0 }: Inventory): number =>
  Math.max(published, sum(Object.values(resources)));
