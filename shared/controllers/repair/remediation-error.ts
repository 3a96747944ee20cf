import { providerPodError } from '../../engine/actions/pod-outcome.ts';
import { isMadeSince, remediationErrorOf } from '../../engine/actions/remediation.ts';
import { messageOf } from '../../model/errors.ts';
import { activePhase, type Operation } from '../../model/operation.ts';
import type { RemediationError } from '../../model/repair.ts';
import type { ClusterPorts } from '../ports.ts';

/** The error on the remediation object that a repair is waiting for. A failed read must not hide the node's reboot. */
export async function readRemediationError(
  { cluster, log }: ClusterPorts,
  operation: Operation | undefined,
): Promise<RemediationError | undefined> {
  const { remediation, attempt } = operation?.machine ?? {};
  if (!operation || !remediation || !attempt?.call || activePhase(operation).kind !== 'acting') return undefined;
  try {
    const object = await cluster.getObject(remediation);
    if (!object || !isMadeSince(object, attempt)) return undefined;
    return remediation.kind === 'Pod' ? providerPodError(object) : remediationErrorOf(object);
  } catch (error) {
    log.warn(`cannot read its ${remediation.kind}: ${messageOf(error)}`, { object: `node/${remediation.name}` });
    return undefined;
  }
}
