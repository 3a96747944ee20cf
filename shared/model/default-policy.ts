import { isRecord, type Json } from './json.ts';
import type { Policy } from './policy.ts';
import type { RepairPolicy } from './repair-policy.ts';

/** What `version: 1` alone means. It is spelt out so that no handler has to load the schema; a test compares the two. */
export const DEFAULT_POLICY: Policy = {
  version: 1,
  mode: 'observe',
  accelerators: { resources: [], drivers: [] },
  eviction: { noExecute: true, escalate: [], breaker: { maxNodes: 10, windowSeconds: 600 } },
  rollouts: [],
  pools: {
    labels: ['karpenter.sh/nodepool', 'eks.amazonaws.com/nodegroup', 'alpha.eksctl.io/nodegroup-name'],
    publish: 'none',
    nodeClasses: ['karpenter.k8s.aws/EC2NodeClass', 'eks.amazonaws.com/NodeClass'],
    startupTaints: [],
    statusTaints: [],
    coverageGraceSeconds: 60,
  },
  history: { keepDays: 90 },
};

/** What `repair: {}` means. Without that block, faults are still confirmed by these. */
export const DEFAULT_REPAIR: RepairPolicy = {
  provider: 'manual',
  afterSeconds: 60,
  maxUnavailable: '10%',
  xids: {},
  conditions: [],
  codes: {},
  flaps: { count: 5, windowSeconds: 3600 },
  reboots: { max: 2, windowSeconds: 604_800 },
  replace: false,
  drain: { force: false, deleteEmptyDir: true, timeoutSeconds: 600 },
  rebootTimeoutSeconds: 1500,
  replaceTimeoutSeconds: 1800,
  validationTimeoutSeconds: 1800,
};

const POD_DELETION = { force: false, deleteEmptyDir: false, timeoutSeconds: 300 };

/** The defaults of each item of a list, and of each block that may be left out, by its path. */
const DEFAULTS_WITHIN: Record<string, Json> = {
  '.eviction.escalate': { afterSeconds: 300 },
  '.repair': DEFAULT_REPAIR,
  '.repair.conditions': { status: 'True', remedy: 'reboot' },
  '.rollouts': {
    upgradePolicy: {
      autoUpgrade: false,
      maxParallelUpgrades: 1,
      maxUnavailable: '25%',
      waitForCompletion: { podSelector: '', timeoutSeconds: 0 },
      podDeletion: POD_DELETION,
      drain: { ...POD_DELETION, enable: false, podSelector: '' },
    },
    restartTimeoutSeconds: 1800,
    validationTimeoutSeconds: 600,
    protectJobs: true,
    gangs: {},
    steer: false,
    noticeSeconds: 0,
    maxHoldSeconds: 0,
    windows: [],
  },
  '.rollouts.canary': { nodes: 1, soakSeconds: 0 },
  '.rollouts.windows': { days: ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'], timeZone: 'UTC' },
};

function fill(value: unknown, defaults: unknown, path: string): unknown {
  if (Array.isArray(value)) return value.map((item) => fill(item, undefined, path));
  if (!isRecord(value)) return value;
  const filled = { ...(isRecord(defaults) ? defaults : DEFAULTS_WITHIN[path]) };
  for (const key in value) filled[key] = fill(value[key], filled[key], `${path}.${key}`);
  return filled;
}

/** Releases that had no `repair.flaps` stored `soakSeconds: 300` for a policy that gave none. */
function withoutOldSoak(stored: unknown): unknown {
  if (!isRecord(stored) || !isRecord(stored.repair)) return stored;
  const { soakSeconds, ...repair } = stored.repair;
  return soakSeconds === 300 && !repair.flaps ? { ...stored, repair } : stored;
}

/** A policy that an earlier release stored, with the defaults of the keys that came later, at any depth. */
export const withDefaults = (stored: unknown = {}): Policy =>
  fill(withoutOldSoak(stored), DEFAULT_POLICY, '') as Policy;
