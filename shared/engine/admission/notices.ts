// The notices for what has changed between two counts of a budget.
import { sameData } from '../../model/collections.ts';
import type { Notice } from '../../model/notices.ts';
import { type RequestSource, rolloutSource } from '../../model/request.ts';
import { someOf } from '../../model/text.ts';
import { formatTime } from '../../model/time.ts';
import type { RolloutRecord, RolloutStatus } from '../../model/upgrade.ts';
import type { BudgetNode } from './budget-nodes.ts';

export function observedNotices({ kind, name }: RequestSource, before?: string[], wouldAdmit?: string[]): Notice[] {
  if (!wouldAdmit || sameData(wouldAdmit, before)) return [];
  return [
    {
      type: kind === 'repair' ? 'RepairObserved' : 'UpgradeObserved',
      object: `${kind}/${name}`,
      related: wouldAdmit.map((node) => `node/${node}`),
      message: `would start on ${someOf(wouldAdmit, 10)}, but the mode is observe`,
    },
  ];
}

/** A rollout gets a notice when its phase changes, and when it stalls. Nodes have notices of their own. */
export function rolloutNotices(
  was: RolloutRecord | undefined,
  { name, status, quiet, stall }: RolloutRecord & { status: RolloutStatus },
  budgetNodes: readonly BudgetNode[],
): Notice[] {
  const before = was?.status && was.quiet ? { ...was.status, phase: 'up-to-date' } : was?.status;
  const { recheckAt, ...figures } = status;
  const { phase, done, total, failed, limit } = status;
  const object = `rollout/${name}`;
  const counts = `${done} of ${total} nodes done${failed > 0 ? `, ${failed} failed` : ''}`;
  const notices: Notice[] = [];
  const isQuietStart = !before && (phase === 'up-to-date' || phase === 'off');
  if (phase !== before?.phase && !isQuietStart && !quiet) {
    const why = limit && phase !== 'in-progress' && phase !== 'observing' ? `; ${limit}` : '';
    const detail = { rollout: name, ...figures, previousPhase: before?.phase };
    notices.push({ type: 'RolloutChanged', object, message: `${phase}: ${counts}${why}`, detail });
  }
  if (stall?.reported && !was?.stall?.reported) {
    const { operation } = budgetNodes.find((budgetNode) => budgetNode.operation?.blocker) ?? {};
    const since = formatTime(stall.since);
    const message = `has not moved since ${since}, with ${counts}: ${operation?.reason ?? limit}`;
    const detail = { rollout: name, ...figures, since, blocker: operation?.blocker?.code ?? status.blocker };
    notices.push({ type: 'RolloutStalled', object, message, detail });
  }
  notices.push(...observedNotices(rolloutSource(name), before?.wouldAdmit, status.wouldAdmit));
  for (const { workload, reason } of status.protectedJobs ?? []) {
    if (before?.protectedJobs?.some((each) => each.workload === workload)) continue;
    const message = `${name} waits for it to end, as ${reason}`;
    notices.push({ type: 'JobProtected', object: workload, related: [object], message });
  }
  return notices;
}
