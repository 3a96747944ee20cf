import { groupBy, unique } from '../../../model/collections.ts';
import { someOf } from '../../../model/text.ts';
import type { StandingTaint } from '../../kube/device-taints.ts';
import type { Finding, Reader } from '../reader.ts';
import { xidFinding } from '../xids.ts';

function findingOf({ key, value = '', effect }: StandingTaint): Finding | undefined {
  if (key === 'gpu.nvidia.com/gpu-lost') return { code: 'GPULost', remedy: 'reboot' };
  if (key !== 'gpu.nvidia.com/xid') return undefined;
  // The driver gives the effect None to an XID that it takes for harmless.
  const otherwise = effect === 'None' ? 'none' : 'reboot';
  if (!/^\d+$/.test(value)) return { code: `XID ${value}`.trim(), remedy: otherwise };
  const finding = xidFinding(Number(value), { otherwise });
  // Any other effect keeps pods off the GPU until the driver restarts, however harmless the XID.
  return finding.remedy === 'none' && effect !== 'None' ? { ...finding, remedy: 'reboot', canWait: true } : finding;
}

/** The taints that NVIDIA's DRA driver publishes, with the XIDs that later ones have overwritten. */
export const dra: Reader = ({ devices = [] }) => {
  const found = devices.flatMap(({ pool, device, taints }) =>
    taints.flatMap((taint) => {
      const finding = findingOf(taint);
      return finding ? { finding, name: `${pool}/${device}`, since: taint.firstSeen ?? taint.timeAdded } : [];
    }),
  );
  return [...groupBy(found, ({ finding }) => `${finding.code} ${finding.remedy}`).values()].flatMap((alike) => {
    const names = unique(alike.map(({ name }) => name)).sort();
    const [first] = alike.sort((a, b) => (a.since ?? Infinity) - (b.since ?? Infinity));
    if (!first) return [];
    const detail = `on ${someOf(names, 8)}`;
    return { source: 'dra', ...first.finding, since: first.since, devices: names.slice(0, 64), detail };
  });
};
