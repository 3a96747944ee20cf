import type { Command } from 'commander';
import { loadViewAround, loadWholeView } from '../../shared/controllers/load-view.ts';
import { loadMemory } from '../../shared/controllers/repair/memory.ts';
import type { NodesView } from '../../shared/engine/fleet-view.ts';
import { failingWatches, projectionAge } from '../../shared/engine/freshness.ts';
import { storedPicture } from '../../shared/engine/preview/plan.ts';
import { InputError } from '../../shared/model/errors.ts';
import { KINDS } from '../../shared/model/kinds.ts';
import type { Instant } from '../../shared/model/time.ts';
import { loadCheckpoints } from '../../shared/projection/checkpoints.ts';
import type { Table } from '../../shared/projection/table.ts';
import { type InputOptions, inputOptions, presentTime } from '../commands/options.ts';
import { readAlerts } from '../input/alerts.ts';
import { loadCluster } from '../input/cluster.ts';
import { readPolicy } from '../input/policy.ts';
import { printWarning } from '../output/terminal.ts';
import { withStack } from '../stack/connect.ts';
import { isKubectlPlugin, type StackOptions, storeOptions } from '../stack/options.ts';
import { type Scene, sceneOfDump, type WholeScene } from './scene.ts';
import { stalenessOf } from './staleness.ts';
import { loadSummary, spanUntil } from './summary/load.ts';

export type SceneOptions = StackOptions & InputOptions;

/** The flags of a command that reads either a Drover's table, or files and a live cluster as `plan` does. */
export const sceneOptions = <C extends Command>(command: C): C =>
  inputOptions(storeOptions(command), ['state', 'stage', 'region']);

export async function storedScene<View extends NodesView>(table: Table, view: View, source: string, now: Instant) {
  const checkpoints = await loadCheckpoints(table);
  const age = projectionAge(checkpoints, KINDS, now);
  return {
    ...view,
    ...storedPicture(view),
    source,
    stored: true,
    now,
    age,
    failingWatches: failingWatches(checkpoints),
  };
}

const WITHOUT_STATE = 'Or ask a cluster with --context NAME or --kubeconfig FILE, or a dump with -f FILE';

type Loader<View> = (table: Table, now: Instant) => Promise<View & Pick<Scene, 'machine' | 'summary'>>;

/** The whole fleet. With `sums`, stored state comes with its summary. */
export function loadWholeScene(options: SceneOptions, sums?: { since?: Instant }): Promise<WholeScene> {
  if (sums?.since !== undefined && !readsTable(options))
    throw new InputError('--since goes with --state or --stage; a dump or a live cluster has no history');
  return loadScene(options, async (table, now) => ({
    ...(await loadWholeView(table)),
    summary: sums && (await loadSummary(table, spanUntil(now, sums.since))),
  }));
}

/** Of stored state, only what one pod or one node needs is read. */
export function loadSceneAround(options: SceneOptions, focus: { pod: string } | { node: string }): Promise<Scene> {
  return loadScene(options, async (table) => {
    const view = await loadViewAround(table, focus);
    const [node] = 'node' in focus ? view.snapshot.Node : [];
    return { ...view, machine: node && (await loadMemory(table, node, view.controls.policy)).machine };
  });
}

/** For `kubectl drover` a context names a Deployment, unless a policy or a time asks for the cluster itself. */
const readsTable = ({ filename, kubeconfig, context, policy, now }: SceneOptions) =>
  filename === undefined &&
  ((kubeconfig ?? context) === undefined || (isKubectlPlugin() && (policy ?? now) === undefined));

async function loadScene<View extends NodesView>(options: SceneOptions, load: Loader<View>) {
  const { filename: files, kubeconfig, context } = options;
  if (readsTable(options)) {
    if ((options.policy ?? options.now) !== undefined)
      throw new InputError('--policy and --now go with -f, --kubeconfig or --context; stored state has its own');
    const scene = await withStack({ ...options, otherwise: WITHOUT_STATE }, async ({ table, clock }, { name }) =>
      storedScene(table, await load(table, clock.now()), name, clock.now()),
    );
    const staleness = stalenessOf(scene);
    if (staleness) printWarning(staleness);
    return scene;
  }
  const policy = await readPolicy(options.policy);
  const { snapshot, warnings } = await loadCluster(options);
  for (const warning of warnings) printWarning(warning);
  const now = presentTime(options);
  const live = (kubeconfig ?? context) === undefined ? [] : [context ? `the cluster ${context}` : 'the live cluster'];
  const names = (files ?? []).map((file) => (file === '-' ? 'standard input' : file));
  const alerts = live.length > 0 ? await readAlerts(policy.alerts, snapshot.Node, printWarning) : [];
  return sceneOfDump(snapshot, policy, now, [...live, ...names].join(', '), alerts);
}
