// What becomes of each node when Drover leaves a cluster for good.
import { entryOf } from '../../model/collections.ts';
import { nameFault } from '../../model/fault.ts';
import { keyOf } from '../../model/kinds.ts';
import type { NodeRow } from '../../model/node-row.ts';
import { TEST_LABEL } from '../../model/node-test.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Pod } from '../../model/objects/pod.ts';
import { CORDON_ANNOTATION, type Phase } from '../../model/operation.ts';
import { type RequestSource, sourceKey } from '../../model/request.ts';
import { labelKeyOf, phaseOfState, REPAIR_LABEL, ROLLOUT_LABEL, UPGRADE_DONE } from '../../model/states.ts';
import { ONCE_ANNOTATION } from '../../model/upgrade.ts';
import { STEER_TAINT } from '../../model/work.ts';
import { seriousFaults } from '../health/faults.ts';
import { isFinished, isOwnPod } from '../kube/pods.ts';
import { cordonOwner } from '../operation/cordon.ts';
import { type NodePatch, ownHolds } from '../operation/node-patch.ts';
import { otherOwner } from '../operation/owners.ts';
import type { Rollout } from '../rollouts/setup.ts';
import { groupOf } from '../rollouts/status.ts';
import { labelledRollouts } from './adoption.ts';

/** Says why a node was left cordoned. It replaces Drover's other marks, so no later run takes the cordon for its own. */
const LEFT_ANNOTATION = 'upgrade.drover/left-cordoned';

export interface CleanupNode {
  node: Node;
  /** The API server shows that someone else wrote the cordon. */
  foreignCordon: boolean;
  pods: Pod[];
  /** The row that the cluster alone gives. */
  seen?: NodeRow;
  /** The row that Drover has stored, which knows of faults that their monitor has forgotten. */
  stored?: NodeRow;
}

export interface CleanupInputs {
  nodes: CleanupNode[];
  /** The stored rows of replaced nodes that have no successor yet. */
  vacancies: NodeRow[];
  rollouts: Rollout[];
  /** Why faults may have been missed. */
  doubt?: string;
}

/** Why a node stays cordoned. */
interface Stay {
  code: 'other-owner' | 'fault' | 'unfinished' | 'group' | 'left-earlier';
  reason: string;
}

export interface NodeCleanup {
  name: string;
  stay?: Stay;
  patch?: NodePatch;
}

/** A provider's pod may be half-way through patching its machine. */
export const isStillWorking = (pod: Pod): boolean => isOwnPod(pod) && !isFinished(pod) && !(TEST_LABEL in pod.labels);

/** The machine has not been touched yet, or has passed its checks. */
const SAFE_PHASES: (Phase['kind'] | undefined)[] = ['cordoning', 'waiting', 'draining', 'releasing'];

const stateOf = ({ labels }: Node, source: RequestSource) => entryOf(labels, labelKeyOf(source));

const isUnderWay = (node: Node, rollout: string) => !!phaseOfState(stateOf(node, { kind: 'rollout', name: rollout }));

const ownerOf = ({ node, stored, foreignCordon }: CleanupNode) =>
  foreignCordon ? undefined : cordonOwner(node, stored);

function whyUnfinished({ node, pods, stored }: CleanupNode, owner: RequestSource): string | undefined {
  const working = pods.find(isStillWorking);
  if (working) return `pod ${keyOf(working)} may still reboot it`;
  const state = stateOf(node, owner);
  // A monitor that says "healthy" again is no proof, so a repair is unfinished in every state.
  if (owner.kind === 'repair' || REPAIR_LABEL in node.labels)
    return `its repair has not finished (${node.labels[REPAIR_LABEL] ?? 'no state'})`;
  const { phase, machine, actedFor } = stored?.operation ?? {};
  const wasTouched = phase?.kind !== 'releasing' && (!!machine?.attempt || actedFor !== undefined);
  if (wasTouched || !SAFE_PHASES.includes(phaseOfState(state)?.kind))
    return `it has not passed the checks of the rollout ${sourceKey(owner)} (${state ?? 'no state'})`;
  return node.notReady ? 'it is not Ready' : undefined;
}

/** Undefined for a node that is in service, that Drover has no part in, or that is safe by itself. */
function whyUnsafe(each: CleanupNode, doubt: string | undefined): Stay | undefined {
  const { node, seen, stored } = each;
  if (!node.unschedulable) return undefined;
  const owner = ownerOf(each);
  if (!owner) {
    const earlier = node.annotations[LEFT_ANNOTATION];
    if (earlier) return { code: 'left-earlier', reason: earlier };
    const isInOperation =
      CORDON_ANNOTATION in node.annotations ||
      REPAIR_LABEL in node.labels ||
      labelledRollouts(node).some((rollout) => isUnderWay(node, rollout));
    return isInOperation ? { code: 'other-owner', reason: 'someone else has cordoned it' } : undefined;
  }
  const other = otherOwner(node, stored);
  if (other) return { code: 'other-owner', reason: other };
  const [fault] = [...seriousFaults(stored), ...seriousFaults(seen)];
  if (fault) return { code: 'fault', reason: `it has the fault ${nameFault(fault)}` };
  const unfinished = whyUnfinished(each, owner);
  if (unfinished) return { code: 'unfinished', reason: unfinished };
  return doubt ? { code: 'fault', reason: `it may have a fault: ${doubt}` } : undefined;
}

/** A group returns whole and on one version, or not at all. A node whose group is unknown could be in any. */
function whyWithGroup(each: CleanupNode, unsafe: Set<CleanupNode>, inputs: CleanupInputs): Stay | undefined {
  const owner = ownerOf(each);
  if (!owner) return undefined;
  const { name } = owner;
  const rollout = inputs.rollouts.find((candidate) => candidate.name === name);
  const groupIn = ({ node, stored }: CleanupNode) =>
    entryOf(stored?.upgrades, name)?.group ?? (rollout && groupOf(rollout, node));
  const group = groupIn(each);
  if (rollout && !rollout.policy.groupBy && !group) return undefined;

  const isUpgraded = ({ node }: CleanupNode) =>
    stateOf(node, owner) === UPGRADE_DONE || phaseOfState(stateOf(node, owner))?.kind === 'releasing';
  const members = group ? inputs.nodes.filter((other) => groupIn(other) === group) : [];
  const absent =
    members.find((other) => unsafe.has(other))?.node.name ??
    inputs.vacancies.find(({ upgrades }) => group && entryOf(upgrades, name)?.group === group)?.name;
  if (absent) return { code: 'group', reason: `${absent}, of its group ${group}, stays out` };
  const differing = members.find((other) => stateOf(other.node, owner) && isUpgraded(other) !== isUpgraded(each));
  if (differing)
    return { code: 'group', reason: `${differing.node.name}, of its group ${group}, is on another version` };
  const unknown = [...unsafe].find((other) => isUnderWay(other.node, name) && !(group && groupIn(other)));
  if (!unknown) return undefined;
  const hint = rollout ? '' : `; only a policy with the rollout ${name} can tell`;
  return { code: 'group', reason: `${unknown.node.name} stays out, and may be in its group${hint}` };
}

function patchFor(each: CleanupNode, stay: Stay | undefined): NodePatch | undefined {
  const { node } = each;
  const isOwn = (key: string) =>
    key === REPAIR_LABEL || key.startsWith(ROLLOUT_LABEL) || key.startsWith(ONCE_ANNOTATION);
  const removing = (keys: string[]) => Object.fromEntries(keys.map((key) => [key, null]));
  const labels = removing(Object.keys(node.labels).filter(isOwn));
  const annotations: NodePatch['annotations'] = removing([
    ...Object.keys(node.annotations).filter(isOwn),
    ...ownHolds(node),
  ]);
  if (stay?.code === 'left-earlier') delete annotations[LEFT_ANNOTATION];
  const isOwnCordon = !!ownerOf(each);
  if (stay && isOwnCordon) annotations[LEFT_ANNOTATION] = stay.reason;
  const isSteered = node.taints.some(({ key }) => key === STEER_TAINT.key);
  if (!isSteered && Object.keys({ ...labels, ...annotations }).length === 0) return undefined;
  return {
    labels,
    annotations,
    unschedulable: isOwnCordon && !stay ? false : undefined,
    steer: isSteered ? false : undefined,
  };
}

/** The nodes that bear a mark of Drover's. */
export function decideCleanup(inputs: CleanupInputs): NodeCleanup[] {
  const reasons = new Map(inputs.nodes.map((each) => [each, whyUnsafe(each, inputs.doubt)]));
  const unsafe = new Set(inputs.nodes.filter((each) => reasons.get(each)));
  return inputs.nodes.flatMap((each) => {
    const stay = reasons.get(each) ?? whyWithGroup(each, unsafe, inputs);
    const patch = patchFor(each, stay);
    return stay || patch ? { name: each.node.name, stay, patch } : [];
  });
}
