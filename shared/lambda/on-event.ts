import type { Ports } from '../controllers/ports.ts';
import { CLUSTER_EVENTS, type ClusterEventType, type DetailOf } from '../model/events.ts';
import { batchingGets } from '../projection/batching.ts';
import { check, setAside } from './content.ts';
import { deployedPorts } from './deployed.ts';
import { stack } from './middleware.ts';

/** A function that EventBridge invokes with one type of cluster event. */
export function onEvent<T extends ClusterEventType>(
  type: T,
  act: (ports: Ports, detail: DetailOf<T>) => Promise<void>,
) {
  return stack<Ports, { 'detail-type'?: string; detail?: unknown }>(deployedPorts).handler(async (event, { ports }) => {
    const checked =
      event?.['detail-type'] === type
        ? check<DetailOf<T>>(CLUSTER_EVENTS[type], event.detail)
        : { reason: `its detail-type is not ${type}` };
    await ('data' in checked
      ? act({ ...ports, table: batchingGets(ports.table) }, checked.data)
      : setAside(ports, 'event', event, checked.reason));
  });
}
