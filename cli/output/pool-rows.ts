import { approximate, parseQuantity } from '../../shared/engine/kube/quantity.ts';
import { pluginAccelerators } from '../../shared/engine/pools/devices.ts';
import { type DeviceCount, type PoolCount, poolId } from '../../shared/model/fleet.ts';
import type { Row } from './table.ts';
import { counted } from './terminal.ts';

type CountedPool = PoolCount & { devices: DeviceCount[] };

const UNITS = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];

const isBytes = (resource: string) => /^(memory|ephemeral-storage|hugepages-.*)$/.test(resource);

/** An amount for people. Bytes that take more than four digits are cut to a larger unit, and marked with `~`. */
export function readable(resource: string, amount: string | undefined): string {
  if (amount === undefined) return '-';
  if (!isBytes(resource) || !/\d{5}/.test(amount)) return amount;
  const bytes = approximate(parseQuantity(amount));
  const largest = UNITS.findLastIndex((_, i) => bytes >= 1024 ** i);
  const power = Math.max(0, largest);
  const scaled = bytes / 1024 ** power;
  const shown = Math.floor(scaled * 10) / 10;
  return `${shown === scaled ? '' : '~'}${shown}${UNITS[power]}`;
}

export function describeDevices(pool: CountedPool): string {
  const advertised = Object.entries(pluginAccelerators(pool)).filter(([, count]) => count > 0);
  // A partition, a replica or a Neuron device is no GPU, and goes by its own name.
  const isWholeGpu = ([resource]: [string, number]) => resource.endsWith('/gpu');
  const gpus = advertised.filter(isWholeGpu).reduce((sum, [, count]) => sum + count, 0);
  const others = advertised.filter((each) => !isWholeGpu(each)).map(([resource, count]) => `${count} ${resource}`);
  const claimed = pool.devices.map(
    ({ driver, total, allocated, tainted }) => `${total} ${driver} (${allocated} allocated, ${tainted} tainted)`,
  );
  return [...(gpus ? [counted(gpus, 'GPU')] : []), ...others, ...claimed].join(', ') || '-';
}

export const poolRow = (pool: CountedPool): Row => ({
  Pool: poolId(pool),
  Nodes: String(pool.nodes),
  Launching: String(pool.launching),
  Drifted: { text: String(pool.drifted), style: pool.drifted > 0 ? 'yellow' : undefined },
  CPU: readable('cpu', pool.resources.cpu),
  Memory: readable('memory', pool.resources.memory),
  Devices: describeDevices(pool),
});
