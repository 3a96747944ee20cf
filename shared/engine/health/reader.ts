// What a source of health is given and gives back, and what the policy makes of that.
import { entryOf } from '../../model/collections.ts';
import type { Fault, NodeHealth, Remedy, Signal } from '../../model/fault.ts';
import type { TestResult } from '../../model/node-test.ts';
import type { Node } from '../../model/objects/node.ts';
import type { NodeCheck } from '../../model/objects/node-checks.ts';
import type { AcceleratorNames } from '../../model/policy.ts';
import type { RepairPolicy } from '../../model/repair-policy.ts';
import type { Instant } from '../../model/time.ts';
import type { NodeState } from '../fleet-view.ts';

export interface Readings
  extends NodeState,
    Pick<NodeHealth, 'inventory' | 'maintenance' | 'requested' | 'bootedAt' | 'notReadySince'> {
  accelerators: AcceleratorNames;
  policy: RepairPolicy;
  /** The last test of the node's repair, if that ran on this boot. */
  test?: TestResult;
  /** Those of the last look, if that was on this boot. */
  faults: Fault[];
  now: Instant;
}

/** Says what one source shows. It never throws: what it cannot parse, it passes on as text. */
export type Reader = (readings: Readings) => Signal[];

export type Finding = Omit<Signal, 'source'>;

export interface Monitor {
  source: Signal['source'];
  /** The types of its conditions. */
  types: RegExp;
  /** Whether a condition of any other type is its own. */
  owns?(type: string, reason?: string): boolean;
  /** How long after a boot its slowest check has given a result, if that takes minutes. */
  firstCheckSeconds?: number;
  /** The status that means trouble. */
  failing: 'True' | 'False';
  /** What a failing condition says. If nothing, the node is to be rebooted under the condition's type. */
  read?(type: string, check: NodeCheck, readings: Readings): Finding[];
}

export const checksBy = ({ types, owns }: Monitor, { checks = {} }: Node) =>
  Object.entries(checks).filter(([type, { reason }]) => types.test(type) || owns?.(type, reason));

/** The reader of a monitor that sets node conditions. One that the policy names is left to the policy. */
export const conditionReader =
  (monitor: Monitor): Reader =>
  (readings) =>
    checksBy(monitor, readings.node).flatMap(([type, check]): Signal[] => {
      const [{ source, failing, read }, { status, since, reason, message }] = [monitor, check];
      if (readings.policy.conditions.some((own) => own.type === type && own.status === status)) return [];
      if (status === 'Unknown') return [{ source, code: `${type}=Unknown`, remedy: 'none', since }];
      if (status !== failing) return [];
      const found = read?.(type, check, readings) ?? [];
      const detail = [reason, message].filter(Boolean).join(': ') || undefined;
      const findings: Finding[] = found.length > 0 ? found : [{ code: type, remedy: 'reboot' }];
      return findings.map((finding) => ({ source, condition: type, detail, since, ...finding }));
    });

type Named = Pick<Signal, 'code' | 'xid' | 'condition'>;

/** A rule for the code comes before one for the condition that the code was read from. */
const ruleFor = ({ code, condition = code }: Named, { codes }: RepairPolicy) => ({
  ...entryOf(codes, condition),
  ...entryOf(codes, code),
});

/** The remedy that the policy gives in place of the built-in one. */
export const policyRemedy = (signal: Named, policy: RepairPolicy): Remedy | undefined =>
  ruleFor(signal, policy).remedy ?? (signal.xid === undefined ? undefined : policy.xids[signal.xid]);

export function withPolicy<S extends Signal>(signal: S, policy: RepairPolicy): S {
  const { afterSeconds, urgent } = ruleFor(signal, policy);
  const remedy = policyRemedy(signal, policy);
  const ruled = { ...signal };
  if (remedy) Object.assign(ruled, { remedy, rebootOnce: undefined });
  if (remedy === 'replace') ruled.cloudActsBy = undefined;
  if (afterSeconds !== undefined) ruled.afterSeconds = Math.max(afterSeconds, signal.afterSeconds ?? 0);
  if (urgent !== undefined) ruled.canWait = urgent ? undefined : true;
  if (urgent) ruled.deadline = undefined;
  return ruled;
}
