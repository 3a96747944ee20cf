import { sum, unique } from '../../../model/collections.ts';
import type { Inventory, Signal } from '../../../model/fault.ts';
import type { ResourceList } from '../../../model/objects/pod-spec.ts';
import { acceleratorsIn, isAcceleratorDriver, isAcceleratorResource, rdmaDevicesIn } from '../../kube/accelerators.ts';
import { isFinished, isLeaving } from '../../kube/pods.ts';
import { isRepartitioning, pluginDoubtedUntil, unitsPerGpu } from '../inventory.ts';
import { policyRemedy, type Readings } from '../reader.ts';
import { takesGpuAway } from '../xids.ts';

export const SHORTFALL = 'DevicesMissing';

/** How long the labels may take to explain a capacity that has fallen. */
const LABEL_LAG_SECONDS = 300;

/** What a signal says, and how many physical GPUs it is about. */
type Loss = Omit<Signal, 'source' | 'remedy'> & { gpus: number };

const heldBy = (pods: Readings['pods'], resource: string) =>
  pods
    .filter((pod) => pod.nodeName && !isLeaving(pod) && pod.extendedResources.includes(resource))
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

function shortfall(readings: Readings): Loss | undefined {
  const { node, inventory, accelerators } = readings;
  const gpus = shortResources(readings, inventory, (resources) => acceleratorsIn(resources, accelerators));
  const rdma = shortResources(readings, inventory.rdma ?? { resources: {} }, rdmaDevicesIn);
  const short = [...(isRepartitioning(node) ? [] : [...gpus, ...shortDevices(readings)]), ...rdma];
  if (short.length === 0) return undefined;
  const { codes, afterSeconds } = readings.policy;
  const labelsMayLag = !short.some(({ withdrawn }) => withdrawn);
  const lacks = short.map(({ words }) => words).sort();
  return {
    code: SHORTFALL,
    detail: lacks.join(', '),
    canWait: !short.some(({ inUse }) => inUse) || undefined,
    afterSeconds: labelsMayLag
      ? Math.max(LABEL_LAG_SECONDS, codes[SHORTFALL]?.afterSeconds ?? afterSeconds)
      : undefined,
    // No XID explains a lost RDMA device.
    gpus: rdma.length > 0 ? Infinity : sum(short.map((each) => each.gpus)),
  };
}

/** The kubelet stops updating a pod's report when the pod ends. */
function unhealthyInUse({ pods, accelerators }: Readings): Loss | undefined {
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
  return sick.length > 0 ? { code: 'DeviceUnhealthy', detail: sick.join(', '), gpus: sick.length } : undefined;
}

/** An XID explains one GPU at most, however many sources report it. XID 154 only accompanies another. */
const gpusExplainedBy = (signals: Signal[]) =>
  unique(signals.map(({ xid }) => xid).filter((xid) => takesGpuAway(xid) && xid !== 154)).length;

/** The GPUs that are lost, as far as the XIDs among the `others` do not already call for what is needed. */
export function devicePlugin(readings: Readings, others: Signal[]): Signal[] {
  const deciding = others.filter((signal) => signal.remedy !== 'none' || policyRemedy(signal, readings.policy));
  // A monitor that has restarted no longer shows the XID that cost the GPU.
  const remembered = readings.faults.filter(({ confirmedAt, canWait }) => confirmedAt !== undefined && canWait);
  const losses = [shortfall(readings), unhealthyInUse(readings)].filter((loss) => loss !== undefined);
  return losses.flatMap(({ gpus, code, ...said }) => {
    const signal: Signal = { source: 'device-plugin', code, remedy: 'reboot', ...said };
    if (gpus <= gpusExplainedBy(deciding)) return [];
    return gpus <= gpusExplainedBy([...others, ...remembered]) ? { ...signal, canWait: true } : signal;
  });
}
