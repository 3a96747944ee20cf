import { handler as alerts } from '../../../functions/alerts.ts';
import { handler as chat } from '../../../functions/chat.ts';
import { handler as claimChanged } from '../../../functions/claim-changed.ts';
import { handler as daemonSetGenerationChanged } from '../../../functions/daemonset-generation-changed.ts';
import { handler as evict } from '../../../functions/evict.ts';
import { handler as nodeLabelChanged } from '../../../functions/node-label-changed.ts';
import { handler as nodeStateChanged } from '../../../functions/node-state-changed.ts';
import { handler as podChanged } from '../../../functions/pod-changed.ts';
import { handler as poolChanged } from '../../../functions/pool-changed.ts';
import { handler as reconcile } from '../../../functions/reconcile.ts';
import { handler as recount } from '../../../functions/recount.ts';
import { handler as repairMachine } from '../../../functions/repair-machine.ts';
import { handler as scheduledMaintenance } from '../../../functions/scheduled-maintenance.ts';
import { handler as sliceTainted } from '../../../functions/slice-tainted.ts';
import { handler as upgradeNode } from '../../../functions/upgrade-node.ts';
import { handler as watch } from '../../../functions/watch.ts';

/** The handlers that are deployed, by their names in serverless.yml. */
export const FUNCTIONS: Record<string, (event: never, context: never) => Promise<unknown>> = {
  watch,
  'slice-tainted': sliceTainted,
  'claim-changed': claimChanged,
  'pod-changed': podChanged,
  'node-label-changed': nodeLabelChanged,
  'node-state-changed': nodeStateChanged,
  'daemonset-generation-changed': daemonSetGenerationChanged,
  'pool-changed': poolChanged,
  evict,
  'upgrade-node': upgradeNode,
  'repair-machine': repairMachine,
  'scheduled-maintenance': scheduledMaintenance,
  alerts,
  recount,
  reconcile,
  chat,
};
