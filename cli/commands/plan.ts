import { planEvictions } from '../../shared/engine/disruption/judge.ts';
import { listFaults } from '../../shared/engine/health/list.ts';
import { planCoverage } from '../../shared/engine/placement/coverage.ts';
import { planPools } from '../../shared/engine/pools/plan.ts';
import { evictionsIn } from '../../shared/engine/preview/evictions.ts';
import { isInNamespace } from '../../shared/engine/workloads/names.ts';
import { InputError } from '../../shared/model/errors.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { readAlerts } from '../input/alerts.ts';
import type { LoadedCluster } from '../input/cluster.ts';
import { blastRadius } from '../insight/blast-radius.ts';
import { previewsOf, sceneOfDump } from '../insight/scene.ts';
import { describeFaults, describeRepairs } from '../output/faults.ts';
import { describeBlastRadius } from '../output/plan/blast-radius.ts';
import { describeCoverage } from '../output/plan/daemonsets.ts';
import { describeEvictions, publicEviction } from '../output/plan/evictions.ts';
import { describePools } from '../output/plan/pools.ts';
import { describeRollout } from '../output/plan/rollouts.ts';
import { describeWorkloads, workloadsOf } from '../output/plan/workloads.ts';
import { print } from '../output/print.ts';
import { counted, paragraphs, printWarning } from '../output/terminal.ts';
import { DroverCommand, type ViewOptions } from './command.ts';
import { type InputOptions, inputOptions, readInputs, wholeNumber } from './options.ts';

interface PlanOptions extends InputOptions, ViewOptions {
  failAbove?: number;
  alerts?: boolean;
}

/** The rules and slices that files lay over a live cluster; undefined if there are none. */
function proposedSources({ objects }: LoadedCluster, { kubeconfig, context }: PlanOptions): string[] | undefined {
  if ((kubeconfig ?? context) === undefined) return undefined;
  const proposed = objects.filter(
    ({ raw, where }) => ['DeviceTaintRule', 'ResourceSlice'].includes(raw.kind) && where() !== 'the cluster',
  );
  return proposed.length > 0 ? proposed.map(({ raw }) => `${raw.kind}/${raw.metadata.name}`) : undefined;
}

/** Files alone are planned with nothing contacted, unless `--alerts` asks for it. */
async function alertsFor({ alerts }: Policy, { snapshot }: LoadedCluster, options: PlanOptions) {
  if (options.alerts && !alerts) throw new InputError('--alerts needs a --policy that has an alerts block');
  const isLive = !options.filename?.length || (options.kubeconfig ?? options.context) !== undefined;
  if (isLive || options.alerts) return readAlerts(alerts, snapshot.Node, printWarning);
  if (alerts) printWarning("the policy's alerts are not read for files alone; add --alerts");
  return [];
}

async function showPlan(options: PlanOptions): Promise<void> {
  const { namespace, failAbove } = options;
  const { policy, cluster, now } = await readInputs(options);
  const { snapshot } = cluster;
  const isInScope = (each: { namespace: string }) => !namespace || each.namespace === namespace;
  const view = sceneOfDump(snapshot, policy, now, undefined, await alertsFor(policy, cluster, options));
  // Rollouts and pools are of nodes, and depend on the pods of every namespace.
  const scoped = { ...snapshot, Pod: snapshot.Pod.filter(isInScope), DaemonSet: snapshot.DaemonSet.filter(isInScope) };
  const evictions = planEvictions(view, now).filter(isInScope);
  const radius = blastRadius(snapshot, evictions, proposedSources(cluster, options));
  const previews = previewsOf(view);
  const planned = evictionsIn(previews).filter(({ pod }) => isInScope(pod));
  const data = {
    evictions: evictions.map(publicEviction),
    blastRadius: radius,
    faults: listFaults(view),
    repairs: view.repairs && { ...view.repairs, ...workloadsOf(previews.repair, namespace) },
    rollouts: view.rollouts.map((each, i) => ({
      ...each,
      protectedJobs: each.protectedJobs?.filter(({ workload }) => isInNamespace(workload, namespace)),
      ...workloadsOf(previews.rollouts[i], namespace),
    })),
    daemonSets: planCoverage(scoped),
    pools: planPools(view, now),
  };
  print(options.output, data, () =>
    paragraphs([
      describeEvictions(evictions, planned, scoped.Pod.length, now),
      describeBlastRadius(radius),
      describeFaults(data.faults, !!policy.repair, now),
      ...(data.repairs ? [describeRepairs(data.repairs), describeWorkloads(data.repairs)] : []),
      ...data.rollouts.flatMap((each) => [describeRollout(each), describeWorkloads(each)]),
      describeCoverage(data.daemonSets),
      describePools(data.pools, view),
    ]),
  );
  if (failAbove !== undefined && radius.pods > failAbove) {
    throw new Error(`${counted(radius.pods, 'pod')} would be evicted, and --fail-above allows ${failAbove}`);
  }
}

const podCount = wholeNumber(Infinity, 'Expected a number of pods, such as 10.');

export const plan = inputOptions(new DroverCommand('plan'))
  .description('show GPU faults, and who would be evicted, when and why, and change nothing')
  .namespaceOption()
  .option('--fail-above <pods>', 'exit with 1 if the blast radius holds more pods than this', podCount)
  .option('--alerts', "read the policy's alerts even when the cluster comes from files")
  .outputOption()
  .examples({
    'The current cluster': 'drover plan',
    'A dump, with no cluster contacted':
      'kubectl get pods,resourceclaims,resourceslices,devicetaintrules -A -o json | drover plan -f -',
    'What a rule would do to a live cluster, before it is applied':
      'drover plan --context prod -f rule.yaml --fail-above 10',
    'What a policy would do, as JSON': 'drover plan -f dump.yaml --policy policy.yaml -o json',
  })
  .action(showPlan);
