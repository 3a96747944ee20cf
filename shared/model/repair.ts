import type { Signature } from './controls.ts';
import type { NodeHealth, Remedy } from './fault.ts';
import type { ObjectRef } from './kinds.ts';
import type { NodeOperation, OperationRef, Slots } from './operation.ts';
import type { Instant } from './time.ts';

export const REPAIR: OperationRef = { kind: 'repair', name: 'fault' };

export const REPAIR_LABEL = 'repair.drover/state';

/** Each state of a repair, and what the node's label says in it. */
export const REPAIR_LABELS = {
  pending: undefined,
  cordoning: 'draining',
  waiting: 'draining',
  draining: 'draining',
  rebooting: 'rebooting',
  replacing: 'replacing',
  validating: 'validating',
  held: 'held',
  releasing: undefined,
} as const;

export type RepairState = keyof typeof REPAIR_LABELS;

export type MachineRemedy = Exclude<Remedy, 'none'>;

/** The kind of the objects that are made from a template. */
export const remediationKind = ({ kind }: ObjectRef): string => kind.replace(/Template$/, '');

/** What a remediation object says has gone wrong. */
export interface RemediationError {
  message: string;
  /** Its operator has given up. */
  final: boolean;
}

/** One reboot or replacement. */
export interface Attempt {
  remedy: MachineRemedy;
  /** Names the attempt. */
  at: Instant;
  /** The faults that it is for. */
  codes: string[];
  /**
   * - `claimed`: stored before the provider is called. EC2 cannot tell a repeat, so one that stays so is never made again.
   * - `made`: the provider has accepted it, or the node has been seen to reboot.
   * - `refused`: the provider will not do it.
   */
  call?: 'claimed' | 'made' | 'refused';
  /** The node has rebooted since. */
  done?: boolean;
  /** Why the last call came to nothing. */
  error?: string;
}

export type RepairOutcome = 'repaired' | 'replaced' | 'released' | 'cancelled' | 'postponed';

export interface NodeRepair extends NodeOperation<RepairState> {
  state: RepairState;
  /** The boot that is being repaired, or validated. */
  bootID?: string;
  /** The codes of the faults that it is for, which a reboot clears from the node's health. */
  codes: string[];
  /** When the first of them began. */
  faultSince: Instant;
  startedAt?: Instant;
  urgent?: boolean;
  /** When one that is not urgent must be done. */
  before?: Instant;
  /** It is pending, and wants a slot now. */
  due?: boolean;
  /** When it began to want its slot. */
  dueSince?: Instant;
  /** A person asked for it, so it may take over a failed upgrade. */
  requested?: boolean;
  attempt?: Attempt;
  /** The object that the template provider made, until it is deleted. */
  remediation?: ObjectRef;
  /** The node has rebooted since the repair began. */
  rebooted?: boolean;
  /** How long after a boot the slowest monitor that saw its faults has checked again. */
  firstCheckSeconds?: number;
  /** Since when it has passed validation. */
  goodSince?: Instant;
  /**
   * What it is held for, which decides how it goes on by itself.
   * - `policy`: repair is switched off for it.
   * - `owner`: another controller has begun on it.
   * - `drain`: pods did not leave.
   * - `person`: the provider is manual.
   * - `provider`: the provider cannot reboot such a node, so it was not drained.
   * - `remedy`: none is left to try.
   * - `machine`: the provider refused, or the machine did not come back or go.
   * - `validation`: it is not shown to be well.
   * - `record`: it bears a repair's marks, of which the table knows nothing.
   */
  heldFor?: 'policy' | 'owner' | 'drain' | 'person' | 'provider' | 'remedy' | 'machine' | 'validation' | 'record';
  /** Set while it is releasing. */
  outcome?: RepairOutcome;
  /** It ended before its node was seen to be marked, and a patch that marks it may be on its way until then. */
  markableUntil?: Instant;
  /** An urgent fault needs its slot. */
  displaced?: boolean;
  /** Set by `drover repair`. */
  retry?: boolean;
  /** Set by `drover release`. */
  released?: Signature;
}

/** Whether the node holds a slot. A held node does. */
export const isUnderRepair = (
  repair: NodeRepair | undefined,
): repair is NodeRepair & { state: Exclude<RepairState, 'pending'> } => !!repair && repair.state !== 'pending';

/** Whether the provider has been asked to reboot or replace the machine, and that has yet to happen. */
export function isCallPending(repair: NodeRepair | undefined): boolean {
  const { call, done } = repair?.attempt ?? {};
  return !done && (call === 'made' || call === 'claimed');
}

export interface RepairStatus {
  /** Nodes that have, or had, accelerators. */
  total: number;
  /** Nodes with a fault that calls for a remedy. */
  faulty: number;
  /** Held nodes included. */
  inProgress: number;
  held: number;
  pending: number;
  available: number;
  /** What keeps the next node from starting. */
  limit?: string;
  /** The nodes that want a slot and have none. */
  refused?: string[];
  /** In observe mode, the nodes that would start now. */
  wouldAdmit?: string[];
}

/** The budget of repairs, and what the last recount found. */
export interface RepairRecord {
  slots: Slots;
  status: RepairStatus;
}

/** What is remembered of a machine after its Node is gone. A node pool has one too, for its fresh nodes. */
export interface MachineRecord {
  faults: { at: Instant; code: string }[];
  reboots: { at: Instant; codes: string[] }[];
  replacements: { at: Instant; node: string }[];
  /** Its confirmed faults, for a Node that is created again on the same boot. */
  health?: NodeHealth;
}

/** The records that bear on one node. */
export interface MachineMemory {
  machine?: MachineRecord;
  nodePool?: MachineRecord;
}
