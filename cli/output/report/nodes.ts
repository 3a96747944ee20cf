// The report's cards of nodes, and the gangs that span them.

import { groupBy, sortBy } from '../../../shared/model/collections.ts';
import type { DeviceState, GangSpan, NodeTile } from '../../insight/fleet.ts';
import { counted } from '../terminal.ts';
import { folded, type Html, html, table } from './html.ts';

const LEGEND: Record<DeviceState, string> = {
  busy: 'in use',
  free: 'free',
  tainted: 'tainted',
  evicting: 'tainted, and evicts a pod',
  missing: 'not allocatable',
  untracked: 'its use is not known',
};

/** Of a pool. In a larger one, the nodes that need a look come first, and are never folded away. */
const MOST_CARDS = 60;
const MOST_CHIPS = 32;

const needsALook = ({ state, devices }: NodeTile) =>
  state !== 'fine' || devices.some((device) => ['tainted', 'evicting', 'missing'].includes(device.state));

export function nodeGrid(nodes: NodeTile[], gangs: GangSpan[]): Html {
  const gangsOn = groupBy(
    gangs.flatMap(({ gang, nodes: own }) => own.map((node) => ({ gang, node }))),
    ({ node }) => node,
  );
  const used = new Set(nodes.flatMap(({ devices }) => devices.map(({ state }) => state)));
  const legend = Object.entries(LEGEND).filter(([state]) => used.has(state as DeviceState));
  const card = ({ name, state, label, reason, devices }: NodeTile) => {
    const squares = devices.map(
      (each) => html`<span class="device ${each.state}" role="img" title="${each.description}"></span>`,
    );
    const notes = [
      label && html`<small>${label}</small>`,
      gangsOn.get(name)?.map(({ gang }) => html`<small class="gang">${gang}</small>`),
    ];
    return html`<div class="node ${state}" title="${reason}"><b>${name}</b><div class="devices">${squares}</div>${notes}</div>`;
  };
  const cards = (members: NodeTile[]) =>
    folded(
      members.length > MOST_CARDS ? sortBy(members, (tile) => [!needsALook(tile)]) : members,
      (some) => html`<div class="grid">${some.map(card)}</div>`,
      Math.max(MOST_CARDS, members.filter(needsALook).length),
    );
  return html`<p class="legend">${legend.map(([state, text]) => html`<span><span class="device ${state}"></span> ${text}</span>`)}</p>
${[...groupBy(nodes, ({ group, pool }) => group ?? pool)].map(
  ([heading, members]) =>
    html`<h3>${heading ?? 'In no pool'} · ${counted(members.length, 'node')}</h3>${cards(members)}`,
)}`;
}

export function gangTable(gangs: GangSpan[], tiles: NodeTile[]) {
  const troubled = new Map(tiles.filter(({ state }) => state !== 'fine').map((tile) => [tile.name, tile]));
  const chip = (node: string) => {
    const { state, label } = troubled.get(node) ?? {};
    return html`<span class="chip ${state}">${node}${label && ` · ${label}`}</span>`;
  };
  const troubledFirst = (nodes: string[]) => sortBy(nodes, (node) => [!troubled.has(node)]);
  const sorted = sortBy(gangs, ({ nodes }) => [!nodes.some((node) => troubled.has(node))]);
  return table(sorted, ({ gang, gpus, nodes }) => ({
    Gang: gang,
    GPUs: gpus,
    Nodes: nodes.length,
    Spans: folded(troubledFirst(nodes), (some) => html`${some.map(chip)}`, MOST_CHIPS),
  }));
}
