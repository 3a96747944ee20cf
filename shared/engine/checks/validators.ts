import type { Pod } from '../../model/objects/pod.ts';
import { seconds } from '../../model/time.ts';
import { type Check, pending } from '../operation/request.ts';
import { whyUnvalidated } from '../rollouts/driver-readiness.ts';

/** A validator that is not a DaemonSet's pod raises no events. */
export const VALIDATOR_POLL = seconds(30);

/** Every pod on the node that matches `selector` is ready, and there is one. */
export const validatorsReady =
  (validators: Pod[], selector: string | undefined): Check =>
  () =>
    pending(whyUnvalidated(validators, selector));
