import { recountBudgets } from '../shared/controllers/admission/recount.ts';
import { recountShortGangs } from '../shared/controllers/disruption/short-gangs.ts';
import { recountCoverage } from '../shared/controllers/fleet/coverage.ts';
import { recountPools } from '../shared/controllers/fleet/pools.ts';
import { syncNodePage } from '../shared/controllers/nodes.ts';
import { requestRecount, runRecount } from '../shared/controllers/recounts.ts';
import { clusterPorts } from '../shared/lambda/extra-ports.ts';
import { onMessages } from '../shared/lambda/handlers.ts';

const COUNTS = { rollouts: recountBudgets, pools: recountPools, coverage: recountCoverage, gangs: recountShortGangs };

/** Adds the nodes' rows up into totals, admits nodes to rollouts, and works through pages of nodes. */
export const handler = onMessages('recount', clusterPorts, (ports, message) => {
  switch (message.type) {
    case 'count':
      return runRecount(ports, message.total, () => COUNTS[message.total](ports));
    case 'remind':
      return requestRecount(ports, message.total);
    case 'nodes':
      return syncNodePage(ports, message);
  }
});
