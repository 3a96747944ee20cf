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
import { redIf, wholeTable } from '../table.ts';
import { counted, lines, paint, paragraphs, plain, type Style } from '../terminal.ts';

export type Field = [label: string, text: string | string[] | undefined | false, style?: Style];

/** Labelled lines, one for each text. A label is not repeated on the next line. */
export function formatFields(fields: Field[], indent = '  '): string {
  const rows = fields.flatMap(([label, texts, style]) =>
    [texts].flat().flatMap((text) => (text ? { label, value: paint(style, text) } : [])),
  );
  return lines(
    rows.map(({ label, value }, i) => {
      const shown = rows[i - 1]?.label === label ? '' : label;
      return `${indent}${paint('dim', shown.padEnd(11))}${value}`;
    }),
  );
}

const headline = ({ object, outcome, summary }: PodAnswer | WorkloadAnswer) =>
  `${paint('bold', object)} ${paint(outcome === 'evicted' ? 'red' : 'green', summary)}.`;

export function describePod(answer: PodAnswer): string {
  const { outcome, node, workload, devices, chain, blockedBy, actors, notes } = answer;
  const links = chain.map(({ taint, overwrittenBy, source, device, claim, at, reasoning }) =>
    formatFields([
      ['taint', `${taint}, from ${source}${overwrittenBy ? `, since overwritten by ${overwrittenBy}` : ''}`],
      ['device', device],
      ['claim', claim],
      at ? ['deadline', `${at} = ${reasoning}`] : ['spared', reasoning, 'green'],
    ]),
  );
  const rest = formatFields([
    ['device', chain.length === 0 && devices],
    ['node', node],
    ['workload', workload ?? (outcome === 'evicted' && 'none, so nothing will replace the pod')],
    ['blocked by', blockedBy, 'yellow'],
    ['who acts', actors],
    ['note', notes, 'yellow'],
  ]);
  return paragraphs([headline(answer), ...links, rest]);
}

function standingFields(label: string, standing: StandingAnswer, style?: Style): Field[] {
  const { state, since, reason, deadline, blocker, blockedBy } = standing;
  return [
    [label, since ? `${state}, since ${since}` : state, isHeldState(state) ? 'red' : undefined],
    ['reason', reason, style],
    ['deadline', blocker !== 'not-due' && deadline],
    ['blocked by', blockedBy, 'yellow'],
  ];
}

function describeHealth({ faults, repair, unrepaired, machine }: NodeAnswer): string[] {
  const latest = (entries: string[] = []) => someOf(entries.toReversed(), 3);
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
      ...(repair ? standingFields('repair', repair) : []),
      ['on record', latest(machine?.faults.map(({ code, at }) => `${code} at ${at}`))],
      ['rebooted', latest(machine?.reboots.map(({ at }) => at))],
    ]),
  ];
}

/** A pod with no taint needs only a line, as its node's answer has the rest. */
function describePods(pods: PodAnswer[]): string[] {
  const line = ({ object, summary, blockedBy }: PodAnswer) =>
    lines([`${paint('bold', object)} ${plain(summary)}.`, formatFields([['blocked by', blockedBy, 'yellow']])]);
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
  const cordoned = cordon ? `, and cordoned ${plain(cordon)}` : '';
  const illness = sick.length > 0 ? ` It has ${paint('red', someOf(sick, 3))}.` : '';
  return paragraphs([
    `${paint('bold', object)} ${condition}${cordoned}.${calm}${illness}`,
    ...describeHealth(answer),
    ...upgrades.map((upgrade) =>
      formatFields([
        ['rollout', upgrade.rollout],
        ['group', upgrade.group],
        ...standingFields('state', upgrade, upgrade.notReady && 'red'),
      ]),
    ),
    wholeTable(devices, ({ taints, pods: holders, ...device }) => ({
      Device: deviceKey(device),
      Taints: redIf(taints.length > 0, taints.join(', ') || '-'),
      'Held by': holders.join(', ') || '-',
    })),
    ...describePods(pods),
    wholeTable(daemonSets, (each) => ({
      'Absent DaemonSet': each.daemonSet,
      Why: redIf(each.shouldRun, each.reason),
    })),
  ]);
}

function describeImpact(impact: Impact, underWay: boolean): Field[] {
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
function alike(items: { name: string; reason: string }[]): string[] {
  return [...groupBy(items, ({ reason }) => reason)].map(([reason, some]) => {
    const names = some.map(({ name }) => name);
    return `${someOf(names, 4)}: ${reason}`;
  });
}

function describeSource(heading: Field, { underWay, workloads, nodes }: SourceAnswer): string {
  const impacts = workloads.flatMap((impact) => describeImpact(impact, underWay));
  return formatFields([heading, ...impacts, ['has a slot', alike(nodes).slice(0, 4)]]);
}

export function describeWorkload(answer: WorkloadAnswer): string {
  const { gangs, repair, rollouts, pods } = answer;
  const told = pods.filter((pod) => pod.outcome === 'evicted' || pod.chain.length > 0);
  const fates = told.map(({ object, summary }) => ({
    name: object.split('/')[2] ?? '',
    reason: summary.replace(/^(is|was) /, ''),
  }));
  return paragraphs([
    headline(answer),
    formatFields([
      ['gang', gangs.length > 0 ? someOf(gangs, 4) : 'none, so its pods go one by one'],
      ['nodes', someOf(unique(pods.flatMap(({ node }) => node ?? [])).sort(), 8)],
      ['pods', alike(fates)],
      ['blocked by', unique(told.flatMap(({ blockedBy }) => blockedBy)).slice(0, 4), 'yellow'],
    ]),
    repair &&
      describeSource(['repair', `of ${someOf(unique(repair.workloads.flatMap(({ nodes }) => nodes)), 4)}`], repair),
    ...rollouts.map((each) => describeSource(['rollout', each.rollout], each)),
  ]);
}
