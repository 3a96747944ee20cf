import type { Command } from 'commander';
import { InputError } from '../../shared/model/errors.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import { days, formatTime } from '../../shared/model/time.ts';
import { loadKind } from '../../shared/projection/objects.ts';
import { entriesAbout } from '../insight/history.ts';
import { loadSceneAround, loadWholeScene, type SceneOptions, sceneOptions } from '../insight/load-scene.ts';
import { assumption, type ObjectName, parseObjectName } from '../insight/object-name.ts';
import type { Scene } from '../insight/scene.ts';
import { nodeExplainer } from '../insight/why-node.ts';
import { explainPod } from '../insight/why-pod.ts';
import { explainWorkload, namesOfPod, podsOfWorkload } from '../insight/why-workload.ts';
import { describeNode, describePod, describeWorkload, formatFields } from '../output/insight/why.ts';
import { print } from '../output/print.ts';
import { paragraphs, plain, printWarning } from '../output/terminal.ts';
import { withStack } from '../stack/connect.ts';
import { argumentsOf, DroverCommand, type ViewOptions } from './command.ts';

type Options = SceneOptions & ViewOptions;

/** A pod or workload of that name in another namespace. Stored state is searched only if the user named none. */
async function namesakeOf({ kind, object, assumed }: ObjectName, scene: Scene, options: Options) {
  if (kind === 'node' || (scene.stored && !assumed)) return undefined;
  const isNarrow = scene.stored && kind === 'pod';
  const pods = isNarrow ? await withStack(options, ({ table }) => loadKind(table, 'Pod')) : scene.snapshot.Pod;
  const names = pods.flatMap((pod) => (kind === 'pod' ? `pod/${keyOf(pod)}` : namesOfPod(pod)));
  const withoutNamespace = (name: string) => name.replace(/\/[^/]*\//, '/');
  return names.find((name) => withoutNamespace(name) === withoutNamespace(object));
}

/** The question is often asked of a pod that is gone already, and then the history has the answer. */
async function explainAbsent(named: ObjectName, scene: Scene, options: Options): Promise<void> {
  const { object } = named;
  const namesake = await namesakeOf(named, scene, options);
  if (!scene.stored || namesake)
    throw new InputError(`${object} is not in ${scene.source}${namesake ? `; did you mean ${namesake}?` : ''}`);
  const entries = await withStack(options, ({ table }) =>
    entriesAbout(table, { object, isWorkload: named.kind === 'workload', since: scene.now - days(7), now: scene.now }),
  );
  const history = entries.slice(-5).map(({ at, message }) => ({ at: formatTime(at), message }));
  let summary = 'is gone; this is the last on record of it';
  if (history.length === 0) {
    if (named.kind === 'node')
      throw new InputError(`${object} is not in ${scene.source}, nor in its last week of history`);
    if (named.assumed) printWarning(assumption(named));
    summary = 'is not known to Drover: it does not exist or holds no device, so no device taint can evict it';
  }
  print(options.output, { object, outcome: history.length > 0 ? 'gone' : 'unknown', summary, history }, () =>
    paragraphs([
      plain(`${object} ${summary}.`),
      formatFields(history.map(({ at, message }) => ['history', `${at} ${message}`])),
    ]),
  );
}

/** The context's namespace when a cluster is read, as with kubectl. Files and stored state have no context. */
async function usualNamespace({ kubeconfig: file, context }: Options): Promise<string | undefined> {
  if ((file ?? context) === undefined) return undefined;
  return (await import('../input/live.ts')).contextNamespace({ file, context });
}

async function explainObject(words: string[], options: Options): Promise<void> {
  const named = parseObjectName(words, options.namespace, ['pod', 'workload', 'node'], await usualNamespace(options));
  const { kind, key } = named;
  if (kind === 'workload') {
    const whole = await loadWholeScene(options);
    const pods = podsOfWorkload(named.object, whole);
    if (pods.length === 0) return explainAbsent(named, whole, options);
    const answer = explainWorkload(named.object, pods, whole);
    return print(options.output, answer, () => describeWorkload(answer));
  }
  const scene = await loadSceneAround(options, kind === 'pod' ? { pod: key } : { node: key });
  if (kind === 'pod') {
    const pod = scene.snapshot.Pod.find((each) => keyOf(each) === key);
    if (!pod) return explainAbsent(named, scene, options);
    const answer = explainPod(pod, scene);
    return print(options.output, answer, () => describePod(answer));
  }
  const { names, explain } = nodeExplainer(scene);
  // A node that is gone may still have its slot.
  if (!names.includes(key) && !scene.rows.some(({ name, operation }) => name === key && operation))
    return explainAbsent(named, scene, options);
  const answer = explain(key);
  print(options.output, answer, () => describeNode(answer));
}

export const why = sceneOptions(new DroverCommand('why'))
  .description('explain what will happen to a pod, a workload or a node, and why')
  .usage('[options] <object...>')
  .argument('[object...]', 'pod/NAMESPACE/NAME, a workload such as job/NAMESPACE/NAME, or node/NAME')
  .namespaceOption("the namespace (default: the context's, or default)")
  .outputOption()
  .examples({
    'From a deployed stack': 'drover why pod/ml/pretrain-0 --stage prod',
    'From the state of a "drover run" in this folder': 'drover why node/gpu-17',
    'A whole job': 'drover why job/ml/pretrain',
    'From a live cluster': 'drover why pod/pretrain-0 --context prod --policy policy.yaml',
    'From a dump': 'drover why pod/pretrain-0 -n ml -f dump.yaml --policy policy.yaml',
  })
  .action((_, options: Options, command: Command) => explainObject(argumentsOf(command), options));
