// Whether anything reports faults as taints, and whether the policy's rules can meet them.

import * as z from 'zod';
import { canEvict } from '../../shared/engine/disruption/judge.ts';
import { unique } from '../../shared/model/collections.ts';
import { taintId } from '../../shared/model/eviction.ts';
import { valueAt } from '../../shared/model/json.ts';
import { keyOf, type RawObject } from '../../shared/model/kinds.ts';
import { listOf } from '../../shared/model/objects/fields.ts';
import type { Snapshot } from '../../shared/model/objects/parse.ts';
import type { Escalation, EvictionPolicy } from '../../shared/model/policy.ts';
import { someOf } from '../../shared/model/text.ts';
import { type Finding, findingsOf } from './finding.ts';

export interface TaintSources extends Pick<Snapshot, 'ResourceSlice' | 'DeviceTaintRule'> {
  /** The API server keeps device taints, as far as anyone can tell. */
  possible: boolean;
  /** Whole, for their containers' commands and env. */
  daemonSets: RawObject[];
}

const NVIDIA = 'gpu.nvidia.com';
const GATE = 'NVMLDeviceHealthCheck';
const TURN_ON = `run v0.4.0 or later of NVIDIA's DRA driver with the feature gate ${GATE}=true`;

/** The keys that NVIDIA's DRA driver sets, and the values that it gives each. */
const NVIDIA_TAINTS = new Map([
  [`${NVIDIA}/xid`, /^[1-9]\d*$/],
  [`${NVIDIA}/gpu-lost`, /^$/],
  [`${NVIDIA}/unmonitored`, /^$/],
]);

const containers = listOf(
  z.object({
    command: listOf(z.string()),
    args: listOf(z.string()),
    env: listOf(z.looseObject({ name: z.string() })),
    envFrom: listOf(z.unknown()),
  }),
);

/** Whether each of NVIDIA's kubelet plugins has the gate on. Undefined where its settings are kept elsewhere. */
function plugins(daemonSets: RawObject[]): { name: string; on?: boolean }[] {
  return daemonSets.flatMap((raw) =>
    containers
      .parse(valueAt(raw, ['spec', 'template', 'spec', 'containers']))
      .flatMap(({ command, args, env, envFrom }) => {
        const line = [...command, ...args].join(' ');
        if (!line.includes('gpu-kubelet-plugin')) return [];
        const gates = env.findLast(({ name }) => name === 'FEATURE_GATES');
        const setting = new RegExp(`${GATE}\\s*=\\s*(\\w+)`).exec(`${line} ${gates?.value}`)?.[1];
        const hidden = !setting && (gates ? 'valueFrom' in gates : envFrom.length > 0);
        return [{ name: keyOf(raw.metadata), on: hidden ? undefined : /^(true|t|1)$/i.test(setting ?? '') }];
      }),
  );
}

export const hasNvidiaSlices = (seen: Pick<Snapshot, 'ResourceSlice'>): boolean =>
  seen.ResourceSlice.some(({ driver }) => driver === NVIDIA);

const taintsOn = (slices: Snapshot['ResourceSlice']) =>
  slices.flatMap(({ devices }) => devices.flatMap(({ taints = [] }) => taints));

/** `on` says whether any of NVIDIA's devices can get a health taint. */
function nvidiaHealth({ ResourceSlice: slices, daemonSets }: TaintSources): { on?: boolean; finding: Finding } {
  const { ok, warn } = findingsOf('health taints');
  const found = plugins(daemonSets);
  const off = found.filter(({ on }) => on === false).map(({ name }) => name);
  const seen = found.some(({ on }) => on) || taintsOn(slices).some(({ key }) => NVIDIA_TAINTS.has(key));
  if (off.length > 0) {
    const message = `off in DaemonSet ${someOf(off, 3)}, so a GPU that fails there gets no taint`;
    const unknown = found.some(({ on }) => on === undefined);
    return { on: seen || (unknown ? undefined : false), finding: warn(message, TURN_ON) };
  }
  if (seen) return { on: true, finding: ok("NVIDIA's DRA driver reports faults as taints") };
  const message = "cannot tell whether NVIDIA's DRA driver reports faults as taints; by default it does not";
  return { finding: warn(message, TURN_ON) };
}

function ruleFinding(rule: Escalation, sources: TaintSources, nvidiaOn: boolean | undefined): Finding {
  const { name, key, values } = rule;
  const { ok, info, warn } = findingsOf(`escalation ${name}`);
  const never = (why: string, remedy: string) => warn(`can never fire: ${why}`, remedy);
  if (!sources.possible) return never('this cluster has no device taints', 'mend what is listed above');
  if (sources.ResourceSlice.length === 0)
    return never('there is no ResourceSlice', "install your accelerators' DRA driver");

  const standing = [
    ...taintsOn(sources.ResourceSlice),
    ...sources.DeviceTaintRule.flatMap(({ selector, taint }) => (selector ? [taint] : [])),
  ];
  const alone = { noExecute: false, escalate: [rule], breaker: 'off' } satisfies EvictionPolicy;
  if (standing.some((taint) => canEvict(alone, taint))) return ok('matches a taint now');

  if (!key.startsWith(`${NVIDIA}/`))
    return standing.some((taint) => taint.key === key)
      ? ok(`devices get ${key} taints`)
      : info(
          `no device has a ${key} taint now`,
          'check that your driver, or a DeviceTaintRule, sets that key on a fault',
        );

  const unset = (why: string, remedy: string) => never(`${why}, and no DeviceTaintRule sets its taint`, remedy);
  const given = NVIDIA_TAINTS.get(key);
  if (!hasNvidiaSlices(sources))
    return unset(`no ResourceSlice is from ${NVIDIA}`, "install NVIDIA's DRA driver, or remove the rule");
  if (!given) return unset(`NVIDIA's driver does not set ${key}`, `use one of ${[...NVIDIA_TAINTS.keys()].join(', ')}`);
  if (values && !values.some((value) => given.test(value)))
    return unset(
      `NVIDIA's driver gives ${key} none of these values`,
      'an XID is a bare number, and the other keys have no value',
    );
  if (nvidiaOn === false) return unset("NVIDIA's health taints are off", TURN_ON);
  return nvidiaOn ? ok(`NVIDIA's driver sets ${key}`) : info("fires only if NVIDIA's health taints are on", TURN_ON);
}

function idleTaints({ ResourceSlice: slices }: TaintSources, policy: EvictionPolicy): Finding[] {
  const idle = taintsOn(slices).filter((taint) => taint.effect !== 'NoExecute' && !canEvict(policy, taint));
  const message = `devices carry taints that evict nothing: ${someOf(unique(idle.map(taintId)), 4)}`;
  const remedy =
    'list the ones that mean a dead device under eviction.escalate, and check with "drover doctor --policy FILE"';
  return idle.length > 0 ? [findingsOf('escalation').info(message, remedy)] : [];
}

export function checkEscalation(sources: TaintSources, policy: EvictionPolicy): Finding[] {
  const hasNvidia = sources.possible && hasNvidiaSlices(sources);
  const health = hasNvidia ? nvidiaHealth(sources) : undefined;
  return [
    ...(health ? [health.finding] : []),
    ...policy.escalate.map((rule) => ruleFinding(rule, sources, health?.on)),
    ...idleTaints(sources, policy),
  ];
}
