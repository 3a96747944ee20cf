// Deletes the driver pod, and waits until its DaemonSet has made a ready one.
import { keyOf } from '../../model/kinds.ts';
import { activePhase, type Operation } from '../../model/operation.ts';
import { NVIDIA_KEYS, type UpgradeStatus } from '../../model/upgrade.ts';
import type { Action } from '../operation/request.ts';
import { hold, type Step, wait } from '../operation/step.ts';
import type { DriverFacts } from '../rollouts/driver-facts.ts';
import { describeUnready } from '../rollouts/driver-readiness.ts';
import { whyForced } from '../rollouts/driver-status.ts';

/** A requested upgrade drains the node even if the driver is up to date, unless the node is held. */
function whyDone(operation: Operation | undefined, status: UpgradeStatus, facts: DriverFacts): string | undefined {
  if (!operation || !facts.current || !facts.ready || facts.safeLoad) return undefined;
  const { kind } = activePhase(operation);
  const isHeld = operation.phase.kind === 'held';
  if (kind === 'checking' || kind === 'releasing') return undefined;
  if (kind === 'acting') return isHeld ? 'the driver has recovered' : 'the driver is ready';
  if (!whyForced(status, facts)) return 'the driver is up to date already';
  return isHeld ? 'the request is given up, as the driver is up to date and ready' : undefined;
}

export function restartDriver(operation: Operation | undefined, status: UpgradeStatus, facts: DriverFacts): Action {
  const { pod, old, current, ready, safeLoad, rollout } = facts;
  const running = pod?.terminating ? undefined : pod;
  const toReplace = running && (old || (running.uid === status.replacePod && !ready)) ? running : undefined;
  const awaitsLoad = current && safeLoad;
  const timeout = { seconds: rollout.policy.restartTimeoutSeconds };

  function nextStep(): Step {
    if (toReplace)
      return wait(`restarting driver pod ${keyOf(toReplace)}`, {
        timeout,
        effect: { kind: 'delete-pod', pods: [toReplace] },
      });
    if (current && running?.agent?.failing)
      return hold({
        code: 'driver-crashing',
        detail: `${describeUnready(facts)}, and has restarted more than 10 times`,
      });
    const annotations = { [NVIDIA_KEYS.safeLoad]: null };
    return wait(describeUnready(facts), {
      timeout,
      effect: awaitsLoad ? { kind: 'annotate-node', annotations } : undefined,
    });
  }

  const reason = whyDone(operation, status, facts);
  return {
    name: 'restart-driver',
    done: reason ? { reason } : undefined,
    begun: !toReplace && !awaitsLoad,
    step: nextStep(),
  };
}
