// The scenario of a forecast: the cluster as it is, with whatever would keep the rollout from running assumed away.

import { viewOfDump } from '../../../shared/engine/preview/dump-view.ts';
import { plannedPicture } from '../../../shared/engine/preview/plan.ts';
import { resolveRollout } from '../../../shared/engine/rollouts/setup.ts';
import { InputError } from '../../../shared/model/errors.ts';
import { fieldsAt, type Json } from '../../../shared/model/json.ts';
import { keyOf, type RawObject } from '../../../shared/model/kinds.ts';
import type { NodesPolicy } from '../../../shared/model/nodes-policy.ts';
import { trim } from '../../../shared/model/objects/parse.ts';
import type { Policy } from '../../../shared/model/policy.ts';
import { type RolloutPolicy, rolloutPolicy } from '../../../shared/model/rollout-policy.ts';
import { type Instant, seconds } from '../../../shared/model/time.ts';
import { takeOvers } from '../../init/take-over.ts';
import type { LoadedCluster } from '../../input/cluster.ts';
import { known, type Scenario } from '../../input/scenario.ts';

export interface Question {
  cluster: LoadedCluster;
  policy: Policy;
  /** Needed if there are several. */
  rollout?: string;
  start: Instant;
  behaviour: Scenario['behaviour'];
}

function chooseRollout({ cluster, policy, rollout: wanted }: Question, assume: (text: string) => void): RolloutPolicy {
  const own = policy.rollouts.length > 0;
  const all = own ? policy.rollouts : takeOvers(cluster, () => {}).map(({ rollout }) => rolloutPolicy.parse(rollout));
  const names = all.map(({ name }) => name).join(', ');
  const [chosen, other] = all.filter(({ name }) => name === (wanted ?? name));
  if (all.length === 0)
    throw new InputError(
      'no DaemonSet of NVIDIA\'s driver was found; give --policy with a rollout, and to a dump add "kubectl get daemonsets -A -o yaml"',
    );
  if (!chosen) throw new InputError(`there is no rollout ${wanted}; there ${all.length > 1 ? 'are' : 'is'} ${names}`);
  if (other) throw new InputError(`name one of the rollouts with --rollout: ${names}`);
  if (!own) assume('the rollout that "drover init" would write; give --policy for your own');
  else if (!chosen.upgradePolicy.autoUpgrade) assume('that upgradePolicy.autoUpgrade is turned on');
  return { ...chosen, upgradePolicy: { ...chosen.upgradePolicy, autoUpgrade: true } };
}

/** As after the hand-over: nothing but Drover replaces its pods or lifts cordons. */
function handedOver(given: RawObject): RawObject {
  const daemonSet = structuredClone(given);
  (daemonSet.spec as Json).updateStrategy = { type: 'OnDelete' };
  for (const spec of fieldsAt(daemonSet, 'spec.template.spec'))
    for (const manager of fieldsAt(spec, 'initContainers').filter(({ name }) => name === 'k8s-driver-manager'))
      manager.name = 'manager';
  return daemonSet;
}

/** With its digest unchanged, the driver would be restarted under running pods. */
function withNewDriver(given: RawObject): RawObject {
  const daemonSet = structuredClone(given);
  const containers = ['initContainers', 'containers'].flatMap((list) =>
    fieldsAt(daemonSet, `spec.template.spec.${list}`),
  );
  for (const container of containers) {
    container.image = `${container.image}-next`;
    for (const each of fieldsAt(container, 'env')) if (each.name === 'DRIVER_CONFIG_DIGEST') each.value = 'next';
  }
  return daemonSet;
}

/** If every node is up to date, the rollout is played as it would be for its next change. */
function forNodes(
  given: RolloutPolicy & { nodes: NodesPolicy },
  { cluster, policy, start }: Question,
  assume: (text: string) => void,
): RolloutPolicy {
  const view = viewOfDump(cluster.snapshot, { ...policy, mode: 'enforce', rollouts: [given] }, start);
  const [plan] = plannedPicture(view, start).rollouts;
  if (given.nodes.provider === 'manual') assume('that a person sees to each drained node after 15 minutes');
  if (given.tests.length > 0) assume('that each test passes after a minute');
  if (!plan || plan.total === 0 || plan.done < plan.total) return given;
  assume('a change that every node needs, as none is out of date now');
  return { ...given, nodes: { ...given.nodes, until: { once: 'forecast' } } };
}

/** @throws InputError if there is no rollout to play. */
export function forecastScenario(question: Question) {
  const { cluster, start, behaviour } = question;
  const assumptions: string[] = [];
  const assume = (text: string) => assumptions.push(text);
  const chosen = chooseRollout(question, assume);
  const rollout = chosen.nodes ? forNodes({ ...chosen, nodes: chosen.nodes }, question, assume) : chosen;
  const policy: Policy = { ...question.policy, mode: 'enforce', rollouts: [rollout] };
  const { drivers, blocker, off } = resolveRollout(rollout, cluster.snapshot);
  if ((drivers.length === 0 && !rollout.nodes) || off)
    throw new InputError(`the rollout ${rollout.name} cannot run: ${off ?? blocker}`);
  if (cluster.snapshot.Node.length === 0)
    throw new InputError('the input holds no nodes; add the output of "kubectl get nodes -o yaml"');
  const hasRevisions = drivers.every(({ revision }) => revision);
  if (blocker && hasRevisions) assumptions.push(`that this is seen to: ${blocker}`);

  const keys = new Set(drivers.map(({ daemonSet }) => keyOf(daemonSet)));
  const isDriver = (raw: RawObject) => raw.kind === 'DaemonSet' && keys.has(keyOf(trim('DaemonSet', raw)));
  const objects = known(cluster.objects)
    .filter(({ kind }) => kind !== 'ClusterPolicy' && kind !== 'NVIDIADriver' && kind !== 'Event')
    .map((raw) => (isDriver(raw) ? handedOver(raw) : raw));

  const [plan] = plannedPicture(viewOfDump(cluster.snapshot, policy, start), start).rollouts;
  const isUnderWay = hasRevisions && !!plan && plan.pending - (plan.unready ?? 0) + plan.inProgress - plan.failed > 0;
  const needsDriver = !rollout.nodes && !isUnderWay;
  if (needsDriver) assumptions.push('that a new driver is applied now');
  // Without revisions every node seems out of date from the start, so the new driver must be there by then.
  const apply = objects.filter(isDriver).map(withNewDriver);
  const at = hasRevisions ? seconds(10) : 0;
  const changes = needsDriver ? [{ at, apply, error: (problem: string) => new InputError(problem) }] : [];
  const scenario: Scenario = { start, behaviour, objects, policy, changes, warnings: [] };
  return { scenario, rollout, assumptions };
}
