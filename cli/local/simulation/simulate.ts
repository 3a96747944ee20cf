import { loadWholeView } from '../../../shared/controllers/load-view.ts';
import { publishClusterEvents } from '../../../shared/controllers/notify.ts';
import { compareText } from '../../../shared/model/collections.ts';
import type { EvictionRecord } from '../../../shared/model/eviction.ts';
import { type ApiKind, keyOf } from '../../../shared/model/kinds.ts';
import type { Policy } from '../../../shared/model/policy.ts';
import type { Log, LogFields } from '../../../shared/model/ports.ts';
import { days, type Instant } from '../../../shared/model/time.ts';
import { storePolicy } from '../../../shared/projection/controls.ts';
import { loadOpenEvictions } from '../../../shared/projection/evictions.ts';
import { loadHistory } from '../../../shared/projection/history.ts';
import type { Scenario } from '../../input/scenario.ts';
import { storedScene } from '../../insight/load-scene.ts';
import type { WholeScene } from '../../insight/scene.ts';
import { loadUnderWay } from '../../insight/summary/load.ts';
import { type Summary, summarize } from '../../insight/summary/summary.ts';
import { MemoryCluster } from '../cluster/memory-cluster.ts';
import { Runtime } from '../runtime/runtime.ts';
import { memoryTable } from '../table/memory.ts';
import { startActors } from './actors.ts';
import { Agenda, withAgenda } from './agenda.ts';
import { SimulatedAlerts } from './alerts.ts';
import { describeChange, playChange } from './changes.ts';
import { SimulatedMachines } from './machines.ts';
import { pacedFunctions, playUntil } from './pace.ts';
import { onCall } from './person.ts';
import { installTemplates, remediate, runTestPods } from './remediation.ts';
import { type RepairResult, repairResults } from './repairs.ts';
import { type RolloutOutcome, rolloutOutcomes } from './rollouts.ts';
import { VirtualClock } from './virtual-clock.ts';
import { endAtDeadlines } from './workloads/deadlines.ts';
import { isQueued } from './workloads/fit.ts';
import { type JobCounts, JobQueue } from './workloads/job-queue.ts';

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

export interface Simulation {
  description?: string;
  start: Instant;
  end: Instant;
  timeline: TimelineEntry[];
  /** The evictions that were still open at the end. */
  open: EvictionRecord[];
  rollouts: RolloutOutcome[];
  repairs: RepairResult[];
  summary: Summary;
  /** What became of the scenario's `jobs`. */
  jobs?: JobCounts;
  /** The workloads that have `activeDeadlineSeconds`. */
  withDeadline: Set<string>;
  /** The fleet as it was left. */
  scene(): Promise<WholeScene>;
}

/** How long after its last change a scenario without `until` stops, if Drover still has something to wait for. */
const LONGEST_UNBOUNDED = days(30);

/** The outcome is read from the history, so none of it may expire. */
const keepingHistory = (policy: Policy): Policy => ({ ...policy, history: { ...policy.history, keepDays: 3650 } });

/** Plays a scenario through the deployed handlers. */
export async function simulate(scenario: Scenario): Promise<Simulation> {
  const { start, until, description, behaviour, policy } = scenario;
  const clock = new VirtualClock(start);
  const cluster = new MemoryCluster(clock, { bookmarks: false, shared: true });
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
  const queue = scenario.jobs && scheduler && new JobQueue(cluster, actors, scheduler, { ...behaviour, ...workloads });
  void queue?.play(scenario.jobs ?? []);
  machines.rollouts = policy.rollouts;
  let changedAt = start;
  cluster.onChange((kind, { object }) => {
    if (kind !== 'Job' && !isQueued(object)) changedAt = clock.now();
  });
  await storePolicy(table, keepingHistory(policy), clock.now());
  const alerts = new SimulatedAlerts(actors, (name) => add('Change', 'resolved', { object: `alert/${name}` }));
  const lastChange = () => Math.max(changedAt, alerts.seenAt(), timeline.at(-1)?.at ?? start);
  const functions = pacedFunctions(agenda, clock, lastChange);
  const metrics = { record() {} };
  const runtime = new Runtime({
    clock,
    table,
    cluster,
    machines,
    log,
    metrics,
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
    const { object, message } = describeChange(change, machines);
    add('Change', change.note ? `${message}: ${change.note}` : message, { object });
    if (change.alert) void alerts.fire(change.alert);
    if (change.policy) machines.rollouts = change.policy.rollouts;
    await playChange(cluster, machines, runtime.ports, {
      ...change,
      policy: change.policy && keepingHistory(change.policy),
    });
  }
  const lastInput = Math.max(clock.now(), scenario.jobs?.at(-1)?.start ?? start);
  if (until === undefined) await playUntil(stage, lastInput + LONGEST_UNBOUNDED, { orIdle: true });
  else await playUntil(stage, start + until);
  await runtime.stop();
  const open = (await loadOpenEvictions(table)).sort((a, b) => a.at - b.at || compareText(keyOf(a), keyOf(b)));
  const history = await loadHistory(table, start, start);
  const rollouts = await rolloutOutcomes(table, history, {
    cluster,
    replicas: [...replicas, ...(queue?.replicas ?? [])],
    lostWork: behaviour.lostWork,
  });
  const repairs = await repairResults(table, history, clock.now());
  const summary = summarize(history, { since: start, until: clock.now() }, await loadUnderWay(table, clock.now()));
  // No event is lost here, so the table is current however long the cluster has been still.
  const scene = async () => ({
    ...(await storedScene(table, await loadWholeView(table), 'a simulation', clock.now())),
    age: 0,
    summary,
  });
  return {
    rollouts,
    repairs,
    summary,
    jobs: queue?.counts,
    withDeadline,
    scene,
    description,
    start,
    end: clock.now(),
    timeline,
    open,
  };
}
