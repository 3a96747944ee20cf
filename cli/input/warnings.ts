import { ruleWarning } from '../../shared/engine/kube/device-taints.ts';
import { isLeaving } from '../../shared/engine/kube/pods.ts';
import { KINDS, keyOf } from '../../shared/model/kinds.ts';
import { NODE_POOL_LABEL } from '../../shared/model/labels.ts';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import { claimKeysOf } from '../../shared/model/pod-links.ts';
import { someOf } from '../../shared/model/text.ts';

const add = (resources: string) => `add the output of "kubectl get ${resources} -o yaml"`;

export function isEmpty(snapshot: Snapshot): boolean {
  return KINDS.every((kind) => snapshot[kind].length === 0);
}

/** What a dump lacks, without which an empty plan would look like good news. */
export function gapsIn(snapshot: Snapshot): string[] {
  const { Pod: pods, ResourceClaim: claims, ResourceSlice: slices, DeviceTaintRule: rules } = snapshot;
  if (isEmpty(snapshot)) {
    return [
      `the input holds no object that Drover reads; ${add('pods,resourceclaims,resourceslices,devicetaintrules -A')}`,
    ];
  }
  const gaps: string[] = [];
  if (claims.length === 0 && pods.some((pod) => pod.claims.length > 0)) {
    gaps.push(`pods name ResourceClaims, but the input holds none; ${add('resourceclaims -A')}`);
  } else {
    const known = new Set(claims.map(keyOf));
    const lacking = pods.filter(
      (pod) => pod.nodeName && !isLeaving(pod) && claimKeysOf(pod).some((key) => !known.has(key)),
    );
    if (lacking.length > 0) {
      gaps.push(`the input lacks a ResourceClaim of pod ${someOf(lacking.map(keyOf), 1)}; ${add('resourceclaims -A')}`);
    }
  }
  if (slices.length === 0 && claims.some(({ devices }) => devices.length > 0)) {
    gaps.push(
      rules.length === 0
        ? `claims are allocated, but the input holds no ResourceSlice or DeviceTaintRule to carry a taint; ${add('resourceslices,devicetaintrules')}`
        : `the input holds no ResourceSlices, so only taints from rules are seen; ${add('resourceslices')}`,
    );
  }
  if (pods.length === 0 && claims.length > 0) {
    gaps.push(`the input holds ResourceClaims but no pods; ${add('pods -A')}`);
  } else if (pods.length === 0 && slices.length + rules.length > 0) {
    gaps.push(
      `the input holds no pods or claims; ${add('pods,resourceclaims -A')}, or name a cluster with --kubeconfig or --context`,
    );
  }
  return [...gaps, ...nodeGapsIn(snapshot)];
}

function nodeGapsIn({ Node: nodes, DaemonSet: daemonSets, Pod: pods, NodePool, NodeClaim }: Snapshot): string[] {
  const gaps: string[] = [];
  if (nodes.length === 0 && daemonSets.length > 0) {
    gaps.push(`the input holds DaemonSets but no nodes; ${add('nodes')}`);
  } else if (daemonSets.length > 0 && pods.length === 0) {
    gaps.push(`the input holds no pods, so each DaemonSet counts as missing from all its nodes; ${add('pods -A')}`);
  }
  if (NodePool.length > 0 && NodeClaim.length === 0 && nodes.some(({ labels }) => NODE_POOL_LABEL in labels)) {
    gaps.push(`the input holds no NodeClaims, so no drift is seen in NodePools; ${add('nodeclaims')}`);
  }
  return gaps;
}

/** What a dump lacks, without which a fresh node would seem to have more usable resources than it has. */
export function templateGapsIn({ DaemonSet: daemonSets, Pod: pods }: Snapshot): string[] {
  if (daemonSets.length > 0 || pods.some(({ agent }) => agent)) return [];
  return [`the input holds no DaemonSets or pods of theirs, so none is counted; ${add('daemonsets,pods -A')}`];
}

/** A manifest often leaves its namespace to `kubectl -n`, and is then taken for a second DaemonSet and not an edit. */
export function sameNameWarnings({ DaemonSet: daemonSets }: Snapshot): string[] {
  return daemonSets.flatMap((manifest) => {
    const applied = !manifest.uid && daemonSets.find(({ name, uid }) => uid && name === manifest.name);
    if (!applied) return [];
    return `DaemonSet ${keyOf(manifest)} is taken to be new; to replace ${keyOf(applied)}, give it that namespace`;
  });
}

export function ruleWarnings(snapshot: Snapshot): string[] {
  return snapshot.DeviceTaintRule.flatMap((rule) => ruleWarning(rule) ?? []);
}
