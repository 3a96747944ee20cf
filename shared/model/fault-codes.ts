// The codes of faults that are known before any monitor reports one, for checking a policy.

import { distance } from 'fastest-levenshtein';

const FIXED_CODES = [
  'DevicesMissing',
  'DeviceUnhealthy',
  'GPULost',
  'NotReady',
  'Requested',
  'TestFailed',
  'Unschedulable',
  'UnschedulablePendingReboot',
  'UnschedulablePendingReplacement',
  'instance-reboot',
  'instance-retirement',
  'instance-stop',
  'system-maintenance',
  'system-reboot',
  'NvidiaDeviceCountMismatch',
  'NvidiaDoubleBitError',
  'NvidiaFabricError',
  'NvidiaNVLinkError',
  'FabricManagerNotRunning',
  'DCGMDiagnosticFailure',
  'DCGMError',
];

const CODE_FAMILIES =
  /^(NvidiaXID\d+Error|DCGMHealthCode\d+|DCGM_FR_\w+|XID-?\d+|UnschedulablePending\w+|(instance|system)-[a-z-]+)$/;

/** Whether this is the code of a fault that no monitor uses as the type of a condition. */
export const isOnlyACode = (text: string): boolean => FIXED_CODES.includes(text) || CODE_FAMILIES.test(text);

/** The code that `code` is a typo of, if it is one. Monitors may have any code, so an unknown one is no mistake by itself. */
export function intendedCode(code: string, ofThePolicy: string[]): string | undefined {
  const known = [...FIXED_CODES, ...ofThePolicy];
  // Codes that differ only in a number, as XIDs do, are different codes.
  const letters = (text: string) => text.replace(/\d/g, '');
  const isNear = (other: string) =>
    letters(other) !== letters(code) && distance(code.toLowerCase(), other.toLowerCase()) <= (other.length < 8 ? 1 : 2);
  return known.includes(code) ? undefined : known.find(isNear);
}
