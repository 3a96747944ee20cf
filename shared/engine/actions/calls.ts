// The one call to a provider that each attempt may make.

import type { MachineRemedy } from '../../model/fault.ts';
import { COMPUTE_TYPE_LABEL, NODE_POOL_LABEL } from '../../model/labels.ts';
import type { MachinePolicy } from '../../model/machine-policy.ts';
import type { NodeRow } from '../../model/node-row.ts';
import type { Notice } from '../../model/notices.ts';
import type { Node } from '../../model/objects/node.ts';
import type { MachineProgress } from '../../model/operation.ts';
import type { InstanceRef } from '../../model/ports.ts';
import type { Attempt } from '../../model/repair.ts';
import { REPAIR } from '../../model/request.ts';
import { nodeNotice } from '../operation/notices.ts';

/** The node's EC2 instance, or why it has none that Drover can act on. */
export function instanceOf({ providerID }: Node): InstanceRef | string {
  if (!providerID) return 'the node has no spec.providerID, so it has no instance that Drover can act on';
  const [, zone, id] = /^aws:\/\/[^/]*\/([a-z0-9-]*)\/(i-[0-9a-f]+)$/.exec(providerID) ?? [];
  return id ? { id, zone: zone ?? '' } : `its providerID, ${providerID}, names no EC2 instance that Drover can act on`;
}

export const isAutoMode = ({ labels }: Node): boolean => labels[COMPUTE_TYPE_LABEL] === 'auto';

/** Why the provider cannot reboot the node, if that is known without asking it. */
export function whyNoReboot(node: Node, { provider }: Pick<MachinePolicy, 'provider'>): string | undefined {
  if (provider !== 'aws') return undefined;
  if (isAutoMode(node)) return 'EKS Auto Mode manages its instance, which can be replaced but not rebooted';
  const instance = instanceOf(node);
  return typeof instance === 'string' ? instance : undefined;
}

export const NO_BOOT_ID = 'the node reports no boot ID, so nothing could show that it has rebooted';

/** Why the action could not be done, or be seen to be done. Karpenter replaces a node whatever its instance. */
export function whyProviderCannot(remedy: MachineRemedy, node: Node, policy: MachinePolicy): string | undefined {
  if (remedy === 'reboot') return node.bootID ? whyNoReboot(node, policy) : NO_BOOT_ID;
  return isAutoMode(node) || node.labels[NODE_POOL_LABEL] ? undefined : whyNoReboot(node, policy);
}

/**
 * Changes the state of an attempt's call. Returns the same row if the state is not `from`.
 * So when several steps claim one call, only one gets a changed row back.
 */
export function withCall(
  row: NodeRow | undefined,
  { uid, attempt: { at } }: { uid: string; attempt: Attempt },
  from: Attempt['call'],
  { remediation, ...outcome }: Pick<Attempt, 'call' | 'calledAt' | 'error'> & Pick<MachineProgress, 'remediation'>,
): NodeRow | undefined {
  const { operation } = row ?? {};
  const known = operation?.machine.attempt;
  if (row?.uid !== uid || !operation || known?.at !== at || known.call !== from) return row;
  const attempt = { ...known, call: undefined, error: undefined, ...outcome };
  const machine = { ...operation.machine, attempt, remediation: remediation ?? operation.machine.remediation };
  return { ...row, operation: { ...operation, machine } };
}

/** What the history must say before the machine is touched. `how` names the call, as in `ec2:RebootInstances on i-0a`. */
export function callNotice(row: NodeRow, { remedy, codes }: Attempt, how: string): Notice {
  const source = row.operation?.source ?? REPAIR;
  const cause = source.kind === 'rollout' ? `the rollout ${source.name}` : codes.join(' and ');
  const message = `${remedy === 'reboot' ? 'rebooting' : 'replacing'} the machine for ${cause}: ${how}`;
  return nodeNotice('RemedyStarted', row, source, message, { remedy, how, bootID: row.operation?.machine.bootID });
}
