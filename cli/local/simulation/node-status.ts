// What a simulated machine's kubelet, device plugin and health monitor say of it.

import { takesGpuAway } from '../../../shared/engine/health/xids.ts';
import { acceleratorsIn } from '../../../shared/engine/kube/accelerators.ts';
import { fieldsAt, type Json } from '../../../shared/model/json.ts';
import type { RawObject } from '../../../shared/model/kinds.ts';
import type { NodesPolicy } from '../../../shared/model/nodes-policy.ts';
import { checksOf } from '../../../shared/model/objects/node-checks.ts';
import { trim } from '../../../shared/model/objects/parse.ts';
import type { Policy } from '../../../shared/model/policy.ts';
import { formatTime, type Instant } from '../../../shared/model/time.ts';
import { labelsMatching } from '../../input/scenario-labels.ts';
import { withStatus } from './objects.ts';

const HARDWARE = 'AcceleratedHardwareReady';

const xidOf = (code: string) => /^(?:xid[-: ]*)?(\d{1,3})$/i.exec(code)?.[1];

/** `XID 48`, however it was spelt; any other code as it is. */
export const spellCode = (code: string): string => (xidOf(code) ? `XID ${Number(xidOf(code))}` : code);

const withCondition = (node: RawObject, condition: Json, now: Instant) =>
  withStatus(node, {
    conditions: [
      ...fieldsAt(node, 'status.conditions').filter(({ type }) => type !== condition.type),
      { ...condition, lastTransitionTime: formatTime(now) },
    ],
  });

export const withReady = (node: RawObject, status: 'True' | 'Unknown', now: Instant): RawObject =>
  withCondition(node, { type: 'Ready', status }, now);

export const withInfo = (node: RawObject, more: Json): RawObject =>
  withStatus(node, { nodeInfo: { ...fieldsAt(node, 'status.nodeInfo')[0], ...more } });

/** A Node's accelerators, with another count for each. */
function recounted(node: RawObject, names: Policy['accelerators'], countOf: (count: number, name: string) => number) {
  const counts = Object.entries(acceleratorsIn(trim('Node', node).capacity, names));
  return Object.fromEntries(counts.map(([name, count]) => [name, String(countOf(count, name))]));
}

/** Faults as EKS's node monitoring agent reports them. The device plugin offers one device less for each XID that it minds. */
export function withFaults(node: RawObject, codes: string[], names: Policy['accelerators'], now: Instant): RawObject {
  const lost = codes.filter((code) => xidOf(code) && takesGpuAway(Number(xidOf(code)))).length;
  const allocatable = {
    ...trim('Node', node).allocatable,
    ...recounted(node, names, (count) => Math.max(0, count - lost)),
  };
  const last = codes.at(-1);
  const said = last && {
    status: 'False',
    reason: xidOf(last) ? `NvidiaXID${xidOf(last)}Error` : last,
    message: codes.flatMap((code) => (xidOf(code) ? `detected XID-${xidOf(code)}` : [])).join('; '),
  };
  return withCondition(withStatus(node, { allocatable }), { type: HARDWARE, status: 'True', ...said }, now);
}

/** After a boot the monitors have forgotten what they saw, and the accelerators that the node `had` are all there. */
export function asBooted(node: RawObject, had: RawObject, names: Policy['accelerators'], now: Instant): RawObject {
  const { capacity, allocatable } = trim('Node', node);
  const before = acceleratorsIn(trim('Node', had).capacity, names);
  const whole = recounted(node, names, (count, name) => Math.max(count, before[name] ?? 0));
  const conditions = fieldsAt(node, 'status.conditions').filter(
    ({ type }) => !checksOf([{ type: String(type), status: '' }]),
  );
  const status = { conditions, capacity: { ...capacity, ...whole }, allocatable: { ...allocatable, ...whole } };
  return withReady(withStatus(node, status), 'True', now);
}

/** The node once the change that a rollout is for has been made. */
export function atTarget(node: RawObject, { until }: NodesPolicy): RawObject {
  const { labels: selector, once, undrifted, ...versions } = until;
  const labels = labelsMatching(trim('Node', node).labels, selector);
  return { ...withInfo(node, versions), metadata: { ...node.metadata, labels } };
}

/** The Node of a new machine of the same kind, without what Drover and Kubernetes have put on the old one. */
export function successorOf(old: RawObject, name: string, instance: string): RawObject {
  const { labels, taints, providerID } = trim('Node', old);
  const kept = Object.entries(labels)
    .filter(([key]) => !/drover\/|^nvidia\.com\/gpu-driver-upgrade/.test(key))
    .map(([key, value]) => [key, key === 'kubernetes.io/hostname' ? name : value]);
  return {
    ...withInfo(old, { systemUUID: undefined }),
    metadata: { name, labels: Object.fromEntries(kept) },
    spec: {
      providerID: providerID?.replace(/[^/]*$/, instance),
      taints: taints.filter(({ key }) => !/drover\/|^node\.kubernetes\.io\/|^karpenter\.sh\/disrupted/.test(key)),
    },
  };
}
