import type { Impact } from '../../../shared/engine/preview/impact.ts';
import { groupBy, unique } from '../../../shared/model/collections.ts';
import { deviceKey } from '../../../shared/model/eviction.ts';
import { isSerious, nameFault } from '../../../shared/model/fault.ts';
import { REQUESTED } from '../../../shared/model/lost-time.ts';
import { isHeldState } from '../../../shared/model/states.ts';
import { someOf } from '../../../shared/model/text.ts';
import type { NodeAnswer, StandingAnswer } from '../../insight/why-node.ts';
import type { PodAnswer } from '../../insight/why-pod.ts';
import type { SourceAnswer, WorkloadAnswer } from '../../insight/why-workload.ts';
import { seriousFirst, standingOf } from '../faults.ts';
import { describeRisk, describeWay, EXIT_ZERO } from '../impact.ts';
import { formatTable } from '../table.ts';
import { counted, lines, paint, paragraphs, plain, type Style } from '../terminal.ts';

type Row = [label: string, text: string | undefined | false, style?: Style];

/** Labelled lines. A label is not repeated on the next line. */
export function formatFields(rows: Row[], indent = '  '): string {
  const present = rows.filter(([, text]) => text);
  return present
    .map(([label, text, style], i) => {
      const value = plain(String(text));
      const shown = present[i - 1]?.[0] === label ? '' : label;
      return `${indent}${paint('dim', shown.padEnd(11))}${style ? paint(style, value) : value}`;
    })
    .join('\n');
}

const each = (label: string, texts: string[], style?: Style) => texts.map((text): Row => [label, text, style]);

export function describePod(answer: PodAnswer): string {
  const { object, summary, outcome, node, workload, devices, chain, blockedBy, actors, notes } = answer;
  const links = chain.map(({ taint, overwrittenBy, source, device, claim, at, reasoning }) =>
    formatFields([
      ['taint', `${taint}, from ${source}${overwrittenBy ? `, since overwritten by ${overwrittenBy}` : ''}`],
      ['device', device],
      ['claim', claim],
      at ? ['deadline', `${at} = ${reasoning}`] : ['spared', reasoning, 'green'],
    ]),
  );
  const rest = formatFields([
    ...each('device', chain.length > 0 ? [] : devices),
    ['node', node],
    ['workload', workload ?? (outcome === 'evicted' && 'none, so nothing will replace the pod')],
    ...each('blocked by', blockedBy, 'yellow'),
    ...each('who acts', actors),
    ...each('note', notes, 'yellow'),
  ]);
  const headline = `${paint('bold', plain(object))} ${paint(outcome === 'evicted' ? 'red' : 'green', plain(summary))}.`;
  return paragraphs([headline, ...links, rest]);
}

function standingRows(
  label: string,
  { state, since, reason, deadline, blocker, blockedBy }: StandingAnswer,
  style?: Style,
): Row[] {
  return [
    [label, since ? `${state}, since ${since}` : state, isHeldState(state) ? 'red' : undefined],
    ['reason', reason, style],
    ['deadline', blocker !== 'not-due' && deadline],
    ...each('blocked by', blockedBy, 'yellow'),
  ];
}

function describeHealth({ faults, repair, unrepaired, machine }: NodeAnswer): string[] {
  const past = (label: string, entries: string[]): Row => [
    label,
    entries.length > 0 && someOf(entries.toReversed(), 3),
  ];
  return [
    ...seriousFirst(faults).map((fault) =>
      formatFields([
        ['fault', `${nameFault(fault)}, since ${fault.since}`, isSerious(fault) ? 'red' : undefined],
        ['says', fault.detail],
        ['remedy', `${fault.remedy} (${standingOf(fault)})`],
      ]),
    ),
    formatFields([
      ['no repair', unrepaired, 'yellow'],
      ...(repair ? standingRows('repair', repair) : []),
      past('on record', machine?.faults.map(({ code, at }) => `${code} at ${at}`) ?? []),
      past('rebooted', machine?.reboots.map(({ at }) => at) ?? []),
    ]),
  ];
}

/** A pod with no taint needs only a line, as its node's answer has the rest. */
function describePods(pods: PodAnswer[]): string[] {
  const line = ({ object, summary, blockedBy }: PodAnswer) =>
    lines([
      `${paint('bold', plain(object))} ${plain(summary)}.`,
      formatFields(each('blocked by', blockedBy, 'yellow')),
    ]);
  return [
    ...pods.filter(({ chain }) => chain.length > 0).map(describePod),
    lines(pods.filter(({ chain }) => chain.length === 0).map(line)),
  ];
}

export function describeNode(answer: NodeAnswer): string {
  const { object, ready, gone, cordon, faults, repair, upgrades, devices, pods, daemonSets } = answer;
  const sick = faults.filter(isSerious).map(({ code }) => (code === REQUESTED ? 'a request for repair' : code));
  const absence = gone ? 'is gone' : 'is known only from its pods and slices';
  const condition = ready === undefined ? absence : `is ${ready ? 'Ready' : 'not Ready'}`;
  const busy =
    sick.length > 0 ||
    repair ||
    pods.some(({ outcome }) => outcome === 'evicted') ||
    upgrades.some(({ state, notReady }) => state !== 'upgrade-done' || notReady);
  const calm = busy
    ? ''
    : ' Nothing will happen to it: no fault calls for a remedy, no taint evicts any of its pods, and no rollout finds it out of date.';
  return paragraphs([
    `${paint('bold', plain(object))} ${condition}${cordon ? `, and cordoned ${plain(cordon)}` : ''}.${calm}${sick.length > 0 ? ` It has ${paint('red', plain(someOf(sick, 3)))}.` : ''}`,
    ...describeHealth(answer),
    ...upgrades.map((upgrade) =>
      formatFields([
        ['rollout', upgrade.rollout],
        ['group', upgrade.group],
        ...standingRows('state', upgrade, upgrade.notReady && 'red'),
      ]),
    ),
    devices.length > 0 &&
      formatTable(
        ['DEVICE', 'TAINTS', 'HELD BY'],
        devices.map(({ taints, pods: holders, ...device }) => [
          deviceKey(device),
          taints.length > 0 ? { text: taints.join(', '), style: 'red' } : '-',
          holders.join(', ') || '-',
        ]),
      ),
    ...describePods(pods),
    daemonSets.length > 0 &&
      formatTable(
        ['ABSENT DAEMONSET', 'WHY'],
        daemonSets.map(({ daemonSet, shouldRun, reason }) => [
          daemonSet,
          { text: reason, style: shouldRun ? 'red' : undefined },
        ]),
      ),
  ]);
}

function describeImpact(impact: Impact, underWay: boolean): Row[] {
  const { workload, pods, nodes, interruptions, risk, unchecked, trustsExitZero } = impact;
  const times = interruptions === 1 ? 'once' : `${interruptions} times`;
  const from = `${counted(pods, 'pod')} on ${someOf(nodes, 4)}`;
  return [
    ['interrupts', underWay && interruptions > 0 && `${workload} ${times}, for ${from}; ${describeWay(impact)}`],
    ['at risk', risk && `${underWay ? '' : 'in its next run, '}${workload} ${describeRisk(risk)}`, 'red'],
    ['note', unchecked && 'not checked against its retries, as the Job or its JobSet could not be read', 'yellow'],
    ['note', trustsExitZero && interruptions > 0 && EXIT_ZERO, 'yellow'],
  ];
}

/** Pods or nodes of which the same is said share a line. */
function alike<T>(items: T[], nameOf: (item: T) => string, say: (item: T) => string): string[] {
  return [...groupBy(items, say)].map(([said, some]) => `${someOf(some.map(nameOf), 4)}: ${said}`);
}

function describeSource(heading: Row, { underWay, workloads, nodes }: SourceAnswer): string {
  const slots = alike(
    nodes,
    ({ name }) => name,
    ({ reason }) => reason,
  );
  const impacts = workloads.flatMap((impact) => describeImpact(impact, underWay));
  return formatFields([heading, ...impacts, ...each('has a slot', slots.slice(0, 4))]);
}

export function describeWorkload({ object, outcome, summary, gangs, repair, rollouts, pods }: WorkloadAnswer): string {
  const podName = (pod: PodAnswer) => pod.object.split('/')[2] ?? '';
  const told = pods.filter((pod) => pod.outcome === 'evicted' || pod.chain.length > 0);
  return paragraphs([
    `${paint('bold', plain(object))} ${paint(outcome === 'evicted' ? 'red' : 'green', plain(summary))}.`,
    formatFields([
      ['gang', gangs.length > 0 ? someOf(gangs, 4) : 'none, so its pods go one by one'],
      ['nodes', someOf(unique(pods.flatMap(({ node }) => node ?? [])).sort(), 8)],
      ...each(
        'pods',
        alike(told, podName, (pod) => pod.summary.replace(/^(is|was) /, '')),
      ),
      ...each('blocked by', unique(told.flatMap(({ blockedBy }) => blockedBy)).slice(0, 4), 'yellow'),
    ]),
    repair &&
      describeSource(['repair', `of ${someOf(unique(repair.workloads.flatMap(({ nodes }) => nodes)), 4)}`], repair),
    ...rollouts.map((answer) => describeSource(['rollout', answer.rollout], answer)),
  ]);
}
