// Why a node must be emptied, as its row stores it.
import type { Blocker } from './blocker.ts';
import { hours, type Instant } from './time.ts';
import type { NodeWork } from './work.ts';

/** Who asks for an empty node. Each source has its own budget and label. A rollout has its name from the policy. */
export interface RequestSource {
  kind: 'rollout' | 'repair';
  name: string;
}

export const REPAIR: RequestSource = { kind: 'repair', name: 'fault' };

export const rolloutSource = (name: string): RequestSource => ({ kind: 'rollout', name });

/** A rollout's name, or `repair/fault`. */
export const sourceKey = ({ kind, name }: RequestSource): string => (kind === 'rollout' ? name : `${kind}/${name}`);

export const gangRecordId = (source: RequestSource, gang: string): string => `${sourceKey(source)}|${gang}`;

export const isSameSource = (a: RequestSource | undefined, b: RequestSource): boolean =>
  a?.kind === b.kind && a.name === b.name;

/** How soon the node must be empty. Only a `binding` deadline, set by the cloud or a person, may make a Job fail. */
export type Urgency = { kind: 'now' } | { kind: 'by'; at: Instant; binding: boolean } | { kind: 'whenever' };

export const isBinding = (urgency: Urgency): boolean => urgency.kind === 'by' && urgency.binding;

/** A busy node is cordoned no sooner than this before its deadline. */
export const LONGEST_CORDON = hours(24);

/** The faults that a repair is for. A reboot clears them from the node's health, so the request keeps them. */
export interface RequestFaults {
  codes: string[];
  /** When the first fault began. */
  since: Instant;
  /** No fault comes from a monitor: each is a person's request or the cloud's maintenance. */
  planned?: boolean;
  /** A person has asked with `drover repair`. */
  requested?: boolean;
  /** A person has put the node on hold, which takes no slot of the budget. */
  onHold?: boolean;
  /** How long after a boot the slowest of the faults' monitors runs its first check. */
  firstCheckSeconds?: number;
}

/** All that admission knows of a request. Stored until the request's operation has ended. */
export interface StoredRequest {
  source: RequestSource;
  /** Changes each time the request enters the queue. A slot is valid for one ticket only. */
  ticket: number;
  since: Instant;
  urgency: Urgency;
  faults?: RequestFaults;
  /** Since when the request has needed a slot. */
  dueSince?: Instant;
  /** What about the node itself keeps the request from starting. */
  blocker?: Blocker;
  work?: NodeWork;
  /** The request has a slot, and the node's next step starts the operation. */
  admitted?: boolean;
  /** An earlier deadline, set by admission so that the node's gang and the other queued nodes meet theirs. */
  emptyBy?: Instant;
  /** The request gave its slot to another node, because its own node was only waiting. */
  gaveWay?: boolean;
  /** When a rollout with `letJobsFinishSeconds` began on this target. */
  begun?: { target: string; at: Instant };
  /** Set while that rollout lets jobs finish. */
  patientUntil?: Instant;
  /** The UIDs of the pods that have been told of `patientUntil`. */
  told?: string[];
}

/** When the node must be empty, if the request has a deadline. */
export const deadlineOf = ({ urgency, emptyBy }: StoredRequest): Instant | undefined =>
  urgency.kind === 'by' ? (emptyBy ?? urgency.at) : undefined;

/** When a request that is `not-due` becomes due. A deadline that admission has moved counts. */
export function dueTimeOf(request: StoredRequest, deadline = deadlineOf(request)): Instant {
  if (request.blocker?.code !== 'not-due') return 0;
  return deadline === undefined ? request.blocker.until : deadline - LONGEST_CORDON;
}

/** Whom a rollout's request lets finish, and until when. */
export const patienceBlocker = ({ patientUntil: until, work }: StoredRequest): Blocker | undefined =>
  until && work?.awaited ? { code: 'jobs-finishing', pods: work.awaited, until } : undefined;

/** Whether the request may have a slot. A request that is not due may still start early, with its gang. */
export const isStartable = ({ blocker }: StoredRequest): boolean => !blocker || blocker.code === 'not-due';

/** Planned work is no fault, so the breaker does not hold it. */
export const isSubjectToBreaker = ({ faults }: StoredRequest): boolean =>
  !!faults && !faults.planned && !faults.requested;

/** A ticket that this request has never had. */
export const nextTicket = ({ ticket }: StoredRequest, now: Instant): number => Math.max(now, ticket + 1);

/** The part of a source's budget that is stored. */
export interface BudgetRecord {
  /** The nodes that hold a slot, by UID. */
  slots: Record<string, { node: string; ticket: number }>;
  /** For each gang that is being evicted in parts, how many parts are left. */
  gangParts?: Record<string, number>;
  /** An idle node that must start before any gang is evicted, as the gang's pods could land on it. */
  gangsAwait?: string;
}
