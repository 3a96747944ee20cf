import { compareText, groupBy } from '../../model/collections.ts';
import {
  deviceKey,
  devicePoolKey,
  type FirstSeen,
  parseTaintId,
  spellTaint,
  type TaintSource,
  taintId,
} from '../../model/eviction.ts';
import type {
  DeviceId,
  DeviceSelector,
  DeviceTaint,
  DeviceTaintRule,
  ResourceSlice,
} from '../../model/objects/devices.ts';
import type { Instant } from '../../model/time.ts';

export interface StandingTaint extends DeviceTaint {
  source: TaintSource;
  /** Known only for slice taints that `watch` has followed. */
  firstSeen?: Instant;
  overwrittenBy?: string;
}

/** `unfollowed`: `watch` has yet to see this live taint's key as it is, so it vouches for no earlier value. */
type PublishedTaint = DeviceTaint & { unfollowed?: boolean };

/** The health taints whose keys stand with other values now. NVIDIA's driver overwrites a fatal XID with the next one. */
function overwritten(taints: PublishedTaint[], seen: FirstSeen[string], source: TaintSource): StandingTaint[] {
  return Object.entries(seen).flatMap(([id, firstSeen]) => {
    const { key, value } = parseTaintId(id);
    const successors = taints.filter((taint) => taint.key === key && !taint.unfollowed);
    const successor = successors.find(({ effect }) => effect !== 'None') ?? successors[0];
    if (!successor || taints.some((taint) => taintId(taint) === id && taint.effect !== 'NoExecute')) return [];
    // Whether new pods can land on the device depends on the present effect.
    const effect = successor.effect === 'None' ? 'None' : 'NoSchedule';
    return [{ key, value, effect, source, firstSeen, overwrittenBy: spellTaint(successor) }];
  });
}

/** The taints that stand on a device, from its pool's slices and from rules. */
export interface DeviceTaints {
  (device: DeviceId): StandingTaint[];
  /** Whether there is one that passes the test. It makes no list, which thousands of wide rules would make dear. */
  any(device: DeviceId, test?: (taint: StandingTaint) => boolean): boolean;
}

export function selects(selector: DeviceSelector, device: DeviceId): boolean {
  return (
    (selector.driver ?? device.driver) === device.driver &&
    (selector.pool ?? device.pool) === device.pool &&
    (selector.device ?? device.device) === device.device
  );
}

/** The narrowest selector that selects all that these do, none of which names a pool. */
export function covering([first, ...others]: readonly DeviceSelector[]): DeviceSelector {
  const shared = (field: 'driver' | 'device') =>
    others.every((other) => other[field] === first?.[field]) ? first?.[field] : undefined;
  return { driver: shared('driver'), device: shared('device') };
}

/** The slices of each pool's highest generation, by pool key. Older ones count for nothing while these exist. */
export function currentSlices(slices: Iterable<ResourceSlice>): Map<string, ResourceSlice[]> {
  const pools = groupBy(slices, devicePoolKey);
  for (const [key, members] of pools) {
    const highest = members.reduce((most, { generation }) => Math.max(most, generation), Number.NEGATIVE_INFINITY);
    pools.set(
      key,
      members.filter(({ generation }) => generation === highest),
    );
  }
  return pools;
}

export const devicesIn = (slices: readonly ResourceSlice[]): DeviceId[] =>
  slices.flatMap(({ driver, pool, devices }) => devices.map(({ name }) => ({ driver, pool, device: name })));

/** By pool, driver and device, each of which a rule may leave out, so that no rule is looked at in vain. */
function indexRules(rules: Iterable<DeviceTaintRule>): (device: DeviceId) => StandingTaint[][] {
  type Level<T> = Map<string | undefined, T>;
  const byPool: Level<Level<Level<StandingTaint[]>>> = new Map();
  function enter<T>(level: Level<T>, name: string | undefined, empty: NoInfer<T>): T {
    const next = level.get(name) ?? empty;
    level.set(name, next);
    return next;
  }
  for (const { name, selector, taint } of rules) {
    if (!selector) continue;
    const byDevice = enter(enter(byPool, selector.pool, new Map()), selector.driver, new Map());
    enter(byDevice, selector.device, []).push({ ...taint, source: `DeviceTaintRule/${name}` });
  }
  const descend = <T>(levels: Level<T>[], name: string) =>
    levels.flatMap((level) => [level.get(name), level.get(undefined)].filter((next) => next !== undefined));
  return ({ pool, driver, device }) =>
    byPool.size === 0 ? [] : descend(descend(descend([byPool], pool), driver), device);
}

export function indexTaints(
  slices: Iterable<ResourceSlice>,
  rules: Iterable<DeviceTaintRule>,
  firstSeen: ReadonlyMap<string, FirstSeen> = new Map(),
): DeviceTaints {
  const published = new Map<string, StandingTaint[]>();
  for (const [pool, members] of currentSlices(slices)) {
    for (const slice of members) {
      for (const { name, taints } of slice.devices) {
        if (!taints) continue;
        const [source, seen] = [`ResourceSlice/${slice.name}` as const, firstSeen.get(pool)?.[name] ?? {}];
        const standing = [
          ...taints.map((taint) => ({ ...taint, source, firstSeen: seen[taintId(taint)] })),
          ...overwritten(taints, seen, source),
        ];
        published.set(`${pool}/${name}`, [...(published.get(`${pool}/${name}`) ?? []), ...standing]);
      }
    }
  }
  const rulesOn = indexRules(rules);
  const groupsOn = (device: DeviceId) => [published.get(deviceKey(device)) ?? [], ...rulesOn(device)];
  const all = (device: DeviceId) =>
    groupsOn(device)
      .flat()
      .sort((a, b) => compareText(a.source, b.source));
  const any: DeviceTaints['any'] = (device, test = () => true) => groupsOn(device).some((group) => group.some(test));
  return Object.assign(all, { any });
}

/**
 * Live slices without the health taints that `followed` does not show as they are now. Such a taint may have been
 * republished, or may have cleared and come back, and only `watch` can tell which once it has caught up.
 */
export function withFollowedTaints(live: ResourceSlice[], followed: ResourceSlice[]): ResourceSlice[] {
  const taintsOf = indexTaints(followed, []);
  return live.map((slice) => ({
    ...slice,
    devices: slice.devices.map((device) => {
      const known = device.taints ? taintsOf({ driver: slice.driver, pool: slice.pool, device: device.name }) : [];
      const isKnown = (taint: DeviceTaint) =>
        known.some((each) => spellTaint(each) === spellTaint(taint) && each.timeAdded === taint.timeAdded);
      const taints = device.taints?.flatMap((taint): PublishedTaint[] => {
        if (taint.effect !== 'NoExecute' && !isKnown(taint)) return [];
        return [{ ...taint, unfollowed: device.taints?.some((each) => each.key === taint.key && !isKnown(each)) }];
      });
      return { ...device, taints };
    }),
  }));
}

/** What is wrong with a rule that taints nothing, if it does not. */
export function ruleWarning({ name, selector, unsupported }: DeviceTaintRule): string | undefined {
  if (unsupported) {
    return `DeviceTaintRule ${name} is skipped: Drover cannot evaluate ${unsupported.join(' and ')} in its deviceSelector; select by driver, pool and device`;
  }
  return selector ? undefined : `DeviceTaintRule ${name} selects no device, so it taints nothing`;
}
