// Every reason to empty a node, read together.
import { sameData } from '../../model/collections.ts';
import { type NodeRow, operationOf, requestOf } from '../../model/node-row.ts';
import { isBeforeDrain } from '../../model/operation.ts';
import type { StoredRequest } from '../../model/request.ts';
import type { Instant } from '../../model/time.ts';
import type { DriversView, NodeState } from '../fleet-view.ts';
import { staying, workPods } from '../operation/drain.ts';
import { planOf, type Request } from '../operation/request.ts';
import { upgradeRequests } from './driver-upgrade.ts';
import { repairRequests } from './repair.ts';
import { workOf } from './work.ts';

type Source = (row: NodeRow, state: NodeState, view: DriversView, now: Instant) => Request[];

/** Of two requests that have both been admitted, the earlier one here starts. */
const SOURCES: Source[] = [repairRequests, upgradeRequests];

export const requestsOf: Source = (row, state, view, now) => SOURCES.flatMap((source) => source(row, state, view, now));

/** The request as the row stores it, with what admission has noted on it so far. */
export function storedForm(
  request: Request,
  row: NodeRow,
  state: NodeState,
  view: DriversView,
  now: Instant,
): StoredRequest {
  const { source, urgency, faults, blocker } = request;
  const known = requestOf(row, source);
  const operation = operationOf(row, source);
  const plan = planOf(request);
  // A gang's round evicts the pods while their node is still waiting.
  const isEvicting =
    operation &&
    (!isBeforeDrain(operation) || (operation.drain.readyGangs && plan && staying(workPods(plan)).length === 0));
  const work =
    plan && !isEvicting ? workOf(plan, state, view.controls.policy.accelerators, known?.work, now) : known?.work;
  return {
    ticket: now,
    since: now,
    ...known,
    source,
    urgency,
    faults,
    blocker,
    work,
    dueSince: blocker && !operation ? undefined : (known?.dueSince ?? now),
    emptyBy: sameData(urgency, known?.urgency) ? known?.emptyBy : undefined,
    gaveWay: work?.idle && !known?.work?.idle ? undefined : known?.gaveWay,
  };
}
