// What is stored of repairs, and of the machines that have had them.
import type { BlockerCode } from './blocker.ts';
import type { MachineRemedy, NodeHealth } from './fault.ts';
import type { ObjectRef } from './kinds.ts';
import type { BudgetRecord } from './request.ts';
import type { Instant } from './time.ts';

/** The kind of the objects that are made from a template. */
export const remediationKind = ({ kind }: ObjectRef): string => kind.replace(/Template$/, '');

/** What a remediation object says has gone wrong. */
export interface RemediationError {
  message: string;
  /** Its operator has given up. */
  final: boolean;
  /** It is only shown: a pod that reboots its machine often ends with an error. */
  harmless?: boolean;
}

/** The code of an attempt that replaces a node because its NodeClaim has drifted. */
export const DRIFTED = 'Drifted';

/** One reboot or replacement. */
export interface Attempt {
  remedy: MachineRemedy;
  /** Names the attempt. */
  at: Instant;
  /** The faults that it is for. */
  codes: string[];
  /** It is for planned work, and does not count against the machine. */
  planned?: boolean;
  /** It replaces a machine that did not come back from its reboot. */
  afterFailedReboot?: boolean;
  /**
   * - `claimed`: stored before the provider is called. EC2 cannot tell a repeat, so one that stays so is never made again.
   * - `made`: the provider has accepted it, or the node has been seen to reboot.
   * - `refused`: the provider will not do it.
   */
  call?: 'claimed' | 'made' | 'refused';
  calledAt?: Instant;
  /** The node has rebooted since. */
  done?: boolean;
  /** Why the last call came to nothing. */
  error?: string;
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
  blocker?: BlockerCode;
  /** When a deadline next changes the order of the queue. */
  recheckAt?: Instant;
  /** The nodes that want a slot and have none. */
  refused?: string[];
  /** In observe mode, the nodes that would start now. */
  wouldAdmit?: string[];
}

/** The budget of repairs, and what the last recount found. */
export interface RepairRecord extends BudgetRecord {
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
