import { isMadeSince, remediationErrorOf } from '../../engine/repair/remediation.ts';
import { messageOf } from '../../model/errors.ts';
import type { NodeRepair, RemediationError } from '../../model/repair.ts';
import type { ClusterPorts } from '../ports.ts';

/** The error on the remediation object that a repair is waiting for. A failed read must not hide the node's reboot. */
export async function readRemediationError(
  { cluster, log }: ClusterPorts,
  repair: NodeRepair | undefined,
): Promise<RemediationError | undefined> {
  const { state, remediation, attempt } = repair ?? {};
  if (!remediation || !attempt?.call || (state !== 'rebooting' && state !== 'replacing')) return undefined;
  try {
    const object = await cluster.getObject(remediation);
    return object && isMadeSince(object, attempt) ? remediationErrorOf(object) : undefined;
  } catch (error) {
    log.warn(`cannot read its ${remediation.kind}: ${messageOf(error)}`, { object: `node/${remediation.name}` });
    return undefined;
  }
}
