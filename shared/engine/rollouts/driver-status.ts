import { keyOf } from '../../model/kinds.ts';
import { REVISION_LABEL } from '../../model/labels.ts';
import type { Operation } from '../../model/operation.ts';
import type { Instant } from '../../model/time.ts';
import type { UpgradeStatus } from '../../model/upgrade.ts';
import { placementOf } from '../placement/should-run.ts';
import type { DriverFacts } from './driver-facts.ts';
import { isBroken, whyUnready } from './driver-readiness.ts';

/** Why the node must be emptied, whatever its driver's revision. */
export function whyForced(status: UpgradeStatus, { pod, ready, requested, safeLoad }: DriverFacts): string | undefined {
  if (status.requested || requested) return 'an upgrade was requested';
  if (safeLoad) return 'the driver is waiting for a safe load';
  return pod && pod.uid === status.replacePod && !ready ? 'the driver pod is crash-looping' : undefined;
}

/** An orphan starts nothing by itself: deleting it may leave the node with no driver at all. */
function whyOutdated({ pod, old, driver }: DriverFacts): string | undefined {
  if (!pod || !old || pod.agent?.orphan || pod.terminating) return undefined;
  return `the driver pod is revision ${pod.labels[REVISION_LABEL] ?? 'unknown'}, not ${driver?.revision}`;
}

export const whyUpgradeNeeded = (status: UpgradeStatus, facts: DriverFacts): string | undefined =>
  whyOutdated(facts) ?? whyForced(status, facts);

function compare(known: UpgradeStatus, facts: DriverFacts): UpgradeStatus {
  const { pod, current, old, driver, gpuPods } = facts;
  if (!pod || pod.terminating) return { ...known, reason: 'no driver pod is running on it' };
  if (!current && !old) return { ...known, reason: 'the revision of its DaemonSet is not known yet' };
  const need = whyUpgradeNeeded(known, facts);
  if (need) return { ...known, upToDate: false, reason: need };

  // If the crash loop ends before the node is drained, forget it, so that a later one still gets a drain.
  const status = known.replacePod ? { ...known, replacePod: undefined, crashLoopRevision: undefined } : known;
  // A driver cannot load while GPU pods hold the old modules, and nobody else will evict them.
  if (current && pod.agent?.failing && gpuPods.length > 0 && status.crashLoopRevision !== driver?.revision) {
    const reason = 'the driver pod is crash-looping';
    return { ...status, upToDate: false, reason, replacePod: pod.uid, crashLoopRevision: driver?.revision };
  }

  const fine = pod.agent?.orphan
    ? 'its driver pod has no DaemonSet; request an upgrade to replace it'
    : 'the driver is up to date';
  const unready = whyUnready(facts, !!known.upToDate);
  if (!unready) return { ...status, upToDate: true, reason: fine };
  // `upToDate` refers to an earlier revision: someone replaced the pod before Drover saw that it was out of date.
  const isReplaced = known.upToDate && known.revision && current && known.revision !== driver?.revision;
  const reason = `${fine}, but ${pod.agent?.failing ? 'its pod is crash-looping' : unready}`;
  return { ...status, upToDate: isReplaced ? false : known.upToDate, reason };
}

/**
 * A hung node's pods keep their last status, so the node must be Ready too. Validators count only if they belong to
 * a DaemonSet, as other pods raise no events.
 */
const isHealthy = ({ ready, node, validators }: DriverFacts) =>
  ready && !node.notReady && validators.every((each) => each.ready || !each.agent);

function unreadinessOf(status: UpgradeStatus, facts: DriverFacts, now: Instant): UpgradeStatus['unready'] {
  const { pod, driver, node } = facts;
  // A node that has lost its driver pod lacks one, unless the DaemonSet would give it none.
  const wanted =
    pod || (status.upToDate !== undefined && driver && placementOf(driver.daemonSet.template, node).shouldRun);
  const reason = wanted && whyUnready(facts, !!status.upToDate);
  return reason ? { since: status.unready?.since ?? now, reason, broken: isBroken(facts) || undefined } : undefined;
}

/** While an operation upgrades the node, the driver stays out of date. A retry also replaces a broken driver pod. */
function duringUpgrade(known: UpgradeStatus, { phase, command }: Operation, { pod, current, ready }: DriverFacts) {
  const isRetried = phase.kind === 'held' && command?.kind === 'retry';
  const replacePod = isRetried ? (current && !ready ? pod?.uid : undefined) : known.replacePod;
  return { ...known, upToDate: false, replacePod };
}

export function judgeDriver(
  stored: UpgradeStatus | undefined,
  facts: DriverFacts,
  { operation, frozen }: { operation?: Operation; frozen: boolean },
  now: Instant,
): UpgradeStatus {
  const known = { since: now, reason: '', ...stored, off: undefined };
  const status = operation ? duringUpgrade(known, operation, facts) : compare(known, facts);
  const isStarting = status.upToDate === false && (!operation || operation.phase.kind === 'cordoning');
  return {
    ...status,
    since: status.upToDate === known.upToDate ? known.since : now,
    daemonSet: facts.driver ? keyOf(facts.driver.daemonSet) : status.daemonSet,
    revision: facts.driver?.revision ?? status.revision,
    absent: facts.pod ? undefined : true,
    readySince: isHealthy(facts) ? (status.readySince ?? now) : undefined,
    unready: operation ? undefined : unreadinessOf(status, facts, now),
    requested: status.requested || (isStarting && facts.requested && !frozen) || undefined,
  };
}
