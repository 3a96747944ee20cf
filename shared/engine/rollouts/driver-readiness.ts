// Whether a node's driver works.
import { keyOf } from '../../model/kinds.ts';
import type { Pod } from '../../model/objects/pod.ts';
import { namePods } from '../kube/pods.ts';
import type { DriverFacts } from './driver-facts.ts';

/** Why a node does not pass validation, if it does not. `validators` are its pods that match `selector`. */
export function whyUnvalidated(validators: Pod[], selector: string | undefined): string | undefined {
  if (!selector) return undefined;
  if (validators.length === 0) return `no pod on the node matches ${selector}`;
  const unready = validators.filter(({ ready, terminating }) => !ready || terminating);
  return unready.length > 0 ? `validator ${namePods(unready)} is not ready` : undefined;
}

const unvalidated = ({ validators, rollout }: DriverFacts): string | undefined =>
  whyUnvalidated(validators, rollout.policy.validatorSelector);

export function describeUnready({ pod }: DriverFacts): string {
  if (!pod) return 'there is no driver pod on the node';
  if (pod.terminating) return `driver pod ${keyOf(pod)} is still stopping`;
  return `driver pod ${keyOf(pod)} is not ready${pod.agent?.trouble ? ` (${pod.agent.trouble})` : ''}`;
}

/**
 * Why a node that holds no slot cannot run GPU work, if it cannot. One that is yet to be called done must pass validation.
 * After that only the validators of a DaemonSet count, as no event tells of any other.
 */
export function whyUnready(facts: DriverFacts, validated: boolean): string | undefined {
  if (!facts.ready) return describeUnready(facts);
  if (!validated && facts.current) return unvalidated(facts);
  const validators = facts.validators.filter(({ agent, ready }) => agent && !ready);
  return validators.length > 0 ? unvalidated({ ...facts, validators }) : undefined;
}

/** Whether the driver or a validator reports an error, such as an image that cannot be pulled. */
export const isBroken = ({ pod, validators }: DriverFacts): boolean =>
  [pod, ...validators].some((each) => each?.agent?.trouble || each?.agent?.failing);
