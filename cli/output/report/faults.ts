import type { PlannedEviction } from '../../../shared/engine/preview/evictions.ts';
import { groupBy } from '../../../shared/model/collections.ts';
import { isSerious, type PublicFault } from '../../../shared/model/fault.ts';
import { keyOf } from '../../../shared/model/kinds.ts';
import { someOf } from '../../../shared/model/text.ts';
import { relative } from '../../../shared/model/time.ts';
import type { Scene } from '../../insight/scene.ts';
import { countRepairs, heldFirst, seriousFirst, standingOf } from '../faults.ts';
import { type Html, html, table } from './html.ts';

function faultTable(faults: PublicFault[], { now, controls }: Scene): Html {
  if (faults.length === 0) return html`<p class="soft">No source reports a fault.</p>`;
  const rows = seriousFirst(faults).map((fault) => [
    fault.node,
    html`<b class="${isSerious(fault) && 'overdue'}">${fault.code}</b>`,
    fault.source,
    fault.remedy,
    html`<time datetime="${fault.since}" title="${fault.since}">${relative(Date.parse(fault.since), now)}</time>`,
    [standingOf(fault), fault.detail && html`<br><small>${fault.detail}</small>`],
  ]);
  const idle = !controls.policy.repair && faults.some(isSerious);
  return html`${table(['Node', 'Fault', 'Source', 'Remedy', 'Since', 'Standing'], rows)}${
    idle && html`<p class="soft">No node is repaired, as the policy has no repair block.</p>`
  }`;
}

export function faultSection(faults: PublicFault[], evictions: PlannedEviction[], scene: Scene): Html {
  const [{ repairs }, leaving] = [scene, groupBy(evictions, ({ node }) => node.row.name)];
  const rows = heldFirst(repairs?.nodes ?? []).map(({ name, state, reason }) => [
    name,
    html`<span class="${state === 'held' && 'overdue'}">${state}</span>`,
    someOf(leaving.get(name)?.map(({ pod }) => keyOf(pod)) ?? [], 2) || '-',
    reason,
  ]);
  return html`<section id="faults"><h2>Faults</h2>${faultTable(faults, scene)}</section>
${
  repairs &&
  rows.length > 0 &&
  html`<section id="repairs"><h2>Repairs: ${countRepairs(repairs)}</h2>${table(['Node', 'State', 'Pods to evict', 'Reason'], rows)}</section>`
}`;
}
