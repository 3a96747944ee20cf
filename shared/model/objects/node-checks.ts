// The conditions that monitors, and not the kubelet, put on a node.
import { unique } from '../collections.ts';
import type { Instant } from '../time.ts';

export interface NodeCheck {
  status: string;
  /** The words are kept only of a hardware check that is failing. Those of others may change with each heartbeat. */
  reason?: string;
  message?: string;
  /** The last transition. The table leaves it out. */
  since?: Instant;
}

interface Condition extends Omit<NodeCheck, 'since'> {
  type: string;
  lastTransitionTime?: Instant;
}

export const KUBELET_CONDITIONS = ['Ready', 'MemoryPressure', 'DiskPressure', 'PIDPressure', 'NetworkUnavailable'];
const HARDWARE =
  /gpu|xid|nvlink|nvidia|accelerat|rdma|^IBLink|^SysLogs|^(Kernel|Networking|Storage|ContainerRuntime)Ready$/i;
const LONGEST = 4000;

/** NVSentinel adds checks with each release, and gives them all such a reason. */
export const hasSentinelReason = (type: string, reason?: string): boolean => reason === `${type}IsNotHealthy`;

/** Monitors pile faults up in one message, so repeats go first, and then the middle. */
function shorten(text: string | undefined): string | undefined {
  if (!text || text.length <= LONGEST) return text || undefined;
  const once = unique(text.split(';').map((part) => part.trim())).join('; ');
  return once.length <= LONGEST ? once : `${once.slice(0, LONGEST / 2)} … ${once.slice(-LONGEST / 2)}`;
}

/** A bare `True` in YAML is a boolean, and comes here as `true`. */
const spelt = (status: string) => status.replace(/^(true|false)$/, (word) => (word === 'true' ? 'True' : 'False'));

/** By type; undefined if there are none. */
export function checksOf(conditions: Condition[]): Record<string, NodeCheck> | undefined {
  const checks = conditions
    .filter(({ type }) => !KUBELET_CONDITIONS.includes(type))
    .map(({ type, reason, message, lastTransitionTime: since, ...rest }): [string, NodeCheck] => {
      const status = spelt(rest.status);
      const badStatus = /(Ready|Healthy)$/.test(type) ? 'False' : 'True';
      const failing = hasSentinelReason(type, reason) || (HARDWARE.test(type) && status === badStatus);
      return [
        type,
        failing ? { status, since, reason: shorten(reason), message: shorten(message) } : { status, since },
      ];
    });
  return checks.length > 0 ? Object.fromEntries(checks) : undefined;
}
