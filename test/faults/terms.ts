// The terms in which the oracles judge.

/** A cause counts as standing if it stood at any time in this span. */
export const GRACE = 2000;
export const LONGEST_STEP = 60_000;
export const LONGEST_SILENCE = 180_000;

export const GPUS_PER_NODE = 8;
export const HARMLESS_XID = '13';

export const share = (limit, total) =>
  typeof limit === 'number' ? limit : Math.ceil((Number.parseInt(limit, 10) * total) / 100);
export const isOf = (app, { metadata }) => metadata.labels?.app === app;
export const isReady = ({ metadata, status }) => !metadata.deletionTimestamp && status.containerStatuses[0].ready;
export const unique = (items) => [...new Set(items)];
export const imageOf = (spec) => spec.containers[0].image;

export const isRunning = ({ metadata, status }) => !metadata.deletionTimestamp && status.phase === 'Running';
export const gpusOf = ({ spec }) => Number(spec.containers[0].resources?.limits?.['nvidia.com/gpu'] ?? 0);
export const gangOf = ({ metadata: { labels } }) =>
  labels['drover/gang'] === 'false' ? undefined : labels['drover/gang'];

export const isUp = ({ status }) => status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
export const offered = ({ status }) => Number(status.allocatable['nvidia.com/gpu']);
export const isDisrupted = ({ spec }) => !!spec?.taints?.some(({ key }) => key === 'karpenter.sh/disrupted');

/** The XID that the node's agent reports, if it is a serious one. */
export function xidOf({ status }) {
  const xid = /XID(\d+)/.exec(status.conditions.find(({ type }) => type === 'AcceleratedHardwareReady').reason)?.[1];
  return xid === HARMLESS_XID ? undefined : xid;
}

export const bootOf = ({ status }) => status.nodeInfo.bootID;
export const kernelOf = ({ status }) => status.nodeInfo.kernelVersion;
export const isOwnPod = ({ metadata }) => metadata.namespace === 'drover';
export const testOf = ({ metadata }) => metadata.labels['drover/test'];
