// Updates a row from its node's marks (labels, annotations, cordon), which another table or Drover may have written.

import { entryOf } from '../../model/collections.ts';
import { keyOf } from '../../model/kinds.ts';
import { type NodeRow, operationOf } from '../../model/node-row.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Operation, Phase } from '../../model/operation.ts';
import { isSameSource, REPAIR, type RequestSource, rolloutSource } from '../../model/request.ts';
import { labelKeyOf, labelValueOf, phaseOfState, REPAIR_LABEL, ROLLOUT_LABEL, stateName } from '../../model/states.ts';
import type { Instant } from '../../model/time.ts';
import type { NodeState, RolloutsView } from '../fleet-view.ts';
import { rivalOf } from '../leadership.ts';
import { cordonOwner } from '../operation/cordon.ts';
import { newOperation } from '../operation/lifecycle.ts';
import { transitionNotice } from '../operation/notices.ts';
import { driverFor } from '../rollouts/driver-facts.ts';
import { type Rollout, rolloutsIn } from '../rollouts/setup.ts';
import { isRestarting } from '../rollouts/status.ts';
import type { Served } from './serve.ts';

/** The rollouts whose state labels the node bears. */
export const labelledRollouts = ({ labels }: Node): string[] =>
  Object.keys(labels).flatMap((key) => (key.startsWith(ROLLOUT_LABEL) ? key.slice(ROLLOUT_LABEL.length) : []));

const labelledPhase = ({ labels }: Node, source: RequestSource) => phaseOfState(labels[labelKeyOf(source)]);

/** The fault behind the repair is unknown, so no check can show that it is fixed. */
const UNKNOWN_REPAIR: Phase = {
  kind: 'held',
  blocker: {
    code: 'no-record',
    detail:
      'a repair was under way, of which this table has no record; drain and reboot the machine, or use "drover repair" or "drover release"',
  },
  resume: { kind: 'cordoning' },
};

function operationFromMarks(source: RequestSource, { node, fromDump }: NodeState, now: Instant): Operation {
  const labelled = labelledPhase(node, source);
  if (source.kind === 'repair' && !fromDump) return newOperation(source, UNKNOWN_REPAIR, '', now);
  const phase = labelled ?? (source.kind === 'repair' ? UNKNOWN_REPAIR : { kind: 'cordoning' });
  const operation = newOperation(source, phase, 'as its label says', now);
  const fallback = node.labels[labelKeyOf(source)] === 'drain-required' || undefined;
  return {
    ...operation,
    drain: { fallback },
    reason: source.kind === 'repair' ? 'as its label says' : operation.reason,
  };
}

/** The source whose operation the node's marks show. Of a rollout only the cordon counts, as anyone can set a label. */
function markedSource(row: NodeRow, { node, fromDump }: NodeState): RequestSource | undefined {
  if (REPAIR_LABEL in node.labels) return REPAIR;
  const labelled = fromDump ? labelledRollouts(node).map(rolloutSource) : [];
  return labelled.find((source) => labelledPhase(node, source)) ?? cordonOwner(node, row);
}

/** While another Drover acts, its marks are the truth. */
function agreesWithMarks(operation: Operation, marked: RequestSource | undefined, node: Node): boolean {
  const { source } = operation;
  return (
    isSameSource(marked, source) &&
    (source.kind === 'repair' || node.labels[labelKeyOf(source)] === labelValueOf(operation))
  );
}

/** With no record of the DaemonSet, the labels tell: the new rollout has yet to label the node, or has done so already. */
function isRenamedFrom(rollout: Rollout, former: RequestSource, row: NodeRow, node: Node): boolean {
  const { daemonSet, machine, revision } = entryOf(row.upgrades, former.name) ?? {};
  if (machine || rollout.nodes) return !!machine && revision === rollout.target;
  if (daemonSet) return rollout.drivers.some((driver) => keyOf(driver.daemonSet) === daemonSet);
  const source = rolloutSource(rollout.name);
  const hasNewLabel = labelKeyOf(source) in node.labels;
  return (
    !!driverFor(rollout, node) && (labelKeyOf(former) in node.labels ? !hasNewLabel : !!labelledPhase(node, source))
  );
}

/** A rollout that has left the policy hands a node in mid-upgrade to one that has the same DaemonSet or target. */
function afterRenaming(row: NodeRow, node: Node, rollouts: Rollout[]): NodeRow {
  const { operation } = row;
  const former = operation?.source;
  if (!operation || former?.kind !== 'rollout' || rollouts.some(({ name }) => name === former.name)) return row;
  const renamed = rollouts.find((each) => !each.off && isRenamedFrom(each, former, row, node));
  if (!renamed) return row;
  const source = rolloutSource(renamed.name);
  const status = entryOf(row.upgrades, former.name);
  const phase =
    status?.daemonSet || status?.machine ? operation.phase : (labelledPhase(node, source) ?? operation.phase);
  return {
    ...row,
    upgrades: { ...row.upgrades, ...(status && { [source.name]: status }) },
    requests: row.requests
      .filter((request) => !isSameSource(request.source, source))
      .map((request) => (isSameSource(request.source, former) ? { ...request, source } : request)),
    operation: { ...operation, source, phase },
  };
}

/** Adopts an operation that the node's marks show and the table lacks, as after a move to another stack. */
export function adoptMarks(stored: NodeRow, state: NodeState, view: RolloutsView, now: Instant): NodeRow {
  const marked = markedSource(stored, state);
  const isStandingBy = !!rivalOf(view.controls.leadership, now);
  let { operation } = stored;
  if (isStandingBy && operation && !agreesWithMarks(operation, marked, state.node)) operation = undefined;
  // On standby a repair's marks are the other Drover's to deal with.
  if (marked && !operation && !(isStandingBy && marked.kind === 'repair'))
    operation = operationFromMarks(marked, state, now);
  const row = afterRenaming({ ...stored, operation }, state.node, rolloutsIn(view));
  return row.operation === stored.operation
    ? row
    : { ...row, driverRestarting: isRestarting(row, state, view) || undefined };
}

/** An adopted repair is held, and a person must be told. */
export function adoptionNotices(known: NodeRow, adopted: NodeRow): Served['notices'] {
  const operation = known.operation ? undefined : operationOf(adopted, REPAIR);
  if (!operation) return [];
  const { reason, blocker } = operation;
  return [{ source: REPAIR, notice: transitionNotice(adopted, REPAIR, { to: stateName(operation), reason, blocker }) }];
}
