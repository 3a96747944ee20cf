import type { Ref } from '../../shared/model/kinds.ts';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import { AWS, type InputObject } from './dump/unpack.ts';
import { latest, readObjects } from './objects.ts';
import { snapshotOf } from './snapshot.ts';
import { gapsIn, isEmpty, ruleWarnings, sameNameWarnings } from './warnings.ts';

export interface ClusterSources {
  filename?: readonly string[];
  kubeconfig?: string;
  context?: string;
  /** Also read from a live cluster. */
  podTemplates?: Ref[];
}

export interface LoadedCluster {
  snapshot: Snapshot;
  /** Untrimmed, with the files' objects of every other kind too. */
  objects: InputObject[];
  warnings: string[];
}

/**
 * Files alone, a live cluster, or files laid over a live cluster when a kubeconfig or context is named as well.
 * `gaps` says what files alone lack for the command's purpose.
 */
export async function loadCluster(
  { filename: files = [], kubeconfig, context, podTemplates }: ClusterSources,
  gaps = gapsIn,
): Promise<LoadedCluster> {
  const warnings: string[] = [];
  const saved = await readObjects(files, (message) => warnings.push(message));
  const loaded = (snapshot: Snapshot, objects: InputObject[], more: string[]) => ({
    snapshot,
    objects,
    warnings: [...warnings, ...more, ...ruleWarnings(snapshot), ...sameNameWarnings(snapshot)],
  });
  // Done first so that a broken file is reported without a wait for the cluster.
  const fromFiles = snapshotOf(saved);
  if (files.length > 0 && (kubeconfig ?? context) === undefined) return loaded(fromFiles, saved, gaps(fromFiles));
  if (files.length > 0 && isEmpty(fromFiles) && !saved.some(({ raw }) => raw.apiVersion === AWS))
    warnings.push('the files hold no object that Drover reads, so they change nothing');
  // The Kubernetes client is slow to import, and files alone do not need it.
  const { readLive } = await import('./live.ts');
  const live = await readLive({ file: kubeconfig, context }, podTemplates);
  const objects = latest([...live.objects, ...saved]);
  return loaded(snapshotOf(objects), objects, live.warnings);
}
