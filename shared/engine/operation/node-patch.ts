// Makes a node's labels, cordon and annotations show its row.
import { REPAIR_HOLD, SCALE_DOWN_HOLDS } from '../../model/labels.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import { CORDON_ANNOTATION, HOLDS_ANNOTATION, type Operation } from '../../model/operation.ts';
import { isSameSource, type RequestSource } from '../../model/request.ts';
import { labelKeyOf } from '../../model/states.ts';
import type { Instant } from '../../model/time.ts';
import { STEER_TAINT } from '../../model/work.ts';
import { cordonMark, cordonOwner } from './cordon.ts';

/** As in a merge patch, null removes. */
type MergePatch = Record<string, string | null>;

export interface NodePatch {
  labels: MergePatch;
  annotations: MergePatch;
  unschedulable?: boolean;
  /** Adds or removes the taint that steers new pods away. */
  steer?: boolean;
}

/** What the node should show of one source. */
export interface SourceMarks {
  source: RequestSource;
  /** The source is paused, so nothing is written for it. */
  frozen: boolean;
  label?: string;
  annotations?: MergePatch;
  /** New pods should prefer other nodes. */
  steers?: boolean;
}

/** A held node is not cordoned again: whoever uncordons it has decided that it may run work. */
function cordonWanted(operation: Operation | undefined): 'place' | 'keep' | 'lift' {
  const phase = operation?.phase;
  if (!phase) return 'lift';
  if (phase.kind === 'releasing') return phase.offeredUntil === undefined ? 'lift' : 'keep';
  if (phase.kind !== 'held') return 'place';
  return phase.resume.kind === 'cordoning' && phase.blocker.code === 'timed-out' ? 'place' : 'keep';
}

function cordonChanges(row: NodeRow, node: Node, marks: SourceMarks[], now: Instant): Omit<NodePatch, 'labels'> {
  const owner = cordonOwner(node, row);
  const source = row.operation?.source ?? owner;
  const mayWrite = !!source && marks.some((each) => isSameSource(each.source, source) && !each.frozen);
  const wanted = cordonWanted(row.operation);
  if (mayWrite && owner && wanted === 'lift')
    return { unschedulable: false, annotations: { [CORDON_ANNOTATION]: null } };
  // From one operation to the next, the node is never schedulable.
  if (mayWrite && owner && !isSameSource(owner, source))
    return { annotations: { [CORDON_ANNOTATION]: cordonMark(source, now) } };
  if (mayWrite && wanted === 'place' && !node.unschedulable) {
    const mark = cordonMark(source, cordonMark(source, now) === row.liftedCordon ? now + 1 : now);
    return { unschedulable: true, annotations: { [CORDON_ANNOTATION]: mark } };
  }
  const isLeftOver = !!row.liftedCordon && node.annotations[CORDON_ANNOTATION] === row.liftedCordon;
  return { annotations: isLeftOver ? { [CORDON_ANNOTATION]: null } : {} };
}

/** The annotations for autoscalers that Drover has added. */
export const ownHolds = ({ annotations }: Pick<Node, 'annotations'>): string[] =>
  annotations[HOLDS_ANNOTATION]?.split(',').filter((key) => key === REPAIR_HOLD || SCALE_DOWN_HOLDS.includes(key)) ??
  [];

/**
 * An emptied node looks idle, and one without a driver looks broken, so an autoscaler would remove it half-way.
 * A held node may really need repair. Annotations that Drover did not add are left alone.
 */
function autoscalerChanges({ operation }: NodeRow, { annotations }: Node, marks: SourceMarks[]): MergePatch {
  const own = operation && marks.find(({ source }) => isSameSource(source, operation.source));
  if (own?.frozen) return {};
  const cordon = own?.label ? cordonWanted(operation) : 'lift';
  const wanted = [...(cordon === 'lift' ? [] : SCALE_DOWN_HOLDS), ...(cordon === 'place' ? [REPAIR_HOLD] : [])];
  const listed = annotations[HOLDS_ANNOTATION];
  const ours = ownHolds({ annotations });
  const kept = wanted.filter((key) => ours.includes(key) || !(key in annotations));
  if ((kept.join() || undefined) === listed) return {};
  return {
    ...Object.fromEntries(ours.filter((key) => !kept.includes(key)).map((key) => [key, null])),
    ...Object.fromEntries(kept.filter((key) => !ours.includes(key)).map((key) => [key, 'true'])),
    [HOLDS_ANNOTATION]: kept.join() || null,
  };
}

/** What must be written to the node, if anything. */
export function nodePatch(row: NodeRow, node: Node, marks: SourceMarks[], now: Instant): NodePatch | undefined {
  const { annotations, unschedulable } = cordonChanges(row, node, marks, now);
  Object.assign(annotations, autoscalerChanges(row, node, marks));
  const labels: MergePatch = {};
  for (const { source, label, annotations: wanted = {} } of marks.filter(({ frozen }) => !frozen)) {
    if (node.labels[labelKeyOf(source)] !== label) labels[labelKeyOf(source)] = label ?? null;
    for (const [key, value] of Object.entries(wanted))
      if ((node.annotations[key] ?? null) !== value) annotations[key] = value;
  }
  const tainted = node.taints.some(({ key }) => key === STEER_TAINT.key);
  const wanted = marks.some(({ steers, frozen }) => steers && (tainted || !frozen));
  const steer = wanted === tainted ? undefined : wanted;
  const changes = Object.keys({ ...labels, ...annotations }).length > 0 || steer !== undefined;
  return changes ? { labels, annotations, unschedulable, steer } : undefined;
}
