import { isOwner } from '../../../shared/engine/kube/owners.ts';
import { placementOf } from '../../../shared/engine/placement/should-run.ts';
import { digestOf } from '../../../shared/model/hash.ts';
import { fieldsAt, type Json, valueAt } from '../../../shared/model/json.ts';
import { keyOf, type RawObject } from '../../../shared/model/kinds.ts';
import { REVISION_LABEL } from '../../../shared/model/labels.ts';
import type { DaemonSet } from '../../../shared/model/objects/daemonset.ts';
import { trim } from '../../../shared/model/objects/parse.ts';
import type { Clock } from '../../../shared/model/time.ts';
import type { Scenario } from '../../input/scenario.ts';
import type { MemoryCluster } from '../cluster/memory-cluster.ts';
import { isOwnedBy } from './objects.ts';

interface Known {
  daemonSet: DaemonSet;
  template: Json;
  hash: string;
  /** The revision that each template has had, by the template's digest. */
  hashes: Map<string, string>;
}

/** The metadata of a DaemonSet's revision or pod. */
const childOf = ({ daemonSet: { namespace, name, uid, podLabels }, hash }: Known, suffix: string) => ({
  namespace,
  name: `${name}-${suffix}`,
  labels: { ...podLabels, [REVISION_LABEL]: hash },
  ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name, uid, controller: true }],
});

/**
 * Plays Kubernetes' DaemonSet controller, and the kubelets that start its pods: it keeps revisions and creates missing
 * pods. Like `OnDelete`, it replaces no pod for being out of date. The pods that are missing at the start are taken to
 * have been running all along.
 */
export function keepDaemonSets(cluster: MemoryCluster, clock: Clock, behaviour: Scenario['behaviour']): void {
  const all = new Map<string, Known>();
  let created = 0;

  function sync(raw: RawObject, atStart = false): void {
    const daemonSet = trim('DaemonSet', raw);
    const { uid, generation } = daemonSet;
    const before = all.get(keyOf(daemonSet));
    if (before?.daemonSet.generation === generation && before.daemonSet.uid === uid) return;
    const template = valueAt(raw, ['spec', 'template']) as Json;
    const [latest] = cluster
      .select('ControllerRevision')
      .map((each) => trim('ControllerRevision', each))
      .filter((each) => isOwner(daemonSet, each))
      .sort((a, b) => b.revision - a.revision);
    const digest = digestOf(template, 10);
    const hashes = before?.hashes ?? new Map(atStart && latest ? [[digest, latest.hash]] : []);
    const known = { daemonSet, template, hashes, hash: hashes.get(digest) ?? digest };
    all.set(keyOf(daemonSet), known);
    if (known.hash !== latest?.hash) {
      const revision = (latest?.revision ?? 0) + 1;
      cluster.apply({ kind: 'ControllerRevision', metadata: childOf(known, known.hash), revision });
    }
    cluster.apply({ ...raw, status: { observedGeneration: generation } });
    for (const node of cluster.select('Node')) place(known, node, atStart);
  }

  function place(known: Known, node: RawObject, atStart = false): void {
    const { daemonSet, template } = known;
    const nodeName = node.metadata.name;
    if (cluster.onNode('Pod', nodeName).some((pod) => isOwnedBy(pod, 'DaemonSet', daemonSet))) return;
    if (!placementOf(daemonSet.template, trim('Node', node)).shouldRun) return;
    const containers = fieldsAt(template, 'spec.containers');
    const broken = containers.some(({ image }) => behaviour.brokenImages.includes(String(image)));
    const state = broken ? { waiting: { reason: 'ImagePullBackOff' } } : undefined;
    const statusOf = (ready: boolean) => ({
      phase: ready ? 'Running' : 'Pending',
      containerStatuses: containers.map(({ name }) => ({ name, ready, state })),
    });
    const { metadata } = cluster.apply({
      kind: 'Pod',
      metadata: childOf(known, digestOf(++created, 8)),
      spec: { ...(template.spec as Json), nodeName },
      status: statusOf(atStart && !broken),
    });
    if (atStart || broken) return;
    void clock.sleep(behaviour.agentStart).then(() => {
      const pod = cluster.peek('Pod', metadata);
      if (pod && !pod.metadata.deletionTimestamp) cluster.apply({ ...pod, status: statusOf(true) });
    });
  }

  function replace(pod: RawObject): void {
    const { namespace, controller, nodeName = '' } = trim('Pod', pod);
    const known = controller?.kind === 'DaemonSet' && all.get(`${namespace}/${controller.name}`);
    const node = cluster.peek('Node', { name: nodeName });
    if (known && node) place(known, node);
  }

  for (const raw of cluster.select('DaemonSet')) sync(raw, true);
  cluster.onChange((kind, { type, object }) => {
    if (kind === 'DaemonSet' && type === 'DELETED') all.delete(keyOf(object.metadata));
    else if (kind === 'DaemonSet') sync(object);
    else if (kind === 'Node' && type !== 'DELETED') for (const known of all.values()) place(known, object);
    else if (kind === 'Pod' && type === 'DELETED') replace(object);
  });
}
