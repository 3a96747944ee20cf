// What goes to the team's chat, and in what words.
import { CHAT_EVENTS, type ChatEvent } from '../model/chat.ts';
import { groupBy, unique } from '../model/collections.ts';
import { SWITCHES } from '../model/controls.ts';
import type { Policy } from '../model/policy.ts';
import { someOf } from '../model/text.ts';

const MOST_LINES = 6;
const LONGEST_MESSAGE = 400;
/** A command with the longest name of a node fits. */
const LONGEST_FACT = 300;
const MOST_NAMES = 100;

export function isForChat({ 'detail-type': type, detail }: ChatEvent, { chat }: Policy): boolean {
  if (!(chat?.events ?? CHAT_EVENTS).some((each) => each === type)) return false;
  if (type === 'ControlChanged') return SWITCHES.some((each) => each === detail.change);
  if (type !== 'RolloutChanged') return true;
  // A Drover that only watched a rollout has not finished it.
  const wasAtWork = ['in-progress', 'paused', 'blocked', 'halted'].includes(String(detail.previousPhase));
  const needsPerson = detail.phase === 'halted' || (detail.phase === 'blocked' && wasAtWork);
  return needsPerson || (detail.phase === 'up-to-date' && wasAtWork);
}

/**
 * Slack makes mentions and links of what stands in angle brackets. Receivers that take its format, such as Mattermost
 * and Discord, also go by @name, [text](address) and bare addresses, which a space of no width breaks.
 */
const inert = (text: string): string =>
  text
    .replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, ' ')
    .replace(/&/g, '&amp;')
    .replace(/</g, '&lt;')
    .replace(/>/g, '&gt;')
    .replace(/@|:(?=\/\/)|\](?=[(:[])|www(?=\.)/gi, '$&\u200b');

function clipped(text: string, most: number): string {
  const letters = [...text];
  return letters.slice(0, most).join('') + (letters.length > most ? '…' : '');
}

/** Each part has a limit of its own, so that a long message or reason cannot push the next command out. */
function lineOf({ detail }: ChatEvent): string {
  const { object, message, providerID, instanceType, workloads, requestedBy, requestReason, next } = detail;
  // The last part of EC2's ID is what its console and its support ask for.
  const machine = [providerID?.replace(/^aws:.*\//, ''), instanceType].filter(Boolean).join(', ');
  const facts = [
    machine && `machine: ${machine}`,
    workloads && `jobs: ${someOf(workloads)}`,
    requestedBy && `asked for by ${requestedBy}${requestReason ? `: ${requestReason}` : ''}`,
    next && `next: ${next}`,
  ].flatMap((fact) => (fact ? clipped(fact, LONGEST_FACT) : []));
  return [`${object}: ${clipped(message, LONGEST_MESSAGE)}`, ...facts].join(' | ');
}

/** Each type has lines of its own, so that a hundred evictions cannot bury the breaker that they tripped. */
function linesOf(events: ChatEvent[]): string[] {
  return [...groupBy(events, (event) => event['detail-type'])].flatMap(([type, alike]) => {
    const others = alike.slice(MOST_LINES).map(({ detail }) => detail.object);
    const more = others.length > 0 ? [`${others.length} more ${type}: ${someOf(unique(others), MOST_NAMES)}`] : [];
    return [...alike.slice(0, MOST_LINES).map(lineOf), ...more];
  });
}

/** The first event's own fields, a `text` for Slack, and every event of the burst under `events`. */
export function chatMessage(events: [ChatEvent, ...ChatEvent[]]) {
  const [first] = events;
  const heading = `Drover on ${first.detail.cluster}`;
  const lines =
    events.length > 1 ? [`${heading}, ${events.length} events:`, ...linesOf(events)] : [`${heading}: ${lineOf(first)}`];
  const asItIs = { mrkdwn: false, parse: 'none', unfurl_links: false, unfurl_media: false };
  return { text: lines.map(inert).join('\n'), ...asItIs, ...first, events };
}
