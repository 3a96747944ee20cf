// What a person asks of a repair. Each is stored in the node's row, and its next step carries it out.

import { isPlannedWork, repairPolicyFor, seriousFaults } from '../../engine/health/faults.ts';
import { unique } from '../../model/collections.ts';
import { mapLimited } from '../../model/concurrency.ts';
import type { Signature } from '../../model/controls.ts';
import { InputError } from '../../model/errors.ts';
import type { RepairRequest } from '../../model/fault.ts';
import { type NodeRow, operationOf, requestOf, withOperation } from '../../model/node-row.ts';
import { type Command, isCallPending } from '../../model/operation.ts';
import { REPAIR } from '../../model/request.ts';
import { someOf } from '../../model/text.ts';
import { formatTime } from '../../model/time.ts';
import { loadControls } from '../../projection/controls.ts';
import { loadObject } from '../../projection/objects.ts';
import { nodeRows } from '../../projection/operations.ts';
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
  if (remedy === 'test' && policy.repair.tests.length === 0)
    throw new InputError('the policy has no repair.tests, so there is nothing to test the node with');
  const requested = { ...who, at: ports.clock.now(), remedy, before };
  const { before: row } = await nodeRows.update(ports.table, name, (stored) => {
    if (!stored?.health || stored.uid !== node.uid) return stored;
    const asked = { ...stored, health: { ...stored.health, requested, release: undefined } };
    return withOperation(asked, REPAIR, ({ phase }) => ({
      command: phase.kind === 'held' ? { kind: 'retry' } : undefined,
    }));
  });
  if (!row?.health || row.uid !== node.uid)
    throw new InputError(
      `Drover has seen no accelerators on node ${name}, and repairs only nodes that have or had some`,
    );
  const message = `a ${remedy === 'replace' ? 'replacement' : remedy}${before === undefined ? '' : ` before ${formatTime(before)}`} was asked for`;
  await announce(ports, { object: `node/${name}`, message }, who);
  return row;
}

/** The row with its repair ended by a person, or taken out of the queue if it has yet to start. */
function withRepairReleased(row: NodeRow, release: Signature): NodeRow | undefined {
  if (operationOf(row, REPAIR)) return withOperation(row, REPAIR, () => ({ command: { kind: 'release', ...release } }));
  return { ...row, requests: row.requests.filter(({ source }) => source.kind !== 'repair') };
}

/** What `drover release` does to a rollout's operation: it ends a `hold`, and lets off a node that has failed or waits. */
export function rolloutCommandOf({ operation, upgrades }: NodeRow, release: Signature): Command | undefined {
  if (operation?.source.kind !== 'rollout') return undefined;
  const { phase, blocker, source, test } = operation;
  if (blocker?.code === 'awaits-release') return { kind: 'proceed', reason: `released by ${release.by}` };
  const waits = phase.kind === 'held' || ['awaits-person', 'awaits-successor'].includes(blocker?.code ?? '');
  // A driver that is out of date would only be queued again.
  return waits && (upgrades[source.name]?.machine || test) ? { kind: 'release', ...release } : undefined;
}

/**
 * Ends a node's wait for a person in a rollout. Failing that, it ends its repair without proof, and silences its
 * signals until they change. Returns its row as it was.
 */
export async function releaseNode(ports: ControlPorts, name: string, who: Who): Promise<NodeRow> {
  const release = { ...who, at: ports.clock.now() };
  const { before, after } = await nodeRows.update(ports.table, name, (row) => {
    const command = row && rolloutCommandOf(row, release);
    if (row?.operation && command) return { ...row, operation: { ...row.operation, command } };
    if (!row?.health || !(requestOf(row, REPAIR) || row.health.requested || seriousFaults(row).length > 0)) return row;
    return withRepairReleased({ ...row, health: { ...row.health, release, requested: undefined } }, release);
  });
  if (!before || before === after) {
    await knownNode(ports, name);
    const { source, reason } = before?.operation ?? {};
    const rollout = source ? `; the rollout ${source.name} has it, and waits for no release: ${reason}` : '';
    throw new InputError(`node ${name} has no fault that calls for a remedy, and is not in repair${rollout}`);
  }
  await announce(ports, { object: `node/${name}`, message: 'released' }, who);
  return before;
}

/** The row once the faults that monitors have raised, or only those of one code, are set aside. */
function withFaultsReleased(row: NodeRow | undefined, code: string | undefined, release: Signature) {
  const faults = seriousFaults(row);
  const named = faults.filter((fault) => (code === undefined ? !isPlannedWork(fault) : isSameCode(fault.code, code)));
  if (!row?.health || named.length === 0 || isCallPending(row.operation)) return row;
  const ends = named.length === faults.length;
  const health = { ...row.health, release: ends ? release : { ...release, codes: named.map((fault) => fault.code) } };
  return ends ? withRepairReleased({ ...row, health }, release) : { ...row, health };
}

const isSameCode = (a: string, b: string) =>
  a.replaceAll(' ', '').toLowerCase() === b.replaceAll(' ', '').toLowerCase();

/**
 * Sets aside, on every node or `only` on some, the faults that monitors have raised, or only those of one code. A node whose machine is
 * being rebooted or replaced is left out: a job that landed there would be killed.
 */
export async function releaseFaults(ports: ControlPorts, code: string | undefined, who: Who, only?: string[]) {
  const release = { ...who, at: ports.clock.now() };
  const rows = (await nodeRows.load(ports.table)).filter(({ name }) => only?.includes(name) ?? true);
  const concerned = rows.filter((row) => withFaultsReleased(row, code, release) !== row);
  const inHand = rows.filter((row) => isCallPending(operationOf(row, REPAIR))).map(({ name }) => name);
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
