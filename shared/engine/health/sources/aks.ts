import type { Monitor } from '../reader.ts';
import { xidsIn } from '../xids.ts';

/** AKS's checks in node-problem-detector. */
export const aks: Monitor = {
  source: 'aks',
  types: /^(GPUMissing|XIDErrors|NVLinkStatusInactive|IBLinkFlapping|UnhealthyNvidiaDevicePlugin)$/,
  failing: 'True',
  read(type, { message = '' }) {
    if (type === 'UnhealthyNvidiaDevicePlugin') return [{ code: type, remedy: 'none' }];
    return type === 'XIDErrors' ? xidsIn(message) : [];
  },
};
