// Every default of the policy. They stand apart from the schemas, so that no handler has to load those.

export const POLICY = {
  version: 1 as const,
  mode: 'observe' as const,
  accelerators: { resources: [], drivers: [] },
  eviction: { noExecute: true, escalate: [], breaker: { maxNodes: 10, windowSeconds: 600 } },
  rollouts: [],
  pools: {
    labels: ['karpenter.sh/nodepool', 'eks.amazonaws.com/nodegroup', 'alpha.eksctl.io/nodegroup-name'],
    publish: 'none' as const,
    nodeClasses: ['karpenter.k8s.aws/EC2NodeClass', 'eks.amazonaws.com/NodeClass'],
    startupTaints: [],
    statusTaints: [],
    coverageGraceSeconds: 60,
  },
  history: { keepDays: 90 },
};

export const ESCALATION = { afterSeconds: 300 };

export const GANGS = {};

export const MACHINE = {
  provider: 'manual' as const,
  drain: { force: false, deleteEmptyDir: true, timeoutSeconds: 600 },
  rebootTimeoutSeconds: 1500,
  replaceTimeoutSeconds: 1800,
  validationTimeoutSeconds: 1800,
};

export const TEST = { timeoutSeconds: 1800, inconclusiveExitCodes: [] };

export const REPAIR = {
  ...MACHINE,
  afterSeconds: 60,
  maxUnavailable: '10%',
  gangs: GANGS,
  xids: {},
  conditions: [],
  codes: {},
  flaps: { count: 5, windowSeconds: 3600 },
  reboots: { max: 2, windowSeconds: 604_800 },
  replace: false,
  tests: [],
};

export const NODES = { ...MACHINE, soakSeconds: 300 };

export const CONDITION = { status: 'True', remedy: 'reboot' } as const;

export const ALERTS = { pollSeconds: 30 };

export const ALERT_RULE = { nodeLabel: 'node' };

export const POD_DELETION = { force: false, deleteEmptyDir: false, timeoutSeconds: 300 };

export const UPGRADE = {
  autoUpgrade: false,
  maxParallelUpgrades: 1,
  maxUnavailable: '25%',
  waitForCompletion: { podSelector: '', timeoutSeconds: 0 },
  podDeletion: POD_DELETION,
  drain: { ...POD_DELETION, enable: false, podSelector: '' },
};

export const ROLLOUT = {
  upgradePolicy: UPGRADE,
  restartTimeoutSeconds: 1800,
  validationTimeoutSeconds: 600,
  protectJobs: true,
  gangs: GANGS,
  steer: false,
  noticeSeconds: 0,
  maxHoldSeconds: 0,
  windows: [],
  letJobsFinishSeconds: 0,
  tests: [],
};

export const CANARY = { nodes: 1, soakSeconds: 0 };

export const WINDOW = { days: ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'], timeZone: 'UTC' } as const;

/** The defaults of each item of a list, and of each block that may be left out, by its path. */
export const DEFAULTS_WITHIN: Record<string, object> = {
  '.alerts': ALERTS,
  '.alerts.rules': ALERT_RULE,
  '.eviction.escalate': ESCALATION,
  '.repair': REPAIR,
  '.repair.conditions': CONDITION,
  '.repair.tests': TEST,
  '.rollouts': ROLLOUT,
  '.rollouts.nodes': NODES,
  '.rollouts.tests': TEST,
  '.rollouts.canary': CANARY,
  '.rollouts.windows': WINDOW,
};
