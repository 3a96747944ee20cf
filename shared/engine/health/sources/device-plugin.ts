import { unique } from '../../../model/collections.ts';
import type { Inventory, Signal } from '../../../model/fault.ts';
import type { ResourceList } from '../../../model/objects/pod-spec.ts';
import { acceleratorsIn, isAcceleratorDriver, isAcceleratorResource, rdmaDevicesIn } from '../../kube/accelerators.ts';
import { isFinished } from '../../kube/pods.ts';
import { isRepartitioning, pluginDoubtedUntil, unitsPerGpu } from '../inventory.ts';
import type { Readings } from '../reader.ts';
import { policyRemedy } from '../rules.ts';
import { takesGpuAway } from '../xids.ts';

export const SHORTFALL = 'DevicesMissing';

/** How long the labels may take to explain a capacity that has fallen. */
const LABEL_LAG_SECONDS = 300;

/** A signal, and how many physical GPUs it is about. */
interface Loss {
  signal: Signal;
  gpus: number;
}

const heldBy = (pods: Readings['pods'], resource: string) =>
  pods
    .filter((pod) => pod.nodeName && !isFinished(pod) && !pod.terminating && pod.extendedResources.includes(resource))
    .reduce((sum, pod) => sum + (pod.extendedCounts?.[resource] ?? 1), 0);

/** Each resource of which the node offers less than it should. */
function shortResources(
  { node, pods, fromDump, now }: Readings,
  inventory: Inventory,
  devicesIn: (resources: ResourceList) => Record<string, number>,
) {
  const allocatable = devicesIn(node.allocatable);
  const pluginRuns = now >= (pluginDoubtedUntil(inventory) ?? Infinity) || (fromDump && !node.notReady);
  return Object.entries(devicesIn(node.capacity)).flatMap(([resource, capacity]) => {
    const offered = allocatable[resource];
    const expected = inventory.resources[resource] ?? 0;
    if (offered === undefined || offered >= expected || capacity === 0 || (offered === 0 && !pluginRuns)) return [];
    return {
      words: `${offered} of ${expected} ${resource} allocatable`,
      gpus: Math.ceil((expected - offered) / unitsPerGpu(inventory, resource)),
      withdrawn: offered < capacity,
      inUse: heldBy(pods, resource) > offered,
    };
  });
}

/** A DRA driver may publish any number of partitions, but never fewer devices than there are GPUs. */
function shortDevices({ devices = [], inventory: { gpus = 0, accepted, resources } }: Readings) {
  if (accepted || devices.length === 0 || devices.length >= gpus || Object.keys(resources).length > 0) return [];
  const words = `${devices.length} of ${gpus} devices published`;
  return [{ words, gpus: gpus - devices.length, withdrawn: false, inUse: false }];
}

function shortfall(readings: Readings): Loss[] {
  const { node, inventory, accelerators } = readings;
  const gpus = shortResources(readings, inventory, (resources) => acceleratorsIn(resources, accelerators));
  const short = [
    ...(isRepartitioning(node) ? [] : [...gpus, ...shortDevices(readings)]),
    // No XID explains a lost RDMA device.
    ...shortResources(readings, inventory.rdma ?? { resources: {} }, rdmaDevicesIn).map((each) => ({
      ...each,
      gpus: Infinity,
    })),
  ];
  if (short.length === 0) return [];
  const { codes, afterSeconds } = readings.policy;
  const signal: Signal = {
    source: 'device-plugin',
    code: SHORTFALL,
    remedy: 'reboot',
    detail: short
      .map(({ words }) => words)
      .sort()
      .join(', '),
    canWait: !short.some(({ inUse }) => inUse) || undefined,
    afterSeconds: short.some(({ withdrawn }) => withdrawn)
      ? undefined
      : Math.max(LABEL_LAG_SECONDS, codes[SHORTFALL]?.afterSeconds ?? afterSeconds),
  };
  return [{ signal, gpus: short.reduce((sum, { gpus }) => sum + gpus, 0) }];
}

/** The kubelet stops updating a pod's report when the pod ends. */
function unhealthyInUse({ pods, accelerators }: Readings): Loss[] {
  const ids = pods
    .flatMap((pod) => (isFinished(pod) ? [] : (pod.unhealthy ?? [])))
    .filter(({ resource, id }) =>
      resource.startsWith('claim:')
        ? isAcceleratorDriver(id.slice(0, id.indexOf('/')), accelerators)
        : isAcceleratorResource(resource, accelerators),
    )
    // The replicas of a shared GPU are `UUID::n`.
    .map(({ id }) => id.replace(/::\d+$/, ''));
  const sick = unique(ids).sort();
  const signal: Signal = {
    source: 'device-plugin',
    code: 'DeviceUnhealthy',
    remedy: 'reboot',
    detail: sick.join(', '),
  };
  return sick.length > 0 ? [{ signal, gpus: sick.length }] : [];
}

/** An XID explains one GPU at most, however many sources report it. XID 154 only accompanies another. */
const gpusExplainedBy = (signals: Signal[]) =>
  unique(signals.map(({ xid }) => xid).filter((xid) => takesGpuAway(xid) && xid !== 154)).length;

/** The GPUs that are lost, as far as the XIDs among the `others` do not already call for what is needed. */
export function devicePlugin(readings: Readings, others: Signal[]): Signal[] {
  const deciding = others.filter((signal) => signal.remedy !== 'none' || policyRemedy(signal, readings.policy));
  // A monitor that has restarted no longer shows the XID that cost the GPU.
  const remembered = readings.faults.filter(({ confirmedAt, canWait }) => confirmedAt !== undefined && canWait);
  return [...shortfall(readings), ...unhealthyInUse(readings)].flatMap(({ signal, gpus }) => {
    if (gpus <= gpusExplainedBy(deciding)) return [];
    return gpus <= gpusExplainedBy([...others, ...remembered]) ? { ...signal, canWait: true } : signal;
  });
}
