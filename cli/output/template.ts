import { formatResources } from '../../shared/engine/kube/resources.ts';
import type { Fit } from '../../shared/engine/pools/fit.ts';
import { devicesOn } from '../../shared/engine/pools/fit-devices.ts';
import type { NodeManifests } from '../../shared/engine/pools/manifests.ts';
import type { Resident, TemplateNode } from '../../shared/engine/pools/template-node.ts';
import { withSlot } from '../../shared/engine/pools/usable-resources.ts';
import { compareText, unique } from '../../shared/model/collections.ts';
import { spellTaint } from '../../shared/model/eviction.ts';
import { type Key, keyOf } from '../../shared/model/kinds.ts';
import type { ResourceList } from '../../shared/model/objects/pod-spec.ts';
import { someOf } from '../../shared/model/text.ts';
import type { TemplateSource } from '../input/template-source.ts';
import { readable } from './pool-rows.ts';
import { type Cell, formatTable } from './table.ts';
import { counted, paragraphs, plain, plainLines } from './terminal.ts';

interface Template {
  source: TemplateSource;
  outline: TemplateNode;
  manifests: NodeManifests;
  /** The DaemonSets that are changes not yet applied. */
  proposed: ReadonlySet<Key>;
  fit?: Fit & { pod: string };
  copies?: NodeManifests[];
}

function shareOf({ pod, daemonSet, requests }: Resident, { source, proposed }: Template) {
  const taken = formatResources(withSlot(requests));
  if (!pod) {
    const { namespace, name } = daemonSet;
    const from = proposed.has(keyOf(daemonSet)) ? 'edit' : 'template';
    return { kind: 'DaemonSet', namespace, name, from, requests: taken };
  }
  const { kind, name } = pod.controller?.kind === 'DaemonSet' ? pod.controller : { kind: 'Pod', name: pod.name };
  return { kind, namespace: pod.namespace, name, from: source.described ? 'assumed' : 'pod', requests: taken };
}

/** What `-o json` prints. */
export function templateData(template: Template) {
  const { source, outline, manifests, fit, copies } = template;
  return {
    pool: source.pool,
    example: source.described ? undefined : source.node.name,
    sizes: source.sizes,
    ...outline.room,
    taints: outline.node.taints,
    shares: outline.residents.map((resident) => shareOf(resident, template)),
    pending: outline.pending.map(({ namespace, name }) => ({ namespace, name })),
    leftOut: outline.leftOut.map(({ daemonSet: { namespace, name }, reason }) => ({ namespace, name, reason })),
    devices: devicesOn(manifests),
    fit,
    ...manifests,
    copies,
  };
}

type TemplateData = ReturnType<typeof templateData>;

const ORIGINS: Record<string, string> = {
  edit: ' (not applied)',
  template: ' (from its template)',
  assumed: ' (assumed)',
};

function table({ capacity, reserved, allocatable, overhead, usable, shares, shortages }: TemplateData): string {
  const inUse = [capacity, overhead].flatMap((list) => Object.keys(list).filter((name) => list[name] !== '0'));
  const columns = unique(['cpu', 'memory', ...inUse.sort(compareText)]);
  const row = (title: string, list: ResourceList) => [title, ...columns.map((name) => readable(name, list[name]))];
  const left = columns.map((name): Cell => {
    const isShort = shortages.some(({ resource }) => resource === name);
    return { text: readable(name, usable[name]), style: isShort ? 'red' : 'bold' };
  });
  return formatTable(
    ['', ...columns],
    [
      row('capacity', capacity),
      row('reserved', reserved),
      row('allocatable', allocatable),
      ...shares.map((share) => row(`  ${keyOf(share)}${ORIGINS[share.from] ?? ''}`, share.requests)),
      row('overhead', overhead),
      [{ text: 'usable', style: 'bold' }, ...left],
    ],
  );
}

function fitLines({ pod, count, reasons, unchecked }: NonNullable<TemplateData['fit']>): string[] {
  const some = `${unchecked.length > 0 ? 'at most ' : ''}${counted(count, 'pod')} ${count === 1 ? 'fits' : 'fit'}`;
  return [
    `${pod}: ${count === 0 ? 'no pod fits' : some} on a fresh node.`,
    ...reasons.map((reason) => `  ${reason}`),
    ...unchecked.map((what) => `  not checked: ${what}`),
  ];
}

export function describeTemplate(data: TemplateData): string {
  const { pool, example, upperBound, taints, devices, pending, leftOut, fit, copies = [] } = data;
  const notes = [
    upperBound && 'What the kubelet reserves is not known, so allocatable and usable are upper bounds.',
    taints.length > 0 && `Taints: ${taints.map(spellTaint).join(', ')}`,
    ...devices.map(({ driver, free, total }) => `Devices of ${driver}: ${free} of ${total} free`),
    ...pending.map(
      (each) => `Not counted: ${keyOf(each)} should run but is not on ${example}; --force-daemonsets counts it`,
    ),
    ...leftOut.map((each) => `Left out: ${keyOf(each)}: ${each.reason}`),
    copies.length > 0 &&
      `Copies, which -o json and -o yaml print: ${someOf(copies.map(({ node }) => node.metadata.name))}`,
  ];
  const heading = `A fresh node in ${pool}, going by ${example ?? "the node group's description"}:`;
  return paragraphs([plain(heading), table(data), plainLines(notes), fit && plainLines(fitLines(fit))]);
}
