import { dirname, isAbsolute, join } from 'node:path';
import { unique } from '../../shared/model/collections.ts';
import { DEFAULT_POLICY } from '../../shared/model/default-policy.ts';
import type { InputError } from '../../shared/model/errors.ts';
import type { RawObject } from '../../shared/model/kinds.ts';
import type { Policy } from '../../shared/model/policy.ts';
import { earliest, type Instant, minutes } from '../../shared/model/time.ts';
import { readDocument } from './document.ts';
import { apiKindOf, type InputObject, inside, unpack } from './dump/unpack.ts';
import { type LoggedFault, readFaultLog } from './fault-log.ts';
import { type LoggedJob, readJobLog } from './job-log.ts';
import type { Path } from './locate.ts';
import { latest, readObjects } from './objects.ts';
import { readPolicy } from './policy.ts';
import { GPU, generateFleet } from './scenario-fleet.ts';
import { type ScenarioFile, scenarioSchema } from './scenario-schema.ts';
import { snapshotOf } from './snapshot.ts';
import { gapsIn, ruleWarnings } from './warnings.ts';

/** A timed change with its files read. Exactly one action is set. */
export interface ScenarioChange extends Omit<ScenarioFile['changes'][number], 'apply' | 'policy'> {
  apply?: RawObject[];
  policy?: Policy;
  /** For a fault that shows only when the change is played. */
  error(problem: string): InputError;
}

export interface Scenario extends Pick<ScenarioFile, 'description' | 'until' | 'behaviour' | 'faults'> {
  start: Instant;
  objects: RawObject[];
  policy: Policy;
  /** In time order. */
  changes: ScenarioChange[];
  /** In the order of their starts, none of which is before the scenario's. */
  jobs?: LoggedJob[];
  warnings: string[];
  /** Those that it was read from. */
  files?: string[];
}

/** Those of the kinds that a simulated cluster holds. */
export const known = (objects: InputObject[]) =>
  objects.filter(({ raw }) => apiKindOf(raw) && raw.metadata.name).map(({ raw }) => raw);

/** The faults that stand at some time from `start` on. Nothing but their end, or a new machine, cures them. */
function faultChanges(logged: LoggedFault[], start: Instant, until = Infinity): ScenarioChange[] {
  return logged.flatMap(({ node, code, end, error, ...fault }) => {
    const from = Math.max(start, fault.start);
    if (from - start > until || (end ?? from) < from) return [];
    return { at: from - start, fault: { node, code, curedBy: 'replace', for: end && end - from }, error };
  });
}

/** The jobs that run at some time from `start` on. One that began earlier has only the rest of its time left. */
function jobsFrom(logged: LoggedJob[], start: Instant, until = Infinity): LoggedJob[] {
  return logged.flatMap((job) => {
    const from = Math.max(start, job.start);
    const takes = job.start + job.takes - from;
    return from - start > until || takes <= 0 ? [] : { ...job, start: from, takes };
  });
}

/** What is played, but to no effect under any of the scenario's policies. */
function* policyWarnings(policies: Policy[], changes: ScenarioChange[], logged: LoggedFault[]) {
  const ruled = policies.flatMap(({ alerts }) => alerts?.rules ?? []);
  for (const name of unique(changes.flatMap(({ alert }) => alert?.name ?? []))) {
    if (ruled.some(({ alert }) => alert === name)) continue;
    yield `the alert ${name} does nothing, as the policy's alerts.rules does not name it`;
  }
  const repairs = policies.some(({ repair, mode }) => repair && mode === 'enforce');
  if (logged.length === 0 || repairs) return;
  yield 'no node is repaired, and so no GPU-hours are counted: the policy needs "mode: enforce" and a repair block';
}

/** Reads a scenario and every file that it names. */
export async function readScenario(file: string): Promise<Scenario> {
  const { value, where, errorAt } = await readDocument(file, scenarioSchema);
  const files = [file];
  const beside = (name: string) => {
    const path = isAbsolute(name) ? name : join(dirname(file), name);
    files.push(path);
    return path;
  };
  const policyOf = async (given: string | Policy) => (typeof given === 'string' ? readPolicy(beside(given)) : given);

  async function objectsAt(given: NonNullable<ScenarioFile['cluster']>, path: Path): Promise<InputObject[]> {
    if (typeof given === 'string') return readObjects([beside(given)]);
    if (!Array.isArray(given)) return [...unpack(given, inside(where, path))];
    const parts: InputObject[][] = [];
    for (const [index, each] of given.entries()) parts.push(await objectsAt(each, [...path, index]));
    return latest(parts.flat());
  }

  const { cluster, fleet, until } = value;
  if (!cluster && !fleet) throw errorAt([], 'expected "cluster", or "fleet" to have one made');
  const logged = value.faults === undefined ? [] : await readFaultLog(beside(value.faults));
  const loggedJobs = value.jobs === undefined ? undefined : await readJobLog(beside(value.jobs));
  const firstRow = earliest([logged[0] && logged[0].start - minutes(1), loggedJobs?.[0]?.start]);
  const start = value.start ?? firstRow ?? Math.floor(Date.now() / 1000) * 1000;
  const policy = value.policy === undefined ? DEFAULT_POLICY : await policyOf(value.policy);
  const later = await Promise.all(value.changes.map((change) => change.policy && policyOf(change.policy)));
  const policies = [policy, ...later.flatMap((each) => each || [])];

  const given = await objectsAt(cluster ?? [], ['cluster']);
  const nodes = new Set(given.flatMap(({ raw }) => (raw.kind === 'Node' ? raw.metadata.name : [])));
  const others = unique(logged.map(({ node }) => node)).filter((node) => !nodes.has(node));
  if (fleet && others.length > fleet.nodes)
    throw errorAt(['fleet', 'nodes'], `the faults are on ${others.length} nodes, so the fleet needs at least as many`);
  const rollouts = policies.flatMap((each) => each.rollouts);
  const made = fleet ? generateFleet(fleet, others, rollouts) : [];
  const objects = latest([...made.flatMap((raw) => [...unpack(raw, () => where(['fleet']))]), ...given]);
  const stray = !fleet && logged.find(({ node }) => node === others[0]);
  if (stray) throw stray.error(`the cluster has no Node ${stray.node}`);
  const snapshot = snapshotOf(objects);
  for (const key of ['staysOutOfDate', 'failsTests'] as const)
    for (const [index, name] of value.behaviour[key].entries())
      if (!snapshot.Node.some((node) => node.name === name))
        throw errorAt(['behaviour', key, index], `the cluster has no Node ${name}`);
  // The simulated cluster makes the pods that a DaemonSet lacks.
  const warnings = [
    ...gapsIn(snapshot.Node.length > 0 ? { ...snapshot, DaemonSet: [] } : snapshot),
    ...ruleWarnings(snapshot),
  ];
  const changes = faultChanges(logged, start, until);
  if (value.faults !== undefined && changes.length === 0)
    warnings.push(`${value.faults} holds no fault in the time that is played`);
  const jobs = loggedJobs && jobsFrom(loggedJobs, start, until);
  if (jobs && !snapshot.Node.some(({ allocatable }) => allocatable[GPU]))
    throw errorAt(['jobs'], `no node offers ${GPU}, which the jobs ask for`);
  if (jobs?.length === 0) warnings.push(`${value.jobs} holds no job that uses a GPU in the time that is played`);
  for (const [index, { apply, ...change }] of value.changes.entries()) {
    const error = (problem: string) => errorAt(['changes', index], problem);
    if (change.at > (until ?? change.at)) throw error('it comes after "until", so it would never be played');
    const applied = apply === undefined ? undefined : await objectsAt(apply, ['changes', index, 'apply']);
    if (applied) warnings.push(...ruleWarnings(snapshotOf(applied)));
    if (applied && known(applied).length === 0) throw error('it applies no object of a kind that Drover reads');
    changes.push({
      ...change,
      error,
      apply: applied && known(applied),
      policy: later[index] || undefined,
    });
  }
  warnings.push(...policyWarnings(policies, changes, logged));
  changes.sort((a, b) => a.at - b.at);
  return {
    ...value,
    start,
    objects: known(objects),
    policy,
    jobs,
    changes,
    warnings,
    files,
  };
}
