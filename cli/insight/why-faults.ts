import { repairPolicyFor, seriousFaults } from '../../shared/engine/health/faults.ts';
import { type NodeRow, requestOf } from '../../shared/model/node-row.ts';
import { REPAIR } from '../../shared/model/request.ts';
import { formatDuration, seconds } from '../../shared/model/time.ts';
import { indexOf, type Scene } from './scene.ts';

/** Why a fault that calls for a remedy has no repair. */
export function whyUnrepaired(row: NodeRow, scene: Scene): string | undefined {
  const faults = seriousFaults(row);
  const { policy } = scene.controls;
  const node = indexOf(scene).nodes.get(row.name);
  if (faults.length === 0 && !row.operation && row.health?.faults.some(({ source }) => source === 'kubelet'))
    return 'the node is not Ready, and repair.codes gives NotReady no remedy';
  if (faults.length === 0 || requestOf(row, REPAIR) || !node) return undefined;
  if (!policy.repair) return 'the policy has no repair block';
  if (!repairPolicyFor(policy, node))
    return `the node does not match repair.nodeSelector, ${policy.repair.nodeSelector}`;
  if (faults.some(({ countedFrom, unread }) => countedFrom !== undefined && unread))
    return 'the fault is not confirmed while the alerts cannot be read';
  const waiting = faults.find(({ countedFrom }) => countedFrom !== undefined);
  if (waiting)
    return `the fault is confirmed only once it has stood for ${formatDuration(seconds(waiting.afterSeconds ?? policy.repair.afterSeconds))}`;
  if (faults.every(({ carried, withdrawn }) => carried || withdrawn))
    return `the fault is from before the last reboot, or before repair was enforced; use "drover repair ${row.name}" or "drover release ${row.name}"`;
  return 'no fault is confirmed while a rollout restarts it';
}
