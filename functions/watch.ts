import { watchCluster } from '../shared/controllers/watch/watch.ts';
import { clusterPorts } from '../shared/lambda/extra-ports.ts';
import { onSchedule } from '../shared/lambda/handlers.ts';

/** Starts every minute, and follows the cluster until the next invocation takes over. */
export const handler = onSchedule(clusterPorts, (ports, context) =>
  watchCluster(ports, {
    id: context.awsRequestId,
    remainingMs: context.getRemainingTimeInMillis(),
    signal: context.signal,
  }),
);
