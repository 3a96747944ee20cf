import { entryOf } from '../../../model/collections.ts';
import type { Remedy } from '../../../model/fault.ts';
import { hasSentinelReason } from '../../../model/objects/node-checks.ts';
import type { RepairPolicy } from '../../../model/repair-policy.ts';
import { describesSetup } from '../dcgm.ts';
import type { Finding, Monitor } from '../reader.ts';
import { xidsIn } from '../xids.ts';

/** A message repeats `ErrorCode:… Recommended Action=…;`, and the text between may have semicolons too. */
const BETWEEN_EVENTS = /;\s*(?=ErrorCode:)|(?<=Recommended Action=\w+);/;

/** What an event's recommended action comes to, if it has one. */
function verdictOf(event: string): Remedy | undefined {
  const action = /Recommended Action=(\w+)/.exec(event)?.[1];
  if (!action) return undefined;
  if (action === 'NONE') return 'none';
  return action === 'REPLACE_VM' ? 'replace' : 'reboot';
}

function findingsIn(event: string, type: string, policy: RepairPolicy): Finding[] {
  const verdict = verdictOf(event);
  // The codes of its other checks are DCGM's or a switch's, and no XIDs.
  const xids = /^(SysLogs(XID|GPU)|GpuXid)/.test(type) ? xidsIn(event, /ErrorCode:(\d{1,3})(?!\d)/g) : [];
  if (xids.length > 0)
    return xids.map((xid) =>
      verdict && (xid.remedy === 'none' || verdict === 'replace') ? { ...xid, remedy: verdict } : xid,
    );
  const errors = Array.from(event.matchAll(/ErrorCode:(\w+)/g), ([, error = '']) => error);
  if (errors.length === 0) return verdict ? [{ code: type, remedy: verdict }] : [];
  return errors.map((error) => ({
    // An error that the policy names is a fault of its own.
    code: entryOf(policy.codes, error) ? error : type,
    remedy: describesSetup(error) ? 'none' : (verdict ?? 'reboot'),
  }));
}

export const nvsentinel: Monitor = {
  source: 'nvsentinel',
  types: /^(Gpu\w+Watch|GpuDcgm\w+|SysLogs\w+)$/,
  owns: hasSentinelReason,
  failing: 'True',
  read(type, { message = '' }, { policy }) {
    if (type === 'GpuDcgmConnectivityFailure') return [{ code: type, remedy: 'none' }];
    return message.split(BETWEEN_EVENTS).flatMap((event) => findingsIn(event, type, policy));
  },
};
