import type { Style } from './terminal.ts';

/** By a notice's type, with the kinds of line that only a simulation has. */
export const NOTICE_STYLES: Record<string, Style> = {
  Change: 'cyan',
  Machine: 'cyan',
  Workload: 'red',
  PodEvicted: 'red',
  UpgradePodEvicted: 'red',
  RepairPodEvicted: 'red',
  RemedyStarted: 'red',
  FaultConfirmed: 'yellow',
  RepairBlocked: 'yellow',
  RepairHeld: 'yellow',
  RepairStarted: 'bold',
  RepairFinished: 'green',
  NodeUpgradeFailed: 'yellow',
  ActionRequired: 'yellow',
  RolloutChanged: 'bold',
  RolloutStalled: 'yellow',
  EvictionCancelled: 'green',
  BreakerTripped: 'yellow',
  EvictionBlocked: 'yellow',
  Warning: 'yellow',
};
