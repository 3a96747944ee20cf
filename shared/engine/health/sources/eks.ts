import { unique } from '../../../model/collections.ts';
import type { Remedy } from '../../../model/fault.ts';
import { describesSetup } from '../dcgm.ts';
import type { Monitor } from '../reader.ts';
import { xidsIn } from '../xids.ts';

/** How the agent words each reason in a message. */
const WORDINGS: [RegExp, reason: string][] = [
  [/NVLink error/i, 'NvidiaNVLinkError'],
  [/double.bit (ECC )?error/i, 'NvidiaDoubleBitError'],
  [/fabric health mask/i, 'NvidiaFabricError'],
  [/Fabric Manager status/i, 'FabricManagerNotRunning'],
  [/GPUs but \d+ nvidia device files|expected \d+ GPUs/i, 'NvidiaDeviceCountMismatch'],
  [/DCGM Diagnostic failed/i, 'DCGMDiagnosticFailure'],
];
const HEALTH_CODE = /health check system with error code (\d+)/g;

const reasonsIn = (message: string): string[] => [
  ...WORDINGS.flatMap(([wording, reason]) => (wording.test(message) ? reason : [])),
  ...Array.from(message.matchAll(HEALTH_CODE), ([, code]) => `DCGMHealthCode${code}`),
];

function remedyFor(reason: string): Remedy {
  // DCGMError says only that the agent cannot reach DCGM.
  if (reason === 'DCGMError' || describesSetup(reason)) return 'none';
  // A fabric error outlasts a reboot.
  return reason === 'NvidiaFabricError' ? 'replace' : 'reboot';
}

/** EKS's node monitoring agent. A condition's reason is its last fault, and its message has them all. */
export const eks: Monitor = {
  source: 'eks',
  types: /^(AcceleratedHardware|Kernel|Networking|Storage|ContainerRuntime)Ready$/,
  failing: 'False',
  // DCGM's health check gives its first result up to 11 minutes after the agent starts.
  firstCheckSeconds: 720,
  read(type, { reason = type, message = '' }, { faults }) {
    // These are no fault of a GPU. The policy can give them a remedy.
    if (type !== 'AcceleratedHardwareReady') return [{ code: type, remedy: 'none' }];
    // The agent clears no single fault, so a reason that was seen earlier stands for as long as the condition does.
    const earlier = faults
      .filter(({ source, condition, xid }) => source === 'eks' && condition === type && xid === undefined)
      .filter(({ remedy, withdrawn, carried, silenced }) => remedy !== 'none' && !withdrawn && !carried && !silenced)
      .map(({ code }) => code);
    const reasons = unique([...earlier, ...reasonsIn(message), reason]).filter((each) => !/^NvidiaXID\d/.test(each));
    return [...xidsIn(`${reason}; ${message}`), ...reasons.map((code) => ({ code, remedy: remedyFor(code) }))];
  },
};
