import type { Signature } from './controls.ts';
import type { REMEDIES } from './remedies.ts';
import { formatTime, type Instant } from './time.ts';

export type Remedy = (typeof REMEDIES)[number];

export type MachineRemedy = Extract<Remedy, 'reboot' | 'replace'>;

export type FaultSource =
  | 'eks'
  | 'nvsentinel'
  | 'gke'
  | 'aks'
  | 'oke'
  | 'hyperpod'
  | 'policy'
  | 'device-plugin'
  | 'dra'
  | 'aws'
  | 'test'
  | 'person'
  | 'alerts'
  | 'kubelet';

/** What one source says of a node just now. Its source and code name it. */
export interface Signal {
  source: FaultSource;
  /** Such as `XID 48`, or a condition's type or reason. */
  code: string;
  remedy: Remedy;
  /** The source's own words. When they change, the signal has changed. */
  detail?: string;
  xid?: number;
  /** The type of the node condition that it was read from. */
  condition?: string;
  /** How long it must stand, where that is not `repair.afterSeconds`. */
  afterSeconds?: number;
  /** The DRA devices that it concerns, as `pool/device`. */
  devices?: string[];
  /** When the source says that it began. Some move this with each heartbeat, so no timer rests on it. */
  since?: Instant;
  /** Jobs may finish first. */
  canWait?: boolean;
  /** When one that can wait must have been seen to, if its source says. */
  deadline?: Instant;
  /** If it comes back after one reboot, another is no use. */
  rebootOnce?: boolean;
  /** The cloud does the work, so the node is only emptied. It should be over by this time. */
  cloudActsBy?: Instant;
  /** Unchanged since before the last reboot. */
  carried?: boolean;
  /** Its source cannot be read just now, so time alone does not confirm it. */
  unread?: boolean;
}

/** A signal, from first sight until it is known to be over. */
export interface Fault extends Signal {
  since: Instant;
  /** When the wait for its confirmation began. Absent while the driver restarts. */
  countedFrom?: Instant;
  confirmedAt?: Instant;
  /** Its source no longer shows it. That proves nothing, as monitors forget when they restart. */
  withdrawn?: boolean;
  /** It stood while repair was enforced, so it is repaired even if it is withdrawn. */
  owed?: boolean;
  /** Since when it has been urgent and owed, which is when the breaker counts it. */
  owedAt?: Instant;
  /** By `drover release`, until it changes. */
  silenced?: boolean;
}

/** One of EC2's scheduled events that is neither completed nor cancelled. */
export interface MaintenanceEvent {
  /** Such as `instance-reboot`. */
  code: string;
  description?: string;
  notBefore: Instant;
  notAfter?: Instant;
}

/** How many accelerators a node should have. */
export interface Inventory {
  /** The most that each extended resource has had as its capacity. */
  resources: Record<string, number>;
  /** DRA devices. */
  published?: number;
  /** The last values of the labels that say how its GPUs are partitioned or shared. */
  layout?: Record<string, string>;
  /** The layout has changed, and until then the counts may follow it down. */
  settlesAt?: Instant;
  /** How many physical GPUs its labels declare. */
  gpus?: number;
  /** A person has released the node, so it is not held to the declared count. */
  accepted?: boolean;
  /** Since when a resource has had capacity and nothing allocatable. */
  noneAllocatableSince?: Instant;
  /** The same for its RDMA devices, which have a plugin of their own. */
  rdma?: Pick<Inventory, 'resources' | 'noneAllocatableSince'>;
}

export type RepairRequest = Signature & { remedy: Exclude<Remedy, 'none'>; before?: Instant };

/** Kept for each node that has, or had, accelerators. */
export interface NodeHealth {
  bootID?: string;
  inventory: Inventory;
  faults: Fault[];
  /** When each signal has lately begun on this boot, by `nameFault`. */
  onsets?: Record<string, Instant[]>;
  maintenance?: MaintenanceEvent[];
  /** What the last poll of the alerts found. */
  alerts?: Signal[];
  /** When the present boot ID took the place of another. Kept only while alerts are read. */
  bootedAt?: Instant;
  notReadySince?: Instant;
  /** Set by `drover repair`, until its remedy is done or the node is released. */
  requested?: RepairRequest;
  /** Set by `drover release`, until the next step. With `codes`, only those faults are released. */
  release?: Signature & { codes?: string[] };
}

/** A fault as the JSON output and the notices give it. */
export function publicFault(node: string, fault: Fault) {
  const { source, code, remedy, since, detail, devices, deadline, confirmedAt, withdrawn, carried, silenced } = fault;
  return {
    node,
    source,
    code,
    remedy,
    since: formatTime(since),
    detail,
    devices,
    deadline: deadline === undefined ? undefined : formatTime(deadline),
    confirmed: confirmedAt !== undefined,
    withdrawn,
    carried,
    silenced,
  };
}

export type PublicFault = ReturnType<typeof publicFault>;

/** `XID 48 (eks)` */
export const nameFault = ({ code, source }: Pick<Signal, 'code' | 'source'>): string => `${code} (${source})`;

/** Whether the cloud does the work that ends the fault, so that the node is only emptied. */
export const isProviderMaintenance = ({ cloudActsBy }: Signal): boolean => cloudActsBy !== undefined;

/** Whether the fault calls for a remedy, and no person has set it aside. */
export const isSerious = ({ remedy, silenced }: Pick<Fault, 'remedy' | 'silenced'>): boolean =>
  remedy !== 'none' && !silenced;
