import { canEvict } from '../../engine/disruption/judge.ts';
import { covering, selects } from '../../engine/kube/device-taints.ts';
import { chunks, sameData, uniqueData } from '../../model/collections.ts';
import type { Controls } from '../../model/controls.ts';
import { type Key, keyOf } from '../../model/kinds.ts';
import type { MessageOf } from '../../model/messages.ts';
import type { ResourceClaim } from '../../model/objects/claim.ts';
import type { DeviceSelector } from '../../model/objects/devices.ts';
import { minutes, seconds } from '../../model/time.ts';
import { evictionRecords, walks } from '../../projection/evictions.ts';
import { familyOf, keysOf, lookUp, lookUpPage, type Target } from '../../projection/lookups.ts';
import { loadKind, loadObject, loadObjects } from '../../projection/objects.ts';
import { ALL_SHARDS, readFamily, shardOf } from '../../projection/shards.ts';
import type { Table } from '../../projection/table.ts';
import { measureEvictions } from '../gauges.ts';
import type { Ports } from '../ports.ts';
import { syncEvictions } from './sync.ts';

type Page = Extract<MessageOf<'evict'>, { type: 'page' }>;
type Deadline = Extract<MessageOf<'evict'>, { type: 'deadline' }>;

const CLAIMS_PER_PAGE = 100;
const WALK_SPACING = 500;
/** A walk that is this late is taken for lost. */
const PATIENCE = seconds(30);
/** The horizon for a wake-up that Scheduler began: it may have fired early, and must not be asked twice. */
const LONGEST_QUEUE_DELAY = minutes(15);

const queueWide = ({ queue }: Ports, messages: MessageOf<'fan-out'>[]): Promise<void> =>
  queue.send(
    'fan-out',
    messages.map((body) => ({ body })),
  );

async function podsNaming(table: Table, claim: Key): Promise<Key[]> {
  return keysOf(await lookUp(table, 'claim-pods', claim), 'Pod');
}

/** A claim lists its pods itself, unless it is reserved for a whole group of them. */
async function podsReserving(table: Table, { namespace, name, reservedFor }: ResourceClaim): Promise<Key[]> {
  if (reservedFor.some(({ resource }) => resource !== 'pods')) return podsNaming(table, `${namespace}/${name}`);
  return reservedFor.map((consumer) => `${namespace}/${consumer.name}`);
}

/** Decides again for every pod that names the claim: those that have just lost it too. */
export async function syncClaim(ports: Ports, claim: Key): Promise<void> {
  await syncEvictions(ports, await podsNaming(ports.table, claim));
}

/** Decides again for one page of the pods that hold selected devices, and queues the next page. */
export async function syncPage(ports: Ports, page: Page): Promise<void> {
  const { table } = ports;
  const { selector, shard, nearing } = page;
  const { targets, after } = await lookUpPage(table, 'pool-claims', {
    shard,
    value: selector.pool,
    after: page.after,
    limit: CLAIMS_PER_PAGE,
  });
  const claims = await loadObjects(table, 'ResourceClaim', keysOf(targets, 'ResourceClaim'));
  const touched = [...claims.values()].filter(({ devices }) => devices.some((device) => selects(selector, device)));
  const pods = (await Promise.all(touched.map((claim) => podsReserving(table, claim)))).flat();
  await syncEvictions(ports, pods, nearing ? LONGEST_QUEUE_DELAY : undefined);
  if (after) await queueWide(ports, [{ ...page, after }]);
}

/** The first page in each shard that a selector reaches. */
function firstPages(selector: DeviceSelector, nearing?: boolean): Page[] {
  const shards = selector.pool === undefined ? ALL_SHARDS : [shardOf(selector.pool)];
  return shards.map((shard) => ({ type: 'page', selector, shard, nearing }));
}

/** Asks for a walk that will see every taint stored before this call. Many requests make one walk. */
async function requestWalk({ table, clock, queue }: Ports, selector: DeviceSelector): Promise<void> {
  const now = clock.now();
  const { before, after } = await walks.update(table, 'walk', (stored) => {
    const { startedAt = 0, wanted } = stored ?? {};
    const onItsWay = wanted && Math.abs(now - wanted.at) < PATIENCE;
    const at = onItsWay ? wanted.at : Math.max(now, Math.min(now, startedAt) + WALK_SPACING);
    const next = { startedAt, wanted: { selector: covering([selector, wanted?.selector ?? selector]), at } };
    return sameData(next, stored) ? stored : next;
  });
  const at = after?.wanted?.at;
  if (at !== before?.wanted?.at) await queue.send('fan-out', [{ body: { type: 'walk' }, at }]);
}

/** Should this fail half-way, `reconcile` walks the same pods. */
export async function startWalk(ports: Ports): Promise<void> {
  const startedAt = ports.clock.now();
  const { before } = await walks.update(ports.table, 'walk', (stored) => (stored?.wanted ? { startedAt } : stored));
  if (before?.wanted) await queueWide(ports, firstPages(before.wanted.selector));
}

/** Decides again for every pod that holds a selected device: at once for one pool, and through the queue for more. */
export async function syncDevices(ports: Ports, selector: DeviceSelector, nearing?: boolean): Promise<void> {
  const pages = firstPages(selector, nearing);
  const [only] = pages;
  if (only && pages.length === 1) await syncPage(ports, only);
  else await (nearing ? queueWide(ports, pages) : requestWalk(ports, selector));
}

/** A deadline is near: hands its pods, if it still has any, over to exact queue delays. */
export async function nearDeadline(ports: Ports, { cause }: Deadline): Promise<void> {
  const selector = 'rule' in cause ? (await loadObject(ports.table, 'DeviceTaintRule', cause.rule))?.selector : cause;
  if (selector) await syncDevices(ports, selector, true);
}

/** The devices whose taints could evict something under this policy. */
async function taintedDevices({ table }: Ports, { policy }: Controls): Promise<DeviceSelector[]> {
  const [tainted, rules] = await Promise.all([
    readFamily<Target>(table, familyOf('tainted')),
    loadKind(table, 'DeviceTaintRule'),
  ]);
  const targets = tainted.map(({ data }) => data);
  const slices = await loadObjects(table, 'ResourceSlice', keysOf(targets, 'ResourceSlice'));
  return uniqueData([
    ...rules.flatMap(({ selector, taint }) => (selector && canEvict(policy.eviction, taint) ? [selector] : [])),
    ...[...slices.values()]
      .filter(({ devices }) => devices.some(({ taints }) => taints?.some((taint) => canEvict(policy.eviction, taint))))
      .map(({ driver, pool }) => ({ driver, pool })),
  ]);
}

/**
 * Has every eviction decided again, without the bus. A pod needs that only if it has a record or holds a tainted device.
 * The work goes through the queue in pages, so this takes about as long for any size of trouble.
 */
export async function reviewEvictions(ports: Ports, controls: Controls): Promise<void> {
  const [records, selectors] = await Promise.all([evictionRecords.load(ports.table), taintedDevices(ports, controls)]);
  const reviews = chunks(records.map(keyOf), 100).map((pods) => ({ type: 'review', pods }) as const);
  const wide = selectors.filter(({ pool }) => pool === undefined);
  const walked = [...selectors.filter(({ pool }) => pool !== undefined), ...(wide.length > 0 ? [covering(wide)] : [])];
  await queueWide(ports, [...reviews, ...walked.flatMap((selector) => firstPages(selector))]);
  measureEvictions(ports, controls, records);
}
