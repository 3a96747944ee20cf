import { describeCause } from '../../../shared/engine/disruption/explain.ts';
import { listFaults } from '../../../shared/engine/health/list.ts';
import { approximate, parseQuantity } from '../../../shared/engine/kube/quantity.ts';
import { describeMix } from '../../../shared/engine/pools/example.ts';
import { type PlannedPool, planPools } from '../../../shared/engine/pools/plan.ts';
import { describeShortages } from '../../../shared/engine/pools/usable-resources.ts';
import { shortName, workloadKey } from '../../../shared/engine/workloads/names.ts';
import { groupBy } from '../../../shared/model/collections.ts';
import type { Eviction } from '../../../shared/model/eviction.ts';
import { isSerious, type PublicFault } from '../../../shared/model/fault.ts';
import { poolId } from '../../../shared/model/fleet.ts';
import { keyOf } from '../../../shared/model/kinds.ts';
import { phaseOfState } from '../../../shared/model/states.ts';
import { formatDuration, formatTime, relative } from '../../../shared/model/time.ts';
import { type DeviceState, type NodeTile, surveyFleet } from '../../insight/fleet.ts';
import { type GangSpan, gangSpans } from '../../insight/gang-spans.ts';
import { closedGate } from '../../insight/gate.ts';
import { previewsOf, type Scene, type WholeScene } from '../../insight/scene.ts';
import { stalenessOf } from '../../insight/staleness.ts';
import { readable } from '../amounts.ts';
import { heldFirst } from '../faults.ts';
import { describeDevices } from '../pool-rows.ts';
import { counted } from '../terminal.ts';
import { faultSection } from './faults.ts';
import { gangSection } from './gangs.ts';
import { folded, type Html, html, table } from './html.ts';
import { STYLE } from './style.ts';
import { summarySections } from './summary.ts';

const LEGEND: Record<DeviceState, string> = {
  busy: 'in use',
  free: 'free',
  tainted: 'tainted',
  evicting: 'tainted, and evicts a pod',
  missing: 'not allocatable',
  untracked: 'its use is not known',
};

function tiles(nodes: NodeTile[], faults: PublicFault[], evictions: number): Html {
  const devices = nodes.flatMap((node) => node.devices);
  const inState = (items: { state: string }[], ...states: string[]) =>
    items.filter(({ state }) => states.includes(state)).length;
  const tile = (count: number, label: string, alarming = false) =>
    html`<div class="tile ${alarming && count > 0 && 'bad'}"><b>${count.toLocaleString('en-US')}</b>${label}</div>`;
  return html`<div class="tiles">${[
    tile(nodes.length, 'nodes'),
    tile(devices.length, 'devices'),
    tile(inState(devices, 'tainted', 'evicting', 'missing'), 'tainted or missing', true),
    tile(new Set(faults.filter(isSerious).map(({ node }) => node)).size, 'nodes with a fault', true),
    tile(evictions, 'pods to evict', true),
    tile(inState(nodes, 'upgrading', 'repairing'), 'upgrading or in repair'),
    tile(inState(nodes, 'failed', 'held', 'down'), 'failed, held or not Ready', true),
  ]}</div>`;
}

/** Of a pool. In a larger one, the nodes that need a look come first, and are never folded away. */
const MOST_CARDS = 60;

const needsALook = ({ state, devices }: NodeTile) =>
  state !== 'fine' || devices.some((device) => ['tainted', 'evicting', 'missing'].includes(device.state));

function grid(nodes: NodeTile[], gangs: GangSpan[]): Html {
  const gangsOn = groupBy(
    gangs.flatMap(({ gang, nodes: own }) => own.map((node) => ({ gang, node }))),
    ({ node }) => node,
  );
  const used = new Set(nodes.flatMap(({ devices }) => devices.map(({ state }) => state)));
  const legend = Object.entries(LEGEND).filter(([state]) => used.has(state as DeviceState));
  const card = ({ name, state, label, reason, devices }: NodeTile) =>
    html`<div class="node ${state}" title="${reason}"><b>${name}</b><div class="devices">${devices.map(
      ({ state: condition, description }) =>
        html`<span class="device ${condition}" role="img" title="${description}"></span>`,
    )}</div>${label && html`<small>${label}</small>`}${gangsOn.get(name)?.map(({ gang }) => html`<small class="gang">${gang}</small>`)}</div>`;
  const cards = (members: NodeTile[]) =>
    folded(
      members.length > MOST_CARDS ? members.toSorted((a, b) => Number(needsALook(b)) - Number(needsALook(a))) : members,
      (some) => html`<div class="grid">${some.map(card)}</div>`,
      Math.max(MOST_CARDS, members.filter(needsALook).length),
    );
  return html`<p class="legend">${legend.map(([state, text]) => html`<span><span class="device ${state}"></span> ${text}</span>`)}</p>
${[...groupBy(nodes, ({ group, pool }) => group ?? pool)].map(
  ([heading, members]) =>
    html`<h3>${heading ?? 'In no pool'} · ${counted(members.length, 'node')}</h3>${cards(members)}`,
)}`;
}

function evictionTable(evictions: Eviction[], { now, evictions: records }: Scene): Html {
  if (evictions.length === 0) return html`<p class="soft">No device taint evicts a pod.</p>`;
  const blocked = new Map(records.map(({ uid, blockedBy }) => [uid, blockedBy]));
  return table(
    ['Pod', 'Workload', 'Node', 'Due', 'Why'],
    evictions.map((each) => [
      keyOf(each),
      shortName(workloadKey(each)) ?? 'none',
      each.node,
      html`<time class="${each.at <= now && 'overdue'}" datetime="${formatTime(each.at)}" title="${formatTime(each.at)}">${relative(each.at, now)}</time>`,
      [
        describeCause(each.causes[0]),
        blocked.get(each.uid) && html`<br><span class="overdue">Blocked: ${blocked.get(each.uid)}</span>`,
      ],
    ]),
  );
}

function rollout({
  name,
  phase,
  total,
  done,
  inProgress,
  failed,
  pending,
  limit,
  nodes,
}: Scene['rollouts'][number]): Html {
  const rows = heldFirst(nodes)
    .filter(({ state, blocker }) => phaseOfState(state) || blocker === 'jobs-finishing')
    .map(({ name, state, reason }) => [name, state, reason]);
  const parts = { done, upgrading: inProgress - failed, failed };
  return html`<div class="card"><b>${name}</b> is ${phase}: ${done} of ${counted(total, 'node')} done, ${parts.upgrading} upgrading, ${failed} failed, ${pending} waiting
<div class="bar">${Object.entries(parts).map(([part, count]) => html`<span class="${part}" style="width:${((100 * count) / (total || 1)).toFixed(2)}%"></span>`)}</div>
${limit && html`<p class="soft">Limit: ${limit}</p>`}${rows.length > 0 && table(['Node', 'State', 'Reason'], rows)}</div>`;
}

/** CPU in cores, which compare at a glance where `190950m` of `192` does not. */
const shown = (resource: string, amount?: string) =>
  resource === 'cpu' && amount ? approximate(parseQuantity(amount)) : readable(resource, amount);

function poolTable(pools: PlannedPool[]): Html {
  if (pools.length === 0) return html`<p class="soft">No node has a pool's label.</p>`;
  const usable = ({ freshNode: node }: PlannedPool, resource: string) =>
    node
      ? html`<b>${shown(resource, node.usable[resource])}</b> <small>of ${shown(resource, node.capacity[resource])}</small>`
      : '-';
  return table(
    ['Pool', 'Nodes', 'Drifted', 'Devices', 'Usable CPU on a fresh node', 'Usable memory', 'Usable pods'],
    pools.map((pool) => [
      [
        poolId(pool),
        !!pool.freshNode?.shortages.length &&
          html`<br><span class="overdue">${describeShortages(pool.freshNode.shortages)}</span>`,
        pool.freshNode?.sizes &&
          html`<br><small>It ${describeMix(pool.freshNode.sizes, pool.freshNode.example)}</small>`,
      ],
      pool.nodes,
      pool.drifted,
      describeDevices(pool),
      ...['cpu', 'memory', 'pods'].map((resource) => usable(pool, resource)),
    ]),
  );
}

/** One page that needs no other file, runs no script, and may load nothing. */
export function reportPage(scene: WholeScene): string {
  const { source, now, age, stored, controls, rollouts, summary } = scene;
  const gangs = gangSpans(scene);
  const { nodes, evictions } = surveyFleet(scene);
  const facts = [
    formatTime(now),
    `from ${source}`,
    stored && `${controls.policy.mode} mode`,
    age !== undefined && `data ${formatDuration(age)} old`,
  ];
  const gate = closedGate(scene);
  const faults = listFaults(scene);
  const byRepairs = previewsOf(scene).repair.evictions;
  const leaving = new Set([...evictions, ...byRepairs.map(({ pod }) => pod)].map(keyOf));
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>GPU fleet · Drover</title>
<style>${STYLE}</style>
<h1>GPU fleet</h1>
<p class="soft">${facts.filter(Boolean).join(' · ')}</p>
${[stalenessOf(scene), gate && `Evictions are not carried out: ${gate}`].map((alert) => alert && html`<p class="alert">${alert}</p>`)}
${tiles(nodes, faults, leaving.size)}
${faultSection(faults, byRepairs, scene)}
<section id="evictions"><h2>Evictions for device taints</h2>${evictionTable(evictions, scene)}</section>
${rollouts.length > 0 && html`<section id="rollouts"><h2>Rollouts</h2>${rollouts.map(rollout)}</section>`}
${summary && summarySections(summary)}
${gangSection(gangs, nodes)}
<section id="pools"><h2>Pools</h2>${poolTable(planPools(scene, now))}</section>
<section id="nodes"><h2>Nodes and devices</h2>${grid(nodes, gangs)}</section>
</html>
`.markup;
}
