import { type Cause, describeTaint, type Eviction, type EvictionRecord, publicCause } from '../../model/eviction.ts';
import type { Notice } from '../../model/notices.ts';
import { formatDuration, formatTime, type Instant, seconds } from '../../model/time.ts';
import { describeGate, type Gate } from './gate.ts';

export type News = 'scheduled' | 'moved' | 'cancelled' | 'observed' | 'held';

/** Why a taint on a pod's device does not evict it. */
export const EXEMPTIONS = {
  tolerated: 'the claim tolerates it without limit',
  'no-execute-off': "eviction.noExecute is false, so Drover leaves it to Kubernetes' own controller",
  'not-escalated': 'only NoExecute evicts by itself, and no rule in eviction.escalate matches this taint',
  'admin-access': 'the claim has admin access, which escalation spares',
  'daemon-pod': 'the pod belongs to a DaemonSet, which escalation spares',
  'node-upgrading': "the node's driver is restarting, which escalation spares",
  'created-after-taint':
    'the pod was created after the taint; None does not stop allocation, so its replacement could land here too',
};

/** The taint, and what stands between it and the deadline. */
export function describeCause(cause: Cause): string {
  const { escalation, tolerationSeconds, source, overwrittenBy } = cause;
  const notes = [
    source.startsWith('DeviceTaintRule/') && source,
    overwrittenBy && `since overwritten by ${overwrittenBy}`,
    escalation && `escalated by ${escalation.name} after ${formatDuration(seconds(escalation.afterSeconds))}`,
    tolerationSeconds !== undefined && `tolerated for ${formatDuration(seconds(tolerationSeconds))}`,
  ].filter(Boolean);
  return notes.length > 0 ? `${describeTaint(cause)} (${notes.join(', ')})` : describeTaint(cause);
}

export function evictionNotice(type: Notice['type'], eviction: Eviction, message: string, more?: object): Notice {
  const { namespace, name, uid, node, owner, gang, at, causes } = eviction;
  return {
    type,
    object: `pod/${namespace}/${name}`,
    related: [`node/${node}`],
    message,
    detail: { namespace, name, uid, node, owner, gang, at: formatTime(at), causes: causes.map(publicCause), ...more },
  };
}

export function noticeOf(news: News, eviction: EvictionRecord, gate: Gate, now: Instant): Notice {
  const cause = describeCause(eviction.causes[0]);
  const when =
    eviction.at > now
      ? `in ${formatDuration(Math.max(seconds(1), eviction.at - now))}, at ${formatTime(eviction.at)}`
      : 'now';
  const mode = gate === 'observe' ? 'observe' : 'enforce';
  const aside = gate === 'observe' ? ' [observe mode]' : '';
  switch (news) {
    case 'scheduled':
      return evictionNotice('EvictionScheduled', eviction, `eviction due ${when}: ${cause}${aside}`, { mode });
    case 'moved':
      return evictionNotice('EvictionScheduled', eviction, `eviction moved, due ${when}: ${cause}${aside}`, { mode });
    case 'cancelled': {
      const why = eviction.sparedBecause ? `is passed over, as ${eviction.sparedBecause}` : 'no longer calls for it';
      const message = `eviction cancelled: ${describeTaint(eviction.causes[0])} ${why}${aside}`;
      return evictionNotice('EvictionCancelled', eviction, message, { mode });
    }
    case 'observed':
      return evictionNotice('EvictionObserved', eviction, `would be evicted now, but the mode is observe: ${cause}`);
    case 'held':
      return evictionNotice('EvictionHeld', eviction, `eviction held, as ${describeGate(gate)}: ${cause}`);
  }
}
