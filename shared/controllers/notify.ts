import pLimit from 'p-limit';
import { CLUSTER_SOURCE, type ClusterEvent } from '../model/events.ts';
import { NOTICE_SOURCE, type Notice, PUBLISHED_NOTICES } from '../model/notices.ts';
import type { Policy } from '../model/policy.ts';
import type { BusEvent } from '../model/ports.ts';
import { appendHistory } from '../projection/history.ts';
import type { Ports } from './ports.ts';

const PUBLISHED: ReadonlySet<string> = new Set(PUBLISHED_NOTICES);

type NoticePorts = Pick<Ports, 'clock' | 'table' | 'bus' | 'log'>;

/** Notices that are logged as they happen, and go into the history and onto the bus together. */
export function openJournal(ports: NoticePorts) {
  const noted: Notice[] = [];
  let stored = 0;
  // One write at a time, so that those who ask meanwhile share the next.
  const oneAtATime = pLimit(1);
  const writeHistory = (policy: Policy) => {
    const wanted = noted.length;
    return oneAtATime(async () => {
      if (stored >= wanted) return;
      const notices = noted.slice(stored);
      await appendHistory(ports.table, notices, ports.clock.now(), policy.history.keepDays);
      stored += notices.length;
    });
  };
  return {
    note(notice: Notice): void {
      ports.log.info(notice.message, { object: notice.object, notice: notice.type });
      noted.push({ at: ports.clock.now(), ...notice });
    },
    /** Resolves once the history holds these and all that was noted before. They are not logged: the outcome will be. */
    recordFirst(policy: Policy, notices: readonly Notice[]): Promise<void> {
      noted.push(...notices.map((notice) => ({ at: ports.clock.now(), ...notice })));
      return writeHistory(policy);
    },
    async close(policy: Policy): Promise<void> {
      if (noted.length === 0) return;
      const events = noted.filter(({ type }) => PUBLISHED.has(type)).map(busEventOf);
      await Promise.all([writeHistory(policy), ports.bus.publish(events)]);
    },
  };
}

/** Puts decisions on record: a log line each, the history, and the bus. */
export function notify(ports: NoticePorts, policy: Policy, notices: readonly Notice[]): Promise<void> {
  const journal = openJournal(ports);
  for (const notice of notices) journal.note(notice);
  return journal.close(policy);
}

function busEventOf({ type, object, message, detail }: Notice): BusEvent {
  return { source: NOTICE_SOURCE, type, detail: { object, message, ...detail } };
}

export function publishClusterEvents({ bus }: Pick<Ports, 'bus'>, events: readonly ClusterEvent[]): Promise<void> {
  return bus.publish(events.map((event) => ({ source: CLUSTER_SOURCE, ...event })));
}
