import { describeCause } from '../../../shared/engine/disruption/explain.ts';
import { listFaults } from '../../../shared/engine/health/list.ts';
import { approximate, parseQuantity } from '../../../shared/engine/kube/quantity.ts';
import { describeMix } from '../../../shared/engine/pools/example.ts';
import { type PlannedPool, planPools } from '../../../shared/engine/pools/plan.ts';
import { describeShortages } from '../../../shared/engine/pools/usable-resources.ts';
import type { PlannedEviction } from '../../../shared/engine/preview/evictions.ts';
import type { RepairPicture, RolloutPicture } from '../../../shared/engine/preview/plan.ts';
import { shortName, workloadKey } from '../../../shared/engine/workloads/names.ts';
import { groupBy } from '../../../shared/model/collections.ts';
import type { Eviction } from '../../../shared/model/eviction.ts';
import { isSerious, type PublicFault } from '../../../shared/model/fault.ts';
import { poolId } from '../../../shared/model/fleet.ts';
import { keyOf } from '../../../shared/model/kinds.ts';
import { phaseOfState } from '../../../shared/model/states.ts';
import { someOf } from '../../../shared/model/text.ts';
import { formatDuration, formatTime, type Instant, relative } from '../../../shared/model/time.ts';
import { type NodeTile, surveyFleet } from '../../insight/fleet.ts';
import { closedGate } from '../../insight/gate.ts';
import { previewsOf, type Scene, type WholeScene } from '../../insight/scene.ts';
import { stalenessOf } from '../../insight/staleness.ts';
import {
  countRepairs,
  countUpgrades,
  heldFirst,
  NO_REPAIR_BLOCK,
  seriousFirst,
  standingOf,
  statusRow,
} from '../faults.ts';
import { describeDevices, readable } from '../pool-rows.ts';
import { figure } from '../terminal.ts';
import { bad, type Html, html, section, soft, table } from './html.ts';
import { gangTable, nodeGrid } from './nodes.ts';
import { STYLE } from './style.ts';
import { summarySections } from './summary.ts';

function tiles(nodes: NodeTile[], faults: PublicFault[], evictions: number): Html {
  const devices = nodes.flatMap((node) => node.devices);
  const inState = (items: { state: string }[], ...states: string[]) =>
    items.filter(({ state }) => states.includes(state)).length;
  const tile = (count: number, label: string, alarming = false) =>
    html`<div class="tile ${alarming && count > 0 && 'bad'}"><b>${figure(count)}</b>${label}</div>`;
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

function time(at: Instant, now: Instant, isOverdue = false): Html {
  const exact = formatTime(at);
  return html`<time class="${isOverdue && 'overdue'}" datetime="${exact}" title="${exact}">${relative(at, now)}</time>`;
}

function faultTable(faults: PublicFault[], { now, controls }: Scene) {
  const rows = table(seriousFirst(faults), (fault) => ({
    Node: fault.node,
    Fault: html`<b class="${isSerious(fault) && 'overdue'}">${fault.code}</b>`,
    Source: fault.source,
    Remedy: fault.remedy,
    Since: time(Date.parse(fault.since), now),
    Standing: [standingOf(fault), fault.detail && html`<br><small>${fault.detail}</small>`],
  }));
  const isIdle = !controls.policy.repair && faults.some(isSerious);
  return [rows ?? soft('No source reports a fault.'), isIdle && soft(NO_REPAIR_BLOCK)];
}

function repairSection(repairs: RepairPicture, evictions: PlannedEviction[]) {
  const leaving = groupBy(evictions, ({ node }) => node.row.name);
  const podsOn = (node: string) => someOf(leaving.get(node)?.map(({ pod }) => keyOf(pod)) ?? [], 2) || '-';
  const rows = table(heldFirst(repairs.nodes), (node) =>
    statusRow(node, {
      'Pods to evict': podsOn(node.name),
    }),
  );
  return section('repairs', `Repairs: ${countRepairs(repairs)}`, rows);
}

function evictionTable(evictions: Eviction[], { now, evictions: records }: Scene) {
  if (evictions.length === 0) return soft('No device taint evicts a pod.');
  const blocked = new Map(records.map(({ uid, blockedBy }) => [uid, blockedBy && bad(`Blocked: ${blockedBy}`)]));
  return table(evictions, (each) => ({
    Pod: keyOf(each),
    Workload: shortName(workloadKey(each)) ?? 'none',
    Node: each.node,
    Due: time(each.at, now, each.at <= now),
    Why: [describeCause(each.causes[0]), blocked.get(each.uid) && html`<br>${blocked.get(each.uid)}`],
  }));
}

function rollout(picture: RolloutPicture): Html {
  const { name, phase, total, done, inProgress, failed, limit, nodes } = picture;
  const moving = heldFirst(nodes).filter(({ state, blocker }) => phaseOfState(state) || blocker === 'jobs-finishing');
  const parts = { done, upgrading: inProgress - failed, failed };
  const bar = Object.entries(parts).map(
    ([part, count]) => html`<span class="${part}" style="width:${((100 * count) / (total || 1)).toFixed(2)}%"></span>`,
  );
  return html`<div class="card"><b>${name}</b> is ${phase}: ${countUpgrades(picture)}
<div class="bar">${bar}</div>
${limit && soft(`Limit: ${limit}`)}${table(moving, (node) => statusRow(node, {}))}</div>`;
}

/** CPU in cores, which compare at a glance where `190950m` of `192` does not. */
const shown = (resource: string, amount?: string) =>
  resource === 'cpu' && amount ? approximate(parseQuantity(amount)) : readable(resource, amount);

function poolRow(pool: PlannedPool) {
  const { freshNode: node } = pool;
  const usable = (resource: string) =>
    node &&
    html`<b>${shown(resource, node.usable[resource])}</b> <small>of ${shown(resource, node.capacity[resource])}</small>`;
  return {
    Pool: [
      poolId(pool),
      !!node?.shortages.length && html`<br>${bad(describeShortages(node.shortages))}`,
      node?.sizes && html`<br><small>It ${describeMix(node.sizes, node.example)}</small>`,
    ],
    Nodes: pool.nodes,
    Drifted: pool.drifted,
    Devices: describeDevices(pool),
    'Usable CPU on a fresh node': usable('cpu'),
    'Usable memory': usable('memory'),
    'Usable pods': usable('pods'),
  };
}

/** One page that needs no other file, runs no script, and may load nothing. */
export function reportPage(scene: WholeScene): string {
  const { source, now, age, stored, controls, repairs, rollouts, summary } = scene;
  const { nodes, gangs, evictions } = surveyFleet(scene);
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
${soft(facts.filter(Boolean).join(' · '))}
${[stalenessOf(scene), gate && `Evictions are not carried out: ${gate}`].map((alert) => alert && html`<p class="alert">${alert}</p>`)}
${tiles(nodes, faults, leaving.size)}
${section('faults', 'Faults', faultTable(faults, scene))}
${repairs && repairSection(repairs, byRepairs)}
${section('evictions', 'Evictions for device taints', evictionTable(evictions, scene))}
${section('rollouts', 'Rollouts', rollouts.length > 0 && rollouts.map(rollout))}
${summary && summarySections(summary)}
${section('gangs', 'Gangs', gangTable(gangs, nodes))}
${section('pools', 'Pools', table(planPools(scene, now), poolRow) ?? soft("No node has a pool's label."))}
${section('nodes', 'Nodes and devices', nodeGrid(nodes, gangs))}
</html>
`.markup;
}
