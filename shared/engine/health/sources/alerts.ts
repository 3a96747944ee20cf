// The alerts of Alertmanager or Prometheus that the policy has a rule for.
import type { Alert } from '../../../model/alerts.ts';
import type { AlertRule, AlertsPolicy } from '../../../model/alerts-policy.ts';
import { compareText, entryOf, groupBy, sortBy, unique } from '../../../model/collections.ts';
import type { Signal } from '../../../model/fault.ts';
import { formatTime } from '../../../model/time.ts';
import type { Finding, Reader } from '../reader.ts';
import { xidFinding } from '../xids.ts';

/** A node's row must fit in one item. */
const MAX_PER_NODE = 20;
const LONGEST_DETAIL = 400;
const LONGEST_NODE_NAME = 253;

/** dcgm-exporter has spelt its label both `Hostname` and `hostname`. */
const labelOf = ({ labels }: Alert, name: string) =>
  entryOf(labels, name) ?? Object.entries(labels).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];

/** Empty if the alert lacks the label. The label `instance` ends in a port. */
const nodeOf = (alert: Alert, { nodeLabel }: AlertRule) =>
  (labelOf(alert, nodeLabel) ?? '').replace(/:\d+$/, '').toLowerCase().slice(0, LONGEST_NODE_NAME);

function findingOf(alert: Alert, { alert: code, xidLabel, remedy = 'reboot' }: AlertRule): Finding {
  if (!xidLabel) return { code, remedy };
  const xid = labelOf(alert, xidLabel) ?? '';
  // The gauge is 0 while there has been no error.
  if (!/^[1-9]\d{0,2}$/.test(xid)) return { code, remedy: 'none' };
  return xidFinding(Number(xid), { text: Object.values(alert.labels).join(' '), otherwise: remedy });
}

/** The start is a part of it, so that an alert which fires again is a new fault. */
function describeAlert({ labels: { alertname, ...others }, startsAt }: Alert): string {
  const labels = Object.entries(others).map(([name, value]) => `${name}=${value}`);
  const since = startsAt === undefined ? '' : ` since ${formatTime(startsAt)}`;
  return `${alertname}${since}: ${labels.sort().join(', ')}`.slice(0, LONGEST_DETAIL);
}

/** The newest alert of each code, in an order that does not depend on the reply's. */
function newestOfEachCode(signals: Signal[]): Signal[] {
  const byDetail = signals.toSorted((a, b) => compareText(a.detail ?? '', b.detail ?? ''));
  const ranked = sortBy(byDetail, ({ remedy, since = 0 }) => [remedy === 'none', -since]);
  return [...groupBy(ranked, ({ code }) => code).values()].flatMap(([first]) => first ?? []).slice(0, MAX_PER_NODE);
}

/** The signals of the alerts that have a rule, by the name that they give their node. */
export function signalsByNode(firing: readonly Alert[], policy: AlertsPolicy): Map<string, Signal[]> {
  const wanted = Object.entries(policy.matchLabels ?? {});
  const own = firing.filter(({ labels }) => wanted.every(([name, value]) => entryOf(labels, name) === value));
  const found = own.flatMap((alert) => {
    const rules = policy.rules.filter((rule) => rule.alert === alert.labels.alertname);
    const rule = rules.find((each) => nodeOf(alert, each)) ?? rules[0];
    if (!rule) return [];
    const said = { source: 'alerts', since: alert.startsAt, detail: describeAlert(alert) } as const;
    return { node: nodeOf(alert, rule), signal: { ...said, ...findingOf(alert, rule) } };
  });
  const groups = [...groupBy(found, ({ node }) => node)];
  return new Map(groups.map(([node, alike]) => [node, newestOfEachCode(alike.map(({ signal }) => signal))]));
}

/** One line for each fault that an alert reports of something that is no node of the cluster. */
export function unmatchedAlerts(signals: ReadonlyMap<string, Signal[]>, isNode: (name: string) => boolean): string[] {
  const describe = (name: string, { code }: Signal) =>
    name ? `${code} names ${name}, which is no node of this cluster` : `${code} lacks its rule's nodeLabel`;
  return unique(
    [...signals].flatMap(([name, all]) => (isNode(name) ? [] : all.map((each) => describe(name, each)))),
  ).sort();
}

/** An alert outlives its cause by minutes, so one that began before this boot says nothing of it. */
export const alerts: Reader = ({ alerts: polled = [], bootedAt = 0 }) =>
  polled.map((signal) => ((signal.since ?? bootedAt) < bootedAt ? { ...signal, carried: true } : signal));
