// What ends when a Node is deleted, or another takes its name.
import { type NodeRow, operationOf } from '../../model/node-row.ts';
import type { Notice } from '../../model/notices.ts';
import type { Node } from '../../model/objects/node.ts';
import { REPAIR } from '../../model/request.ts';
import { stateName } from '../../model/states.ts';
import { type Instant, minutes } from '../../model/time.ts';
import { wasTried } from '../health/machine-record.ts';
import { faultNotices } from '../health/notices.ts';
import { nodeNotice, repairEndNotice } from '../operation/notices.ts';
import { usageNotices } from './gpus-in-use.ts';

/** How long the repair of a running machine waits for its deleted Node to register again. */
const REGISTRATION_WAIT = minutes(5);

/** The row of a deleted Node, for as long as it is unknown whether its machine has been replaced. */
export function awaitRegistration(row: NodeRow, now: Instant): { row: NodeRow; recheckAt: Instant } | undefined {
  const { summary, deletedAt = now } = row;
  const operation = operationOf(row, REPAIR);
  const attempt = operation?.machine.attempt;
  const isReplaced = summary.notReady || (attempt?.remedy === 'replace' && wasTried(attempt));
  const recheckAt = deletedAt + REGISTRATION_WAIT;
  if (!operation || isReplaced || now >= recheckAt) return undefined;
  const reason = 'its Node is deleted; waiting to see whether the machine registers again';
  return {
    row: { ...row, deletedAt, operation: { ...operation, reason, blocker: undefined, deadline: recheckAt } },
    recheckAt,
  };
}

/** `successor` is the Node that has the name now. */
export function noticesForDeletedNode(row: NodeRow, successor: Node | undefined, now: Instant): Notice[] {
  const { health, operation } = row;
  const faults = health ? faultNotices(row, health.faults, { ...health, faults: [] }, 'gone') : [];
  const notices = [...faults, ...usageNotices(row, undefined, now)];
  if (!operation) return notices;
  const { source } = operation;
  if (source.kind === 'rollout') {
    const detail = { from: stateName(operation), reason: 'the node is gone' };
    return [...notices, nodeNotice('NodeUpgradeChanged', row, source, `${source.name}: ${detail.reason}`, detail)];
  }
  const isSameBoot = !!successor?.bootID && successor.bootID === health?.bootID;
  const ended = { ...row, operation: { ...operation, reason: 'its Node was created again on the same boot' } };
  return [...notices, repairEndNotice(ended, isSameBoot ? 'cancelled' : 'replaced', now)];
}
