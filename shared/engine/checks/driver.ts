import { type Check, pending } from '../operation/request.ts';
import type { DriverFacts } from '../rollouts/driver-facts.ts';
import { describeUnready, whyUnvalidated } from '../rollouts/driver-readiness.ts';

/** The new driver is still the wanted one, and it and its validators are ready. */
export const driverReady =
  (facts: DriverFacts): Check =>
  () => {
    if (facts.old) return { verdict: 'relapse', reason: 'the DaemonSet has changed again' };
    if (facts.safeLoad) return { verdict: 'relapse', reason: 'the driver is waiting for a safe load' };
    return pending(
      facts.ready ? whyUnvalidated(facts.validators, facts.rollout.policy.validatorSelector) : describeUnready(facts),
    );
  };
