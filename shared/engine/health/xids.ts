// What each of NVIDIA's XID errors calls for.
import { unique } from '../../model/collections.ts';
import type { Remedy } from '../../model/fault.ts';
import type { Finding } from './reader.ts';

const range = (first: number, last: number) => Array.from({ length: last - first + 1 }, (_, i) => first + i);

/** Each is fatal or not by its subcode, and the kernel's line says which. */
const NVLINK_5 = range(144, 150);

const RULES: [xids: number[], rule: Omit<Finding, 'code'>][] = [
  // NVIDIA's catalogue says to restart the application.
  [[8, 11, 13, 25, 31, 32, 39, 40, 41, 60, 75, 76, 77, 80, 88, 89, 94, 139], { remedy: 'none' }],
  [[...range(68, 72), ...range(82, 86), ...range(96, 105), ...range(126, 135)], { remedy: 'none' }],
  // The catalogue says to ignore these, and 45 only accompanies another.
  [[37, 38, 43, 44, 45, 66, 67, 92, 93, 106, 107, 121, 137, 141, 152, 153, 157, 160, 161], { remedy: 'none' }],
  [NVLINK_5, { remedy: 'none' }],
  // A row has been marked for remapping, which takes effect at the next reset.
  [[63], { remedy: 'reboot', canWait: true }],
  [[46, 48, 62, 95, 109, 110, 136, 140, 143, 154, 155, 156, 158], { remedy: 'reboot' }],
  [[74, 119, 120], { remedy: 'reboot', rebootOnce: true }],
  [[64, 79], { remedy: 'replace' }],
];

/** XID 154 only names what another XID needs. These are the needs that a reboot is not for. */
const NEEDS_NO_RESET = /\bto 0x[0-9a-f]+ \((None|Drain P2P)\)/i;
const NEEDS_RESET = /\bto 0x[0-9a-f]+ \([^)]*(Reset|Reboot)/i;

const isCalledFatal = (xid: number, text: string) =>
  NVLINK_5.includes(xid) && new RegExp(`\\b${xid}\\b[^;\\n]*(?<!non[- ])\\bfatal\\b`, 'i').test(text);

/** `text` is what came with it, and `otherwise` is for an XID that the table does not have. */
export function xidFinding(
  xid: number,
  { text = '', otherwise = 'reboot' }: { text?: string; otherwise?: Remedy } = {},
): Finding {
  const named = { code: `XID ${xid}`, xid };
  if (xid === 154 && NEEDS_NO_RESET.test(text) && !NEEDS_RESET.test(text)) return { ...named, remedy: 'none' };
  if (isCalledFatal(xid, text)) return { ...named, remedy: 'reboot' };
  return { ...named, ...(RULES.find(([listed]) => listed.includes(xid))?.[1] ?? { remedy: otherwise }) };
}

/** As monitors quote them: `XID-48`, `Xid 48`, `NvidiaXID48Error`, or the kernel's `Xid (PCI:0000:3b:00): 48`. */
const QUOTED = /(?<!S)(?:XID|Xid|xid)(?: ?\(PCI[^)]*\))?(?: errors?)?[-:= ]{0,2}(\d{1,3})(?!\d)/g;

/** One finding for each XID that `pattern` finds in a text. */
export const xidsIn = (text: string, pattern = QUOTED): Finding[] =>
  unique(Array.from(text.matchAll(pattern), ([, xid]) => Number(xid))).map((xid) => xidFinding(xid, { text }));

/** NVIDIA's device plugin takes a GPU away for any XID but these. */
export const takesGpuAway = (xid: number | undefined): boolean =>
  xid !== undefined && ![13, 31, 43, 45, 68, 109].includes(xid);
