import { describeMix } from '../../shared/engine/pools/example.ts';
import { isManaged, whyNotCounted } from '../../shared/engine/pools/members.ts';
import {
  assumedKubeProxy,
  type DescribedGroup,
  describedGroups,
  nodeFromGroup,
} from '../../shared/engine/pools/node-group.ts';
import { type Example, exampleFinder, poolsIn } from '../../shared/engine/pools/plan.ts';
import { type TaintSettings, taintSettingsOf } from '../../shared/engine/pools/taints.ts';
import { unique } from '../../shared/model/collections.ts';
import { InputError } from '../../shared/model/errors.ts';
import { poolId } from '../../shared/model/fleet.ts';
import type { RawObject } from '../../shared/model/kinds.ts';
import type { InstanceType } from '../../shared/model/objects/node-group.ts';
import { type Snapshot, trim } from '../../shared/model/objects/parse.ts';
import type { Policy } from '../../shared/model/policy.ts';
import type { PoolsPolicy } from '../../shared/model/pools-policy.ts';
import { someOf } from '../../shared/model/text.ts';
import type { Instant } from '../../shared/model/time.ts';
import type { LoadedCluster } from './cluster.ts';
import { descriptionsIn } from './template.ts';

export interface TemplateSource extends Example {
  pool: string;
  taints: TaintSettings;
  /** Present when the node and its pods were made up from a node group's description. */
  described?: { node: RawObject; pods: RawObject[] };
  warnings: string[];
}

function fromDescription(group: DescribedGroup, types: InstanceType[], snapshot: Snapshot, policy: PoolsPolicy) {
  const { node, warnings } = nodeFromGroup(group, types);
  const pods = snapshot.DaemonSet.some(({ name }) => name === 'kube-proxy') ? [] : [assumedKubeProxy(group.name)];
  return {
    pool: group.name,
    node: trim('Node', node),
    pods: pods.map((pod) => trim('Pod', pod)),
    taints: policy,
    described: { node, pods },
    warnings,
  };
}

function noSuchPool(wanted: string, known: string[], { NodePool }: Snapshot, policy: PoolsPolicy): InputError {
  const unmanaged = NodePool.find((each) => each.name === wanted && !isManaged(each, policy));
  if (unmanaged) return new InputError(`NodePool ${wanted} ${whyNotCounted(unmanaged)}`);
  const hint =
    known.length > 0
      ? `the pools are ${someOf(unique(known), 20)}`
      : `no node has one of the labels ${policy.labels.join(', ')}, and no node group is described`;
  return new InputError(`there is no pool "${wanted}"; ${hint}`);
}

/** A healthy node of the pool, else its node group's description, else any of its nodes. */
export function templateSource(
  wanted: string,
  { snapshot, objects }: LoadedCluster,
  { pools: policy, accelerators }: Policy,
  now: Instant,
): TemplateSource {
  const pools = poolsIn(snapshot, policy);
  const descriptions = descriptionsIn(objects);
  const groups = describedGroups(descriptions, policy.labels);
  const group = groups.find(({ name, scaling }) =>
    [name, poolId({ kind: 'NodeGroup', name }), scaling?.AutoScalingGroupName].includes(wanted),
  );
  const pool =
    pools.find((each) => each.name === wanted || poolId(each) === wanted) ??
    pools.find(({ kind, name }) => kind === 'NodeGroup' && name === group?.name);
  const taints = pool ? taintSettingsOf(pool, snapshot.NodePool, policy) : policy;
  const example = pool && exampleFinder(snapshot, accelerators, now)(pool, taints);

  const warnings: string[] = [];
  if (group && pool?.kind !== 'NodePool' && (!example || example.flaw)) {
    try {
      return fromDescription(group, descriptions.instanceTypes, snapshot, policy);
    } catch (error) {
      if (!example || !(error instanceof InputError)) throw error;
      warnings.push(error.message);
    }
  }
  if (!pool) {
    const known = [...pools, ...groups].map(({ name }) => name);
    throw noSuchPool(wanted, known, snapshot, policy);
  }
  if (!example) {
    const way = pool.kind === 'NodePool' ? ', and Karpenter picks an instance type only when it launches one' : '';
    throw new InputError(`pool ${wanted} has no node to go by${way}`);
  }
  const { name, capacity, allocatable } = example.node;
  if (Object.keys({ ...capacity, ...allocatable }).length === 0) {
    warnings.push(`node ${name} reports no capacity, so nothing is usable`);
  }
  if (example.flaw) warnings.push(`pool ${wanted} has no good example node, so ${name} is used, which ${example.flaw}`);
  if (example.sizes) warnings.push(`pool ${wanted} ${describeMix(example.sizes, name)}`);
  return { ...example, pool: pool.name, taints, warnings };
}
