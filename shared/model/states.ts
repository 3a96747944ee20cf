// The names that labels, notices and JSON give to the phases of an operation.
import type { ActivePhase, Operation, Phase } from './operation.ts';
import type { RequestSource } from './request.ts';
import type { UpgradeStatus } from './upgrade.ts';

export const REPAIR_LABEL = 'repair.drover/state';
/** Followed by a rollout's name, this is its state label. */
export const ROLLOUT_LABEL = 'upgrade.drover/';

export const labelKeyOf = ({ kind, name }: RequestSource): string =>
  kind === 'repair' ? REPAIR_LABEL : ROLLOUT_LABEL + name;

/** A rollout's states are NVIDIA's. */
const STATES = {
  rollout: {
    queued: 'upgrade-required',
    cordoning: 'cordon-required',
    waiting: 'wait-for-jobs-required',
    draining: 'pod-deletion-required',
    acting: 'pod-restart-required',
    checking: 'validation-required',
    held: 'upgrade-failed',
    releasing: 'uncordon-required',
  },
  repair: {
    queued: 'pending',
    cordoning: 'cordoning',
    waiting: 'waiting',
    draining: 'draining',
    acting: 'rebooting',
    checking: 'validating',
    held: 'held',
    releasing: 'releasing',
  },
} as const;

export const UPGRADE_DONE = 'upgrade-done';

export const queuedState = ({ kind }: RequestSource): string => STATES[kind].queued;

export const isQueuedState = (state: string): boolean =>
  state === STATES.rollout.queued || state === STATES.repair.queued;

export const isHeldState = (state: string): boolean => state === STATES.rollout.held || state === STATES.repair.held;

/** The state of a node that has no operation in a rollout. */
export function idleState({ upToDate }: Partial<UpgradeStatus> = {}): string | undefined {
  if (upToDate === undefined) return undefined;
  return upToDate ? UPGRADE_DONE : STATES.rollout.queued;
}

/** A repair's action that is not listed here shows under its own name. */
const REPAIR_ACTION_STATES: Record<string, string> = {
  reboot: STATES.repair.acting,
  replace: 'replacing',
  test: STATES.repair.checking,
  hold: STATES.repair.acting,
  'wait-for-cloud': STATES.repair.acting,
  'wait-for-person': STATES.repair.acting,
};

export function stateName({ source, phase, drain }: Operation): string {
  if (phase.kind === 'draining' && drain.fallback) return 'drain-required';
  if (phase.kind !== 'acting' || phase.action === 'restart-driver') return STATES[source.kind][phase.kind];
  return source.kind === 'rollout' ? 'action-required' : (REPAIR_ACTION_STATES[phase.action] ?? phase.action);
}

/** A repair's label says `draining` until the node is empty, and is removed with the cordon. */
export function labelValueOf(operation: Operation): string | undefined {
  const { source, phase } = operation;
  if (source.kind === 'rollout') return stateName(operation);
  if (phase.kind === 'releasing') return undefined;
  return phase.kind === 'cordoning' || phase.kind === 'waiting' ? 'draining' : stateName(operation);
}

const RESTARTING: ActivePhase = { kind: 'acting', action: 'restart-driver' };

const PHASES = new Map<string | undefined, Phase>([
  ['cordon-required', { kind: 'cordoning' }],
  ['cordoning', { kind: 'cordoning' }],
  ['wait-for-jobs-required', { kind: 'waiting' }],
  ['waiting', { kind: 'waiting' }],
  ['pod-deletion-required', { kind: 'draining' }],
  ['drain-required', { kind: 'draining' }],
  ['draining', { kind: 'draining' }],
  ['pod-restart-required', RESTARTING],
  ['action-required', { kind: 'acting', action: 'reboot' }],
  ['rebooting', { kind: 'acting', action: 'reboot' }],
  ['replacing', { kind: 'acting', action: 'replace' }],
  ['validation-required', { kind: 'checking' }],
  ['validating', { kind: 'checking' }],
  ['uncordon-required', { kind: 'releasing', outcome: 'done' }],
  [
    'upgrade-failed',
    {
      kind: 'held',
      blocker: { code: 'no-record', detail: 'the upgrade has failed; see its Events' },
      resume: RESTARTING,
    },
  ],
]);

/** The phase that a state's name stands for, as far as the name alone tells. */
export const phaseOfState = (state: string | undefined): Phase | undefined => PHASES.get(state);
