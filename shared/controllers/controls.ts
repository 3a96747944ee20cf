import { entryOf } from '../model/collections.ts';
import { pauseOf, type Signature } from '../model/controls.ts';
import { InputError } from '../model/errors.ts';
import { type NodeRow, operationOf, withOperation } from '../model/node-row.ts';
import type { Notice } from '../model/notices.ts';
import type { Policy } from '../model/policy.ts';
import { diffPolicies } from '../model/policy-diff.ts';
import { rolloutSource } from '../model/request.ts';
import { idleState, stateName } from '../model/states.ts';
import { loadCheckpoints } from '../projection/checkpoints.ts';
import { hasStoredPolicy, loadControls, storePolicy, updateBreaker, updatePauses } from '../projection/controls.ts';
import { fitsInItem } from '../projection/dynamo-items.ts';
import { nodeRows } from '../projection/operations.ts';
import type { Table } from '../projection/table.ts';
import { notify, publishClusterEvents } from './notify.ts';
import type { Ports } from './ports.ts';

export type ControlPorts = Pick<Ports, 'clock' | 'table' | 'bus' | 'log'>;

export type Who = Omit<Signature, 'at'>;
type Change = Pick<Notice, 'object' | 'message' | 'detail'>;

/** Records what an operator changed, if anything, and has everything decided afresh. */
export async function announce(ports: ControlPorts, change: Change | undefined, who: Who) {
  if (change) {
    const message = `${change.message} by ${who.by}${who.reason ? `: ${who.reason}` : ''}`;
    const { policy } = await loadControls(ports.table);
    const detail = { ...change.detail, ...who };
    await notify(ports, policy, [{ type: 'ControlChanged', object: change.object, message, detail }]);
  }
  // Also when nothing changed: the last try may have died between its write and this.
  await publishClusterEvents(ports, [{ type: 'PolicyChanged', detail: {} }]);
}

/** A table with no policy, that has never followed a cluster, has no mode to change. */
const isUnused = async (table: Table) =>
  !(await hasStoredPolicy(table)) && Object.keys(await loadCheckpoints(table)).length === 0;

function describePolicyChange(replaced: Policy, policy: Policy, unused: boolean) {
  const changes = diffPolicies(replaced, policy);
  // Two large policies may not fit where one does.
  const diff = fitsInItem({ changes }) ? { changes } : { truncated: true };
  const applied = `applied in ${policy.mode} mode`;
  if (unused || replaced.mode === policy.mode) return { object: 'policy', message: applied, detail: diff };
  const detail = { ...diff, change: 'mode', mode: policy.mode, previousMode: replaced.mode };
  return { object: 'policy', message: `${applied}, in place of ${replaced.mode},`, detail };
}

/** Returns whether the policy differs from the one stored before. */
export async function applyPolicy(ports: ControlPorts, policy: Policy, by: string): Promise<boolean> {
  const unused = await isUnused(ports.table);
  const replaced = await storePolicy(ports.table, policy, ports.clock.now());
  await announce(ports, replaced && describePolicyChange(replaced, policy, unused), { by });
  return !!replaced;
}

/** Sets a pause or, with no signature, lifts it. A pause that stands keeps its signature. */
async function switchPause(ports: ControlPorts, rollout: string | undefined, who: Who, signature?: Signature) {
  const { before, after } = await updatePauses(ports.table, (pauses) => {
    if (!!pauseOf(pauses, rollout) === !!signature) return pauses;
    if (rollout === undefined) return { ...pauses, all: signature };
    const { [rollout]: lifted, ...others } = pauses.rollouts;
    return { ...pauses, rollouts: signature ? { ...others, [rollout]: signature } : others };
  });
  const changed = before !== after;
  const object = rollout === undefined ? 'drover' : `rollout/${rollout}`;
  const change = signature ? 'paused' : 'resumed';
  await announce(ports, changed ? { object, message: change, detail: { change } } : undefined, who);
  return { left: after, changed };
}

/** Pauses one rollout, or with none named everything. Returns the pause that stands, which may be an earlier one. */
export async function pause(ports: ControlPorts, rollout: string | undefined, who: Who) {
  const known = (await loadControls(ports.table)).policy.rollouts.map(({ name }) => name);
  if (rollout !== undefined && !known.includes(rollout)) {
    const others = known.length > 0 ? `it has ${known.join(', ')}` : 'it has none';
    throw new InputError(`the policy has no rollout "${rollout}"; ${others}. With no name, everything is paused`);
  }
  const signature: Signature = { ...who, at: ports.clock.now() };
  const { left, changed } = await switchPause(ports, rollout, who, signature);
  return { pause: pauseOf(left, rollout) ?? signature, changed };
}

/** Lifts the pause of one rollout, or with none named the pause of everything. Returns the pauses that are left. */
export const resume = (ports: ControlPorts, rollout: string | undefined, who: Who) => switchPause(ports, rollout, who);

/** Empties the breaker's count and closes it. Returns whether it had tripped. */
export async function resetBreaker(ports: ControlPorts, who: Who): Promise<boolean> {
  const { before } = await updateBreaker(ports.table, () => ({
    nodes: {},
    lastReset: { ...who, at: ports.clock.now() },
  }));
  await announce(ports, { object: 'breaker', message: 'reset' }, who);
  return before.tripped !== undefined;
}

/** Sends a failed node round again, in the slot that it holds, or queues a released one again. Returns the rollout's name. */
export async function retryNode(ports: ControlPorts, node: string, who: Who): Promise<string> {
  const failedIn = (row?: NodeRow) => {
    const { source, phase } = (row?.deletedAt === undefined && row?.operation) || {};
    return source?.kind === 'rollout' && phase?.kind === 'held' && !row?.upgrades[source.name]?.off
      ? source
      : undefined;
  };
  const releasedIn = (row?: NodeRow) => row?.requests.find(({ blocker }) => blocker?.code === 'released')?.source.name;
  const { before, after } = await nodeRows.update(ports.table, node, (row) => {
    const source = failedIn(row);
    if (source) return withOperation(row, source, () => ({ command: { kind: 'retry' } }));
    const name = releasedIn(row) ?? '';
    const status = entryOf(row?.upgrades, name);
    return row && status
      ? { ...row, upgrades: { ...row.upgrades, [name]: { ...status, releasedFor: undefined } } }
      : row;
  });
  if (after?.deletedAt !== undefined)
    throw new InputError(`node ${node} is gone; "drover release" gives up waiting for its successor`);
  const rollout = failedIn(after)?.name ?? releasedIn(before);
  if (!rollout) {
    const states = Object.entries(after?.upgrades ?? {}).map(([name, status]) => {
      const operation = operationOf(after, rolloutSource(name));
      const state = operation ? stateName(operation) : idleState(status);
      return status.off ? `${name} is switched off` : `it is ${state ?? 'not judged yet'} in ${name}`;
    });
    throw new InputError(`node ${node} has no failed upgrade to retry: ${states.join(', ') || 'it is in no rollout'}`);
  }
  await announce(ports, { object: `node/${node}`, message: `${rollout}: retried` }, who);
  return rollout;
}
