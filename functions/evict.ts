import { evictPods } from '../shared/controllers/disruption/evict.ts';
import { nearDeadline, startWalk, syncPage } from '../shared/controllers/disruption/fan-out.ts';
import { syncEvictions } from '../shared/controllers/disruption/sync.ts';
import { warnOfDeadlines } from '../shared/controllers/disruption/warn.ts';
import { offerEvents } from '../shared/controllers/kube-events.ts';
import { clusterPorts } from '../shared/lambda/extra-ports.ts';
import { onMessages } from '../shared/lambda/handlers.ts';

/** Carries evictions out and calls them off, and works through the pages of a fan-out. */
export const handler = onMessages('evict', clusterPorts, (ports, message) => {
  switch (message.type) {
    case 'pods':
      return evictPods(ports, message.pods);
    case 'warn':
      return warnOfDeadlines(ports, message.pods);
    case 'events':
      return offerEvents(ports, message.events, message.at);
    case 'review':
      return syncEvictions(ports, message.pods);
    case 'walk':
      return startWalk(ports);
    case 'page':
      return syncPage(ports, message);
    case 'deadline':
      return nearDeadline(ports, message);
  }
});
