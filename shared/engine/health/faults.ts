// From signals to faults: what is confirmed, what stays, and what is over.

import { DEFAULT_REPAIR } from '../../model/default-policy.ts';
import { type Fault, isSerious, type NodeHealth, type Signal } from '../../model/fault.ts';
import { type NodeRow, operationOf } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { isLeftToTests, isPastDrain } from '../../model/operation.ts';
import type { Policy } from '../../model/policy.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';
import { REPAIR } from '../../model/request.ts';
import { parseSelector } from '../../model/selector.ts';
import { REPAIR_LABEL } from '../../model/states.ts';
import { days, earliest, type Instant, seconds } from '../../model/time.ts';
import type { NodeState } from '../fleet-view.ts';
import { matchesLabels } from '../kube/selectors.ts';
import { isFlapping, withOnsets } from './flaps.ts';
import { acceptedInventory, hasAccelerators, pluginDoubtedUntil, takeInventory } from './inventory.ts';
import { faultNotices } from './notices.ts';
import { withPolicy } from './reader.ts';
import { isSameSignal, signalsOf } from './signals.ts';
import { SHORTFALL } from './sources/device-plugin.ts';
import { notReadyShownAt } from './sources/kubelet.ts';

/** How long a fault that can wait may do so, unless its source says. */
const PATIENCE = days(7);

/** The policy's `repair` block, if it covers the node. */
export function repairPolicyFor({ repair }: Policy, { labels }: Node): RepairPolicy | undefined {
  return !repair?.nodeSelector || matchesLabels(parseSelector(repair.nodeSelector), labels) ? repair : undefined;
}

/** The faults that call for a remedy, confirmed or not. */
export const seriousFaults = (row: NodeRow | undefined): Fault[] => row?.health?.faults.filter(isSerious) ?? [];

/** Those that a repair is for. */
export const faultsToRepair = (row: NodeRow): Fault[] =>
  seriousFaults(row).filter(
    ({ confirmedAt, carried, withdrawn, owed }) => confirmedAt !== undefined && !carried && (owed || !withdrawn),
  );

/** A request from a person or the cloud. No monitor raised it, so it needs no confirming, and is over when it is withdrawn. */
export const isPlannedWork = ({ source }: Signal) => source === 'aws' || source === 'person';

/** How long a signal must stand before it is confirmed. */
const waitFor = (signal: Signal, policy: RepairPolicy) =>
  seconds(signal.afterSeconds ?? (isPlannedWork(signal) ? 0 : policy.afterSeconds));

/** A reboot does nothing about a machine's retirement, or about work on its host. */
const outlastsReboot = ({ source, code }: Signal) => source === 'aws' && code !== 'instance-reboot';

/** What a reboot leaves of a fault. The kubelet counts devices afresh, but a monitor may not have looked again. */
function afterReboot(fault: Fault, signal: Signal | undefined): Fault[] {
  if (fault.remedy === 'hold' && fault.confirmedAt !== undefined) return [fault];
  if (!signal || fault.withdrawn) return [];
  if (outlastsReboot(fault) || fault.source === 'person') return [fault];
  return signal.detail === fault.detail && fault.code !== SHORTFALL ? [{ ...fault, carried: true }] : [];
}

interface Circumstances {
  policy: RepairPolicy;
  /** Whether the policy repairs this node, and whether in earnest. */
  repairing: 'no' | 'observe' | 'enforce';
  restarting: boolean;
  /** There is no earlier look to go by, so the source's own time is taken. */
  firstLook: boolean;
  fromDump: boolean;
  underRepair: boolean;
  /** The signals that have just begun once too often. */
  flapping: Signal[];
  now: Instant;
}

function standing(signal: Signal, earlier: Fault | undefined, given: Circumstances): Fault {
  const { policy, repairing, restarting, firstLook, fromDump, underRepair, flapping, now } = given;
  // One that was set aside is a new fault once it changes, and so is one that was harmless.
  const setAside = earlier?.carried || earlier?.silenced;
  const renewed = setAside ? earlier.detail !== signal.detail : earlier?.remedy === 'none' && signal.remedy !== 'none';
  const known = renewed ? undefined : earlier;
  const since = known?.since ?? Math.min(now, (firstLook ? signal.since : undefined) ?? now);
  // The drain itself ends the use of a withdrawn GPU, and must not make the fault one that can wait.
  const staysUrgent =
    underRepair &&
    signal.code === SHORTFALL &&
    known?.confirmedAt !== undefined &&
    !known.canWait &&
    policy.codes[SHORTFALL]?.urgent !== false;
  const canWait = staysUrgent ? undefined : signal.canWait;
  const fault: Fault = {
    ...signal,
    since,
    canWait,
    deadline: signal.deadline ?? (canWait ? since + PATIENCE : undefined),
    carried: known ? known.carried : signal.carried,
    silenced: known?.silenced,
  };
  if (signal.remedy === 'none' || fault.carried || fault.silenced) return fault;
  const countedFrom = restarting ? undefined : (known?.countedFrom ?? (fromDump ? (signal.since ?? 0) : now));
  const wait = waitFor(signal, policy);
  const stood =
    (isPlannedWork(signal) && wait === 0) || (countedFrom !== undefined && now >= countedFrom + wait && !signal.unread);
  const confirmedAt = known?.confirmedAt ?? (stood || flapping.includes(signal) ? now : undefined);
  if (confirmedAt === undefined) return { ...fault, countedFrom };
  return {
    ...fault,
    confirmedAt,
    owedAt: repairing === 'enforce' && !canWait ? (known?.owedAt ?? now) : undefined,
    owed: repairing === 'enforce' || (repairing === 'observe' && known?.owed) || undefined,
  };
}

/** What is left of a fault whose signal has gone. */
function withdrawn(fault: Fault, { policy, repairing }: Circumstances): Fault[] {
  const { confirmedAt, carried, silenced, source, code } = fault;
  const named = policy.conditions.find(({ type }) => source === 'policy' && type === code);
  const ruled = withPolicy({ ...fault, remedy: named?.remedy ?? fault.remedy }, policy);
  if (confirmedAt === undefined || carried || silenced || isPlannedWork(fault) || ruled.remedy === 'none') return [];
  const deadline = ruled.canWait ? (ruled.deadline ?? ruled.since + PATIENCE) : undefined;
  return [{ ...ruled, deadline, withdrawn: true, owed: repairing === 'no' ? undefined : fault.owed }];
}

/** A fault belongs to the machine and its boot, so a Node that is created again starts with those of the last one. */
function healthOfBoot({ node, memory }: NodeState): NodeHealth | undefined {
  const health = memory?.machine?.health;
  return node.bootID && health?.bootID === node.bootID ? health : undefined;
}

/** A node that goes down for the action of its operation does as it should. */
function notReadySinceOf({ health, operation }: NodeRow, node: Node, now: Instant): Instant | undefined {
  const since = health?.notReadySince ?? (operation && isPastDrain(operation) ? undefined : now);
  return node.notReady && since !== undefined ? Math.min(since, node.settledAt ?? since) : undefined;
}

/** A node's faults, from what was known and what its sources say now. `confirmsAt` is when a wait next ends. */
export function decideHealth(row: NodeRow, state: NodeState, whole: Policy, now: Instant) {
  const { node } = state;
  const { accelerators } = whole;
  const repair = operationOf(row, REPAIR);
  const underRepair = !!repair;
  const known = row.health ?? healthOfBoot(state);
  if (!known && !hasAccelerators(state, accelerators) && !(REPAIR_LABEL in node.labels)) return { notices: [] };
  const { release, maintenance, faults: before = [] } = known ?? {};
  const rebooted = !!known?.bootID && !!node.bootID && node.bootID !== known.bootID;
  // The tests have passed, which sets aside the faults that called for them.
  const isTested = repair?.phase.kind === 'releasing' && repair.phase.outcome === 'done';
  const asked = known?.requested?.remedy;
  const isServed = asked === 'test' ? isTested : rebooted && asked !== 'hold';
  const requested = isServed || (release && !release.codes) ? undefined : known?.requested;
  const isReleased = (code: string) => !!release && (release.codes?.includes(code) ?? true);
  const policy = whole.repair ?? DEFAULT_REPAIR;
  const restarting = !!row.driverRestarting;

  const suspect = underRepair || before.some((fault) => isSerious(fault) && fault.code !== SHORTFALL);
  // Whoever releases a node accepts its count of GPUs, unless they release other codes only.
  const accepted = isReleased(SHORTFALL);
  const { inventory, changedLayout } = takeInventory(
    accepted ? acceptedInventory(known?.inventory) : known?.inventory,
    state,
    { names: accelerators, frozen: suspect && !accepted, restarting: restarting || rebooted },
    now,
  );
  const test = repair?.machine.bootID === node.bootID ? repair?.test?.last : undefined;
  const alerts = whole.alerts && (state.alerts ?? row.health?.alerts);
  const bootedAt = whole.alerts && (rebooted ? now : known?.bootedAt);
  const notReadySince = notReadySinceOf(row, node, now);
  const remembered = { inventory, maintenance, requested, alerts, bootedAt, notReadySince, test };
  const readings = { ...state, ...remembered, accelerators, policy, now };
  const signals = signalsOf({ ...readings, faults: rebooted ? [] : before });
  const signalOf = (fault: Fault) => signals.find((signal) => isSameSignal(signal, fault));
  const earlier = before
    .filter(({ code }) => !(changedLayout && code === SHORTFALL))
    .flatMap((fault) => (rebooted ? afterReboot(fault, signalOf(fault)) : fault));

  const isNew = (signal: Signal) => !before.some((fault) => isSameSignal(signal, fault) && fault.remedy !== 'none');
  const begun = signals.filter((each) => !restarting && each.remedy !== 'none' && !isPlannedWork(each) && isNew(each));
  const onsets = withOnsets(rebooted || release ? undefined : known?.onsets, begun, policy, now);
  const given: Circumstances = {
    policy,
    // Switching repair off and on again must not give back a node that it has taken.
    repairing: repairPolicyFor(whole, node) || underRepair ? whole.mode : 'no',
    restarting,
    firstLook: !known,
    fromDump: !!state.fromDump,
    underRepair,
    flapping: begun.filter((signal) => isFlapping(signal, onsets, policy)),
    now,
  };
  const all = [
    ...signals.map((signal) => {
      const fault = earlier.find((each) => isSameSignal(signal, each));
      // A source that now calls its confirmed fault harmless is believed no more than one that has fallen silent.
      const isRetracted = fault && signal.remedy === 'none' && signal.detail !== fault.detail;
      const [kept] = isRetracted ? withdrawn(fault, given) : [];
      return kept ?? standing(signal, fault, given);
    }),
    ...earlier.flatMap((fault) => (signalOf(fault) ? [] : withdrawn(fault, given))),
  ];
  const faults = all.flatMap((fault): Fault[] => {
    if (!isReleased(fault.code) && !(isTested && isLeftToTests(fault, repair))) return [fault];
    const { confirmedAt, countedFrom, owed, owedAt, ...unconfirmed } = fault;
    return fault.withdrawn ? [] : [{ ...unconfirmed, silenced: true }];
  });

  const health: NodeHealth = { bootID: node.bootID ?? known?.bootID, ...remembered, faults, onsets };
  const waits = [
    ...faults.flatMap((fault) => (fault.countedFrom === undefined ? [] : fault.countedFrom + waitFor(fault, policy))),
    pluginDoubtedUntil(inventory),
    pluginDoubtedUntil(inventory.rdma),
    notReadyShownAt(notReadySince, policy),
  ].filter((at = now) => at > now);
  const ending = rebooted ? 'rebooted' : 'cleared';
  const notices = faultNotices(node, row.health ? before : [], health, release ? 'released' : ending);
  return { health, notices, confirmsAt: earliest(waits) };
}
