// What each rollout would do to the jobs that are running now.
import type { Impact } from '../../shared/engine/preview/impact.ts';
import { someOf } from '../../shared/model/text.ts';
import { describeRisk, EXIT_ZERO, namesOf } from '../output/impact.ts';
import { counted } from '../output/terminal.ts';
import { type Finding, findingsOf } from './finding.ts';

const { ok, info, warn } = findingsOf('jobs');

export function checkJobs(rollout: string, workloads: Impact[]): Finding[] {
  const [unchecked, trusting] = [namesOf(workloads, 'unchecked'), namesOf(workloads, 'trustsExitZero')];
  const split = workloads.filter(({ reason, interruptions }) => reason && interruptions > 1);
  const risks = workloads.flatMap(({ workload, risk }) =>
    risk
      ? warn(
          `in the rollout ${rollout}, ${workload} ${describeRisk(risk)}`,
          'ask its owner for that change; see docs/jobs.md',
        )
      : [],
  );
  const others = [
    unchecked.length > 0 &&
      warn(
        `not checked against their retries: ${someOf(unchecked)}`,
        'run this as a user who may get jobs and jobsets',
      ),
    split.length > 0 &&
      info(
        `the rollout ${rollout} cannot take ${someOf(split.map(({ workload }) => workload))} whole`,
        '"drover forecast" shows what that costs, and what a larger gangs.maxNodes would save',
      ),
    trusting.length > 0 &&
      warn(`in ${someOf(trusting)}, ${EXIT_ZERO}`, 'see that they exit with 143 after their checkpoint'),
  ].flatMap((finding) => finding || []);
  const safe = `the rollout ${rollout} would fail no Job, among the ${counted(workloads.length, 'workload')} on its nodes`;
  return [...(risks.length + unchecked.length > 0 ? risks : [ok(safe)]), ...others];
}
