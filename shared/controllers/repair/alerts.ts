// Polls the alerts, and copies them into the rows of the nodes that they name. Each node's step makes faults of them.
import { signalsByNode, unmatchedAlerts } from '../../engine/health/sources/alerts.ts';
import { type Alert, type AlertsRecord, addressOf } from '../../model/alerts.ts';
import type { AlertsPolicy } from '../../model/alerts-policy.ts';
import { sameData, unique } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import { messageOf } from '../../model/errors.ts';
import type { Signal } from '../../model/fault.ts';
import type { Notice } from '../../model/notices.ts';
import { minutes, seconds } from '../../model/time.ts';
import { alertsRecord } from '../../projection/alerts.ts';
import { loadCheckpoints } from '../../projection/checkpoints.ts';
import { loadControls } from '../../projection/controls.ts';
import { loadObjects } from '../../projection/objects.ts';
import { nodeRows } from '../../projection/operations.ts';
import { notify } from '../notify.ts';
import { queueSteps } from '../operation/sync.ts';
import type { AlertPorts } from '../ports.ts';

/** How often the function is invoked. */
const PERIOD = minutes(1);
const MAX_UNMATCHED = 200;
const ROWS_AT_ONCE = 16;
const NOTHING: AlertsRecord = { nodes: [], unmatched: [] };

/** Has a step taken on each node whose alerts change. A node without accelerators keeps none. */
async function storeInRows(
  ports: AlertPorts,
  names: string[],
  alertsOf: (name: string, stored?: Signal[]) => Signal[] | undefined,
): Promise<void> {
  const changed = await mapLimited(names, ROWS_AT_ONCE, async (name) => {
    const { before, after } = await nodeRows.update(ports.table, name, (row) => {
      const alerts = alertsOf(name, row?.health?.alerts);
      return !row?.health || sameData(alerts, row.health.alerts) ? row : { ...row, health: { ...row.health, alerts } };
    });
    return before === after ? [] : [name];
  });
  await queueSteps(ports, changed.flat());
}

/** What the record should hold after a reply. */
async function matchNodes({ table }: AlertPorts, signals: Map<string, Signal[]>, known: AlertsRecord) {
  if (signals.size === 0) return NOTHING;
  const nodes = await loadObjects(table, 'Node', [...signals.keys()].filter(Boolean));
  const strays = unmatchedAlerts(signals, (name) => nodes.has(name));
  const isListed = strays.length > 0 && (await loadCheckpoints(table)).Node?.listedAt !== undefined;
  // Those that have been reported keep their places.
  const unmatched = unique([...known.unmatched.filter((each) => strays.includes(each)), ...(isListed ? strays : [])]);
  return { nodes: [...nodes.keys()].sort(), unmatched: unmatched.slice(0, MAX_UNMATCHED) };
}

function noticesOf(before: AlertsRecord, after: AlertsRecord, address: string): Notice[] {
  const notice = (type: Notice['type'], message: string): Notice => ({ type, object: 'alerts', message });
  const news = after.unreadable ? `cannot read ${address}: ${after.unreadable.error}` : `${address} can be read again`;
  return [
    ...(!before.unreadable === !after.unreadable ? [] : [notice('AlertSourceChanged', news)]),
    ...after.unmatched.flatMap((line) => (before.unmatched.includes(line) ? [] : notice('AlertUnmatched', line))),
  ];
}

/** One poll. It writes nothing if the answer is the same as the last. */
async function syncAlerts(ports: AlertPorts, policy: AlertsPolicy, read: () => Promise<Alert[]>, stop?: AbortSignal) {
  const { table, clock, metrics } = ports;
  let was = await alertsRecord.read(table, 'poll');
  const known = was.data ?? NOTHING;
  const reply = await read().catch(messageOf);
  if (stop?.aborted) return [];

  let next: AlertsRecord;
  if (typeof reply === 'string') {
    next = { ...known, unreadable: { since: known.unreadable?.since ?? clock.now(), error: reply } };
    await storeInRows(ports, known.nodes, (_, stored) => stored?.map((signal) => ({ ...signal, unread: true })));
  } else {
    const signals = signalsByNode(reply, policy);
    next = await matchNodes(ports, signals, known);
    const nodes = unique([...known.nodes, ...next.nodes]).sort();
    // The record names a node before its row holds an alert, so that a crash leaves none behind.
    const widened =
      nodes.length > known.nodes.length ? await alertsRecord.replace(table, was, { ...known, nodes }) : was;
    if (!widened) return [];
    was = widened;
    await storeInRows(ports, nodes, (name) => signals.get(name));
  }
  metrics.record('drover_alerts_unreadable', next.unreadable ? 1 : 0);
  metrics.record('drover_alerts_unmatched', next.unmatched.length);
  const isNews = !sameData(next, was.data) && (await alertsRecord.replace(table, was, next));
  return isNews ? noticesOf(known, next, addressOf(policy)) : [];
}

/** Makes the polls of one minute. */
export async function pollAlerts(ports: AlertPorts, stop?: AbortSignal): Promise<void> {
  const { table, clock, alerts: source } = ports;
  const startedAt = clock.now();
  while (source && !stop?.aborted) {
    const { policy } = await loadControls(table);
    const { alerts } = policy;
    if (!alerts) return void (await alertsRecord.update(table, 'poll', () => undefined));
    const every = seconds(alerts.pollSeconds);
    if (Math.floor(startedAt / PERIOD) % Math.ceil(every / PERIOD) !== 0) return;
    await notify(ports, policy, await syncAlerts(ports, alerts, () => source(alerts, stop), stop));
    const wait = every - ((clock.now() - startedAt) % every);
    if (clock.now() + wait >= startedAt + PERIOD) return;
    await clock.sleep(wait, stop);
  }
}
