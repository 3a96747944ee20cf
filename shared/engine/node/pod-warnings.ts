// Warns the pods that a rollout lets finish, and withdraws the warnings of pods that stay after all.

import { type NodeRow, requestOf, withRequest } from '../../model/node-row.ts';
import type { KubeEvent } from '../../model/notices.ts';
import { isStartable, REPAIR } from '../../model/request.ts';
import { disruptionOf, warningEventOf } from '../disruption/disruption.ts';
import { type NodeInputs, planOf } from '../operation/request.ts';
import { withdrawWarning } from '../operation/warnings.ts';
import { isFrozen, type Served } from './serve.ts';

/** Once the node is no longer being drained, withdraws the warnings of the pods that are still there. */
export function withWarningsWithdrawn(served: Served, before: NodeRow, inputs: NodeInputs): Served {
  const { row } = served;
  if (!row.warnedPods && !before.operation?.drain.warned) return served;
  const { phase, source } = row.operation ?? {};
  const keepsWarning = phase?.kind === 'waiting' || phase?.kind === 'draining' || isFrozen(source ?? REPAIR, inputs);
  const effect = keepsWarning ? undefined : withdrawWarning(inputs.state.pods);
  const operation =
    row.operation && !keepsWarning
      ? { ...row.operation, drain: { ...row.operation.drain, warned: undefined } }
      : row.operation;
  const warnedPods = keepsWarning || !!effect || undefined;
  return { ...served, row: { ...row, operation, warnedPods }, effect: served.effect ?? effect };
}

/** Gives each pod that a rollout lets finish one Event, with the time that it has. */
export function warnAwaitedPods({ row, requests }: Served, inputs: NodeInputs): { row: NodeRow; events: KubeEvent[] } {
  const events: KubeEvent[] = [];
  let next = row;
  for (const request of requests) {
    const { source, purpose, patientUntil } = request;
    const stored = requestOf(row, source);
    if (!patientUntil || !stored || !isStartable(stored) || isFrozen(source, inputs)) continue;
    const pods = planOf(request)?.awaited ?? [];
    const cause = { kind: 'operation', operation: source, purpose } as const;
    for (const pod of pods.filter(({ uid }) => !stored.told?.includes(uid)))
      events.push(warningEventOf(disruptionOf(pod, 'evict', cause), patientUntil, 'after'));
    next = withRequest(next, source, { told: pods.map(({ uid }) => uid).sort() });
  }
  return { row: next, events };
}
