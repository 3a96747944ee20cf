import type { NodeState } from '../fleet-view.ts';
import { type Check, pending } from '../operation/request.ts';
import { whyOffTarget, whyOtherVersion } from '../rollouts/node-target.ts';
import type { NodeRollout } from '../rollouts/setup.ts';

/** The node has become what its rollout asks for. Labels may follow a reboot by some minutes, so they are waited for. */
export const meetsTarget =
  ({ nodes, target }: NodeRollout, state: NodeState): Check =>
  ({ actedFor = target }) => {
    const miss = whyOffTarget(nodes, state);
    if (actedFor !== target && (miss || nodes.until.once))
      return { verdict: 'relapse', reason: `its target has changed to ${target}` };
    const version = whyOtherVersion(nodes, state.node);
    if (!version) return pending(miss);
    return { verdict: 'failed', reason: version, blocker: { code: 'still-out-of-date', detail: version } };
  };
