// `drover run --cleanup`: gives back the nodes that are safe to give back, and removes Drover's marks.

import { systemClock as clock } from '../../shared/aws/system-clock.ts';
import { connectCluster } from '../../shared/cluster/api-client.ts';
import type { Cluster } from '../../shared/cluster/cluster.ts';
import { ignoring, UnreachableError } from '../../shared/cluster/errors.ts';
import { loadKubeconfig } from '../../shared/cluster/kubeconfig.ts';
import { readLease } from '../../shared/cluster/lease.ts';
import { patchNode } from '../../shared/controllers/operation/act.ts';
import { withdrawWarnings } from '../../shared/controllers/operation/warn-pods.ts';
import { otherHolder } from '../../shared/engine/leadership.ts';
import type { NodeCleanup } from '../../shared/engine/node/cleanup.ts';
import { chunks, compareText } from '../../shared/model/collections.ts';
import { InputError, messageOf } from '../../shared/model/errors.ts';
import { fieldsAt } from '../../shared/model/json.ts';
import { keyOf } from '../../shared/model/kinds.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { nodeRows } from '../../shared/projection/operations.ts';
import { readPolicy } from '../input/policy.ts';
import { operatorName } from '../local/operator.ts';
import { isStateFolder } from '../local/state/folder.ts';
import { lineLog } from '../output/log.ts';
import { type Format, print } from '../output/print.ts';
import { formatTable } from '../output/table.ts';
import { counted, lines, paragraphs, plain, printWarning } from '../output/terminal.ts';
import { withStack } from '../stack/connect.ts';
import { DEFAULT_STATE, isKubectlPlugin, type StackOptions } from '../stack/options.ts';
import { cleanerIdentity, STOP_IT_FIRST, withLease } from './lease.ts';
import { type Stored, type Survey, survey } from './survey.ts';

export interface CleanupOptions extends StackOptions {
  policy?: string;
  dryRun?: boolean;
  output?: Format;
}

const AT_ONCE = 8;
const MAX_PASSES = 5;

/** State that was named must be there. Any other is used if it can be had, as Drover may be uninstalled already. */
async function readStored(options: StackOptions): Promise<Stored | undefined> {
  const isNamed = (options.state ?? options.stage ?? options.region) !== undefined;
  const hasFolder = !isNamed && !isKubectlPlugin() && (await isStateFolder(DEFAULT_STATE));
  const target = hasFolder ? { state: DEFAULT_STATE } : { ...options, inCluster: true };
  return withStack(target, async ({ table }, reached) => ({
    ...reached,
    policy: (await loadControls(table)).policy,
    rows: await nodeRows.load(table),
  })).catch((error) => {
    if (isNamed) throw error;
    printWarning(`going by the cluster alone: ${messageOf(error)}`);
    return undefined;
  });
}

/** A node that has changed since it was read is not patched, and nor is any of a later batch. Returns those that were. */
async function patchNodes(cluster: Cluster, { nodes, rawNodes }: Survey, renew: () => Promise<void>) {
  async function write({ name, patch }: NodeCleanup): Promise<boolean> {
    const raw = rawNodes.get(name);
    if (!patch || !raw) return true;
    const live = {
      node: { name },
      resourceVersion: raw.metadata.resourceVersion,
      taints: fieldsAt(raw, 'spec.taints'),
    };
    // The client never sends a node's patch late or twice. The next pass shows whether this one arrived.
    return patchNode({ cluster }, live, patch).catch((error) =>
      error instanceof UnreachableError ? false : Promise.reject(error),
    );
  }
  // These stay because of other nodes' marks, so that is written down before those marks go.
  const first = nodes.filter(({ stay }) => stay?.code === 'group');
  const rest = nodes.filter(({ stay }) => stay?.code !== 'group');
  const done: NodeCleanup[] = [];
  for (const batch of [...chunks(first, AT_ONCE), ...chunks(rest, AT_ONCE)]) {
    await renew();
    const written = await Promise.all(batch.map(write));
    done.push(...batch.filter((_, i) => written[i]));
    if (written.includes(false)) break;
  }
  return done;
}

async function carryOut(cluster: Cluster, look: () => Promise<Survey>, renew: () => Promise<void>): Promise<Survey> {
  const done = new Map<string, NodeCleanup>();
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const found = await look();
    const patched = await patchNodes(cluster, found, renew);
    for (const node of patched) if (!done.has(node.name)) done.set(node.name, node);
    if (patched.length < found.nodes.length) continue;
    for (const pod of found.podsToDelete) await cluster.deletePod(pod).catch(ignoring(404, 409));
    await withdrawWarnings({ cluster, log: lineLog(clock) }, found.warnedPods);
    return { ...found, nodes: [...done.values()] };
  }
  throw new Error(
    `nodes keep changing or their patches time out, so the cleanup stopped after ${done.size} of them; run it again`,
  );
}

function resultOf({ nodes, podsToDelete, podsLeft, warnedPods, usedState }: Survey, dryRun: boolean) {
  const sorted = nodes.toSorted((a, b) => compareText(a.name, b.name));
  return {
    dryRun,
    state: usedState,
    uncordoned: sorted.flatMap(({ name, patch }) => (patch?.unschedulable === false ? name : [])),
    leftCordoned: sorted.flatMap(({ name, stay }) => (stay ? { name, ...stay } : [])),
    cleanedNodes: sorted.flatMap(({ name, patch }) => (patch ? name : [])),
    cleanedPods: warnedPods.map(keyOf),
    deletedPods: podsToDelete.map(keyOf),
    leftPods: podsLeft.map(keyOf),
  };
}

function describeCleanup(result: ReturnType<typeof resultOf>): string {
  const { dryRun, state, uncordoned, leftCordoned, cleanedNodes, cleanedPods, deletedPods, leftPods } = result;
  const rows = [
    ...uncordoned.map((name) => [`node/${name}`, 'uncordoned', '']),
    ...leftCordoned.map(({ name, reason }) => [`node/${name}`, 'left cordoned', reason]),
    ...deletedPods.map((key) => [`pod/${key}`, 'deleted', '']),
    ...leftPods.map((key) => [`pod/${key}`, 'left running', 'it may be at work on its machine']),
  ];
  const marks = `Drover's Lease, and its marks on ${counted(cleanedNodes.length, 'node')} and ${counted(cleanedPods.length, 'pod')}`;
  return paragraphs([
    rows.length > 0 && formatTable(['OBJECT', dryRun ? 'WOULD BE' : 'WAS', 'WHY'], rows),
    lines([
      state && plain(`Judged by the cluster, and by ${state}.`),
      dryRun ? `Nothing was changed. It would remove ${marks}.` : `Removed ${marks}.`,
      leftCordoned.length > 0 && 'Once such a node is well, "kubectl uncordon" gives it back.',
    ]),
  ]);
}

export async function cleanUp({ policy: file, dryRun = false, output = 'table', ...target }: CleanupOptions) {
  const { kubeconfig, context } = target;
  const policy = file === undefined ? undefined : await readPolicy(file);
  const cluster = connectCluster(loadKubeconfig({ file: kubeconfig, context }));
  const me = cleanerIdentity(operatorName());
  const refuse = (name: string) => {
    const message = `${name} is enforcing, and would put its marks back; ${STOP_IT_FIRST}`;
    if (!dryRun) throw new InputError(message);
    printWarning(message);
  };
  async function look(): Promise<Survey> {
    const stored = await readStored(target);
    if (stored?.running && stored.policy.mode === 'enforce') refuse(stored.name);
    else if (dryRun) {
      const holder = otherHolder(me, await readLease(cluster), undefined, clock.now());
      if (holder && holder.expiresAt > clock.now()) printWarning(`${holder.name} holds the Lease, and may still act`);
    }
    return survey({ kubeconfig, context }, policy, stored);
  }
  try {
    const found = dryRun
      ? await look()
      : await withLease({ cluster, clock }, me, (renew) => carryOut(cluster, look, renew));
    const result = resultOf(found, dryRun);
    print(output, result, () => describeCleanup(result));
  } finally {
    cluster.close();
  }
}
