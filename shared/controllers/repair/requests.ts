// What a person asks of a repair. Each is stored in the node's row, and its next step carries it out.

import { isStated, repairPolicyFor, seriousFaults } from '../../engine/health/faults.ts';
import { unique } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import type { Signature } from '../../model/controls.ts';
import { InputError } from '../../model/errors.ts';
import type { RepairRequest } from '../../model/fault.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { isCallPending, isUnderRepair } from '../../model/repair.ts';
import { someOf } from '../../model/text.ts';
import { formatTime } from '../../model/time.ts';
import { loadControls } from '../../projection/controls.ts';
import { loadObject } from '../../projection/objects.ts';
import { loadNodeRows, nodeRows } from '../../projection/operations.ts';
import { announce, type ControlPorts, type Who } from '../controls.ts';

async function knownNode({ table }: ControlPorts, name: string) {
  const node = await loadObject(table, 'Node', name);
  if (!node) throw new InputError(`there is no node ${name}`);
  return node;
}

/** Has a node repaired as for a confirmed fault, or a held one tried again. Returns its row as it was. */
export async function requestRepair(
  ports: ControlPorts,
  name: string,
  { remedy, before }: Pick<RepairRequest, 'remedy' | 'before'>,
  who: Who,
): Promise<NodeRow> {
  const [node, { policy }] = await Promise.all([knownNode(ports, name), loadControls(ports.table)]);
  if (!policy.repair) throw new InputError('the policy has no repair block; add "repair: {}" and apply it');
  if (!repairPolicyFor(policy, node))
    throw new InputError(`node ${name} does not match repair.nodeSelector, ${policy.repair.nodeSelector}`);
  const requested = { ...who, at: ports.clock.now(), remedy, before };
  const { before: row } = await nodeRows.update(ports.table, name, (stored) => {
    if (!stored?.health || stored.uid !== node.uid) return stored;
    const repair = stored.repair && {
      ...stored.repair,
      retry: stored.repair.state === 'held' || undefined,
      released: undefined,
    };
    return { ...stored, health: { ...stored.health, requested, release: undefined }, repair };
  });
  if (!row?.health || row.uid !== node.uid)
    throw new InputError(
      `Drover has seen no accelerators on node ${name}, and repairs only nodes that have or had some`,
    );
  const message = `a ${remedy === 'reboot' ? 'reboot' : 'replacement'}${before === undefined ? '' : ` before ${formatTime(before)}`} was asked for`;
  await announce(ports, { object: `node/${name}`, message }, who);
  return row;
}

/** Ends a node's repair without proof, and silences its signals until they change. Returns its row as it was. */
export async function releaseNode(ports: ControlPorts, name: string, who: Who): Promise<NodeRow> {
  await knownNode(ports, name);
  const release = { ...who, at: ports.clock.now() };
  const { before, after } = await nodeRows.update(ports.table, name, (row) => {
    if (!row?.health || !(row.repair || row.health.requested || seriousFaults(row).length > 0)) return row;
    const repair = isUnderRepair(row.repair) ? { ...row.repair, released: release } : undefined;
    return { ...row, health: { ...row.health, release, requested: undefined }, repair };
  });
  if (!before || before === after)
    throw new InputError(`node ${name} has no fault that calls for a remedy, and is not in repair`);
  await announce(ports, { object: `node/${name}`, message: 'released' }, who);
  return before;
}

/** The row once the faults that monitors have raised, or only those of one code, are set aside. */
function withFaultsReleased(row: NodeRow | undefined, code: string | undefined, release: Signature) {
  const faults = seriousFaults(row);
  const named = faults.filter((fault) => (code === undefined ? !isStated(fault) : isSameCode(fault.code, code)));
  if (!row?.health || named.length === 0 || isCallPending(row.repair)) return row;
  const ends = named.length === faults.length;
  const ended = isUnderRepair(row.repair) ? { ...row.repair, released: release } : undefined;
  const health = { ...row.health, release: ends ? release : { ...release, codes: named.map((fault) => fault.code) } };
  return { ...row, health, repair: ends ? ended : row.repair };
}

const isSameCode = (a: string, b: string) =>
  a.replaceAll(' ', '').toLowerCase() === b.replaceAll(' ', '').toLowerCase();

/**
 * Sets aside, on every node, the faults that monitors have raised, or only those of one code. A node whose machine is
 * being rebooted or replaced is left out: a job that landed there would be killed.
 */
export async function releaseFaults(ports: ControlPorts, code: string | undefined, who: Who) {
  const release = { ...who, at: ports.clock.now() };
  const rows = await loadNodeRows(ports.table);
  const concerned = rows.filter((row) => withFaultsReleased(row, code, release) !== row);
  const inHand = rows.filter(({ repair }) => isCallPending(repair)).map(({ name }) => name);
  if (concerned.length === 0 && code !== undefined) {
    const codes = unique(rows.flatMap(seriousFaults).map((fault) => fault.code));
    if (!codes.some((each) => isSameCode(each, code)))
      throw new InputError(
        `no node has the fault "${code}"; ${codes.length > 0 ? `there are ${codes.join(', ')}` : 'there are none'}`,
      );
  }
  const released = await mapLimited(concerned, 16, async ({ name }) => {
    const { before, after } = await nodeRows.update(ports.table, name, (row) => withFaultsReleased(row, code, release));
    return before === after ? [] : [name];
  });
  const nodes = released.flat().sort();
  const message = `${code ?? 'every fault'} released on ${someOf(nodes, 10)}`;
  await announce(ports, nodes.length > 0 ? { object: 'repair/fault', message } : undefined, who);
  return { nodes, inHand: inHand.sort() };
}
