import { type Cluster, listAll } from '../../cluster/cluster.ts';
import { judgeLive, type LiveReads, type LiveVerdict } from '../../engine/disruption/live-check.ts';
import type { PodsView } from '../../engine/fleet-view.ts';
import { unique } from '../../model/collections.ts';
import { type Cause, devicePoolKey, ruleNameOf } from '../../model/eviction.ts';
import { trim } from '../../model/objects/parse.ts';
import { loadControls } from '../../projection/controls.ts';
import type { ClusterPorts } from '../ports.ts';
import type { Read } from '../recent-reads.ts';
import type { Invocation } from './remove-pod.ts';

async function liveDevicePool(cluster: Cluster, { snapshot }: PodsView, cause: Cause) {
  const isInPool = (slice: { driver: string; pool: string }) => devicePoolKey(slice) === devicePoolKey(cause);
  // The server cannot select by pool. For a pool that is local to a node, the node narrows it as well.
  const nodes = unique(snapshot.ResourceSlice.filter(isInPool).map(({ nodeName }) => nodeName));
  const node = nodes.length === 1 && nodes[0] ? `,spec.nodeName=${nodes[0]}` : '';
  const items = await listAll(cluster, 'ResourceSlice', { fieldSelector: `spec.driver=${cause.driver}${node}` });
  return items.map((item) => trim('ResourceSlice', item)).filter(isInPool);
}

type Subject = Parameters<typeof judgeLive>[0];

async function readLive(
  { cluster, table, clock }: ClusterPorts,
  { record, view }: Omit<Subject, 'pod'>,
  read: Read,
): Promise<LiveReads> {
  const causes = record.causes.filter(({ at }) => at <= clock.now());
  const ruleNames = unique(causes.flatMap(({ source }) => ruleNameOf(source) ?? []));
  const pools = new Map(
    causes.filter(({ source }) => !ruleNameOf(source)).map((cause) => [devicePoolKey(cause), cause]),
  );
  const [controls, rules, slices] = await Promise.all([
    read('controls', () => loadControls(table)),
    Promise.all(ruleNames.map((name) => read(`rule ${name}`, () => cluster.get('DeviceTaintRule', { name })))),
    Promise.all([...pools].map(([pool, cause]) => read(`pool ${pool}`, () => liveDevicePool(cluster, view, cause)))),
  ]);
  const DeviceTaintRule = rules.flatMap((raw) => (raw ? [trim('DeviceTaintRule', raw)] : []));
  return { controls, DeviceTaintRule, ResourceSlice: slices.flat() };
}

/** Starts the reads of a check that is about to be made, which then finds them recent, or finds their failure. */
export async function readAhead({ ports, recent }: Invocation, subject: Omit<Subject, 'pod'>): Promise<void> {
  await recent(async (read) => void readLive(ports, subject, read).catch(() => {}));
}

/** Judges a pod again, on the switches as the table has them now and its causes as the API server has them now. */
export function checkLive(
  { ports, recent }: Invocation,
  subject: Subject,
  earlier?: LiveVerdict & { kind: 'remove' },
): Promise<LiveVerdict> {
  return recent(async (read) => judgeLive(subject, await readLive(ports, subject, read), ports.clock.now(), earlier));
}
