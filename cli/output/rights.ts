// How to give Drover a right that it lacks, as `doctor` and `status` word it.

/** What gives the service account of a Helm release the roles that every policy needs. */
export const HELM_ALL_ROLES = 'turn rbac.create on and rbac.readOnly off';
/** What gives it the roles that one policy adds. */
export const HELM_POLICY = "put this policy in the chart's values";

/** The chart gives rights to its own service account alone, so it is no remedy for the groups of a stack. */
export function grant(flags: (string | undefined)[], helm?: string): string {
  const run = `as an admin, run: ${['drover manifests', ...flags].filter(Boolean).join(' ')} | kubectl apply -f -`;
  return helm ? `${run} (for the service account of a Helm release, ${helm} instead)` : run;
}
