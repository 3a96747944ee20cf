import type { Instant } from './time.ts';

export const NOTICE_SOURCE = 'drover';

/** The notices that go on the bus for users to route. */
export const PUBLISHED_NOTICES = [
  'EvictionScheduled',
  'EvictionCancelled',
  'PodEvicted',
  'BreakerTripped',
  'RolloutChanged',
  'RolloutStalled',
  'NodeUpgradeFailed',
  'ActionRequired',
  'FaultDetected',
  'FaultConfirmed',
  'FaultCleared',
  'RepairBlocked',
  'RepairStarted',
  'RepairHeld',
  'RepairFinished',
  'CoverageChanged',
  'PoolDriftChanged',
  'TemplateFitChanged',
  'ControlChanged',
] as const;

/** The notices that only the log and the history hold. */
type RecordedNotice =
  | 'EvictionStarted'
  | 'EvictionObserved'
  | 'EvictionHeld'
  | 'EvictionBlocked'
  | 'NodeUpgradeChanged'
  | 'UpgradeObserved'
  | 'UpgradePodEvicted'
  | 'JobProtected'
  | 'GpusUsed'
  | 'GangStalled'
  | 'AlertSourceChanged'
  | 'AlertUnmatched'
  | 'RepairChanged'
  | 'RepairObserved'
  | 'RepairPodEvicted'
  | 'TestFinished'
  | 'RemedyStarted'
  | 'RemedyAnswered';

/** Something that Drover decided or did. */
export interface Notice {
  type: (typeof PUBLISHED_NOTICES)[number] | RecordedNotice;
  /** As kubectl would name it: `pod/ml/train-0`, `node/gpu-1`. */
  object: string;
  /** Other objects under which the history shows it. */
  related?: string[];
  /** One line for a person, which does not repeat `object`. */
  message: string;
  /** When it happened. It may be put on record only later, with others. */
  at?: Instant;
  /** Fields for a program. */
  detail?: Record<string, unknown>;
}

/** A Kubernetes Event. */
export interface KubeEvent {
  about: { kind: 'Pod' | 'Node'; namespace?: string; name: string; uid: string };
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  annotations?: Record<string, string>;
  /** Tells this occasion from others with the same message. A repeat of one occasion records nothing. */
  occasion: unknown;
}
