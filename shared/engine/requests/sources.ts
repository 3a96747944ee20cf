// Every reason to empty a node, read together.

import { sameData } from '../../model/collections.ts';
import { type NodeRow, operationOf, requestOf } from '../../model/node-row.ts';
import { isBeforeDrain } from '../../model/operation.ts';
import type { StoredRequest } from '../../model/request.ts';
import { staying, workPods } from '../operation/drain.ts';
import type { NodeInputs } from '../operation/request.ts';
import { planOf, type Request } from '../operation/request.ts';
import { repairRequests } from './repair.ts';
import { rolloutRequests } from './rollout.ts';
import { workOf } from './work.ts';

type Source = (row: NodeRow, inputs: NodeInputs) => Request[];

/** Of two requests that have both been admitted, the earlier one here starts. */
const SOURCES: Source[] = [repairRequests, rolloutRequests];

export const requestsOf: Source = (row, inputs) => SOURCES.flatMap((source) => source(row, inputs));

/** The request as the row stores it, with what admission has noted on it so far. */
export function storedForm(request: Request, row: NodeRow, { state, view, now }: NodeInputs): StoredRequest {
  const { source, urgency, faults, blocker, begun, patientUntil } = request;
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
    begun,
    patientUntil,
    told: patientUntil === known?.patientUntil ? known?.told : undefined,
    dueSince: blocker && !operation ? undefined : (known?.dueSince ?? now),
    emptyBy: sameData(urgency, known?.urgency) ? known?.emptyBy : undefined,
    gaveWay: work?.idle && !known?.work?.idle ? undefined : known?.gaveWay,
  };
}
