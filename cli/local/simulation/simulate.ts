import { applyPolicy } from '../../../shared/controllers/controls.ts';
import { loadWholeView } from '../../../shared/controllers/load-view.ts';
import { publishClusterEvents } from '../../../shared/controllers/notify.ts';
import { compareText } from '../../../shared/model/collections.ts';
import { type ApiKind, keyOf } from '../../../shared/model/kinds.ts';
import type { Policy } from '../../../shared/model/policy.ts';
import type { Log, LogFields } from '../../../shared/model/ports.ts';
import { days, type Instant } from '../../../shared/model/time.ts';
import { storePolicy } from '../../../shared/projection/controls.ts';
import { evictionRecords } from '../../../shared/projection/evictions.ts';
import { loadHistory } from '../../../shared/projection/history.ts';
import type { Scenario } from '../../input/scenario.ts';
import { storedScene } from '../../insight/load-scene.ts';
import type { WholeScene } from '../../insight/scene.ts';
import { loadUnderWay } from '../../insight/summary/load.ts';
import { summarize } from '../../insight/summary/summary.ts';
import { MemoryCluster } from '../cluster/memory-cluster.ts';
import { Runtime } from '../runtime/runtime.ts';
import { memoryTable } from '../table/memory.ts';
import { startActors } from './actors.ts';
import { Agenda, withAgenda } from './agenda.ts';
import { SimulatedAlerts } from './alerts.ts';
import { playChange } from './changes.ts';
import { endAtDeadlines, runTestPods } from './kubelet.ts';
import { SimulatedMachines } from './machines.ts';
import { pacedFunctions, playUntil } from './pace.ts';
import { onCall } from './person.ts';
import { installTemplates, remediate } from './remediation.ts';
import { repairResults } from './repairs.ts';
import { rolloutOutcomes } from './rollouts.ts';
import { VirtualClock } from './virtual-clock.ts';
import { isQueued } from './workloads/fit.ts';
import { playJobs } from './workloads/job-queue.ts';

export interface TimelineEntry {
  at: Instant;
  /**
   * `Change` for what the scenario did, `Machine` for what a machine or a person did, `Workload` for a Job's end,
   * `Warning` for trouble, and otherwise the type of Drover's notice.
   */
  type: string;
  object?: string;
  message: string;
}

export type Simulation = Awaited<ReturnType<typeof simulate>>;

/** How long after its last change a scenario without `until` stops, if Drover still has something to wait for. */
const LONGEST_UNBOUNDED = days(30);

/** The outcome is read from the history, so none of it may expire. */
const keepingHistory = (policy: Policy): Policy => ({ ...policy, history: { ...policy.history, keepDays: 3650 } });

/** Plays a scenario through the deployed handlers. */
export async function simulate(scenario: Scenario) {
  const { start, until, description, behaviour, policy, jobs } = scenario;
  const clock = new VirtualClock(start);
  const cluster = new MemoryCluster(clock);
  const agenda = new Agenda(memoryTable({ shared: true }), clock);
  const { table } = agenda;
  const timeline: TimelineEntry[] = [];
  const add = (type: unknown, message: string, { object }: LogFields = {}) => {
    if (typeof type !== 'string') return;
    timeline.push({ at: clock.now(), type, object, message });
    const node = object?.replace(/^node\//, '') ?? '';
    page?.(type, node);
    if (type === 'RemedyAnswered') void remediate(table, machines, node);
  };
  const tell = (node: string, message: string) => add('Machine', message, { object: `node/${node}` });
  const log: Log = {
    info: (message, fields) => add(fields?.notice, message, fields),
    warn: (message, fields) => add('Warning', message, fields),
    error: (message, fields) => add('Warning', message, fields),
  };

  for (const object of scenario.objects) cluster.apply(object);
  for (const { kind, apiVersion } of scenario.changes.flatMap(({ apply = [] }) => apply))
    if (!(await cluster.discover(kind as ApiKind))) cluster.serve(kind as ApiKind, apiVersion);
  for (const each of [scenario, ...scenario.changes]) if (each.policy) installTemplates(cluster, each.policy);
  const actors = withAgenda(clock);
  const machines = new SimulatedMachines(cluster, actors, { behaviour, accelerators: policy.accelerators, tell });
  // Without nodes no replacement could start, and a disruption budget would never recover.
  const hasNodes = scenario.objects.some(({ kind }) => kind === 'Node');
  const workloads = {
    accelerators: policy.accelerators,
    tell: (object: string, message: string) => add('Workload', message, { object }),
  };
  const { replicas, scheduler } = startActors(cluster, actors, {
    ...behaviour,
    workloads: hasNodes ? workloads : undefined,
  });
  runTestPods(cluster, actors, behaviour);
  const withDeadline = endAtDeadlines(cluster, actors);
  const queue = jobs && scheduler && playJobs(cluster, actors, { ...behaviour, ...workloads, jobs, scheduler });
  machines.rollouts = policy.rollouts;
  let changedAt = start;
  cluster.onChange((kind, { object }) => {
    if (kind !== 'Job' && !isQueued(object)) changedAt = clock.now();
  });
  await storePolicy(table, keepingHistory(policy), clock.now());
  const alerts = new SimulatedAlerts(actors, (name) => add('Change', 'resolved', { object: `alert/${name}` }));
  const lastChange = () => Math.max(changedAt, alerts.seenAt(), timeline.at(-1)?.at ?? start);
  const functions = pacedFunctions(agenda, clock, lastChange);
  const runtime = new Runtime({
    clock,
    table,
    cluster,
    machines,
    log,
    metrics: { record() {} },
    functions,
    alerts: scenario.changes.some(({ alert }) => alert) ? alerts.source : undefined,
    clusterName: 'simulation',
  });
  const delay = behaviour.person;
  const page = delay === 'never' ? undefined : onCall(runtime.ports, machines, { clock: actors, delay, tell });
  runtime.start();
  await publishClusterEvents(runtime.ports, [{ type: 'PolicyChanged', detail: {} }]);

  const stage = { clock, agenda, runtime, lastChange, nextChange: actors.next };
  for (const change of scenario.changes) {
    await playUntil(stage, start + change.at);
    const { alert, policy: next, note } = change;
    const suffix = note ? `: ${note}` : '';
    const tell = (object: string, message: string) => add('Change', message + suffix, { object });
    if (alert) {
      tell(`alert/${alert.name}`, `fires for ${Object.values(alert.labels).join(', ')}`);
      void alerts.fire(alert);
    } else if (next) {
      tell('policy', 'changed');
      machines.rollouts = next.rollouts;
      await applyPolicy(runtime.ports, keepingHistory(next), 'the scenario');
    } else await playChange({ cluster, machines, now: clock.now(), tell }, change);
  }
  const lastInput = Math.max(clock.now(), jobs?.at(-1)?.start ?? start);
  if (until === undefined) await playUntil(stage, lastInput + LONGEST_UNBOUNDED, { orIdle: true });
  else await playUntil(stage, start + until);
  await runtime.stop();

  const end = clock.now();
  const history = await loadHistory(table, start, start);
  const summary = summarize(history, { since: start, until: end }, await loadUnderWay(table, end));
  const losses = { cluster, replicas: [...replicas, ...(queue?.replicas ?? [])], lostWork: behaviour.lostWork };
  return {
    description,
    start,
    end,
    timeline,
    summary,
    /** The evictions that were still open at the end. */
    open: (await evictionRecords.load(table)).sort((a, b) => a.at - b.at || compareText(keyOf(a), keyOf(b))),
    rollouts: await rolloutOutcomes(table, history, losses),
    repairs: await repairResults(table, history, end),
    jobs: queue?.counts(),
    /** The workloads that have `activeDeadlineSeconds`. */
    withDeadline,
    /** The fleet as it was left. No event is lost here, so the table is current however long the cluster has been still. */
    async scene(): Promise<WholeScene> {
      return { ...(await storedScene(table, await loadWholeView(table), 'a simulation', end)), age: 0, summary };
    },
  };
}
