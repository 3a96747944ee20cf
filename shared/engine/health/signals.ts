// Every source of health, read together.

import { groupBy } from '../../model/collections.ts';
import { nameFault, type Signal } from '../../model/fault.ts';
import { REMEDIES } from '../../model/remedies.ts';
import { conditionReader, type Monitor, type Reader, type Readings, withPolicy } from './reader.ts';
import { aks } from './sources/aks.ts';
import { alerts } from './sources/alerts.ts';
import { aws } from './sources/aws.ts';
import { devicePlugin } from './sources/device-plugin.ts';
import { dra } from './sources/dra.ts';
import { eks } from './sources/eks.ts';
import { gke } from './sources/gke.ts';
import { hyperpod } from './sources/hyperpod.ts';
import { notReady } from './sources/kubelet.ts';
import { nvsentinel } from './sources/nvsentinel.ts';
import { oke } from './sources/oke.ts';
import { person } from './sources/person.ts';
import { policyConditions } from './sources/policy-conditions.ts';
import { failedTest } from './sources/test.ts';

export const MONITORS: Monitor[] = [eks, nvsentinel, gke, aks, oke];

const READERS: Reader[] = [
  ...MONITORS.map(conditionReader),
  hyperpod,
  policyConditions,
  notReady,
  dra,
  alerts,
  aws,
  failedTest,
  person,
];

/** How long after a boot the monitor that gave a signal has checked again. */
export const firstCheckSeconds = ({ source, condition = '' }: Signal): number =>
  MONITORS.find((monitor) => monitor.source === source || monitor.types.test(condition))?.firstCheckSeconds ?? 0;

export const isSameSignal = (a: Signal, b: Signal): boolean => a.source === b.source && a.code === b.code;

/** A node's row must fit in one item, whatever its monitors write. */
const MOST_SIGNALS = 40;
const LONGEST_DETAIL = 600;

/** The end is kept too, as that is where a message grows. */
const shorten = (text?: string) =>
  text && text.length > LONGEST_DETAIL
    ? `${text.slice(0, LONGEST_DETAIL / 2)} … ${text.slice(-LONGEST_DETAIL / 2)}`
    : text;

const strengthOf = ({ remedy, canWait }: Signal) => 2 * REMEDIES.indexOf(remedy) + Number(!canWait);

/** Of several signals with one source and code, the strongest counts. */
function strongest(signals: Signal[]): Signal[] {
  return [...groupBy(signals, nameFault).values()].map((alike) =>
    alike.reduce((best, signal) => (strengthOf(signal) > strengthOf(best) ? signal : best)),
  );
}

/** What the sources say of a node, those that call for a remedy first. */
export function signalsOf(readings: Readings): Signal[] {
  const ruled = (signal: Signal) => withPolicy(signal, readings.policy);
  const reported = READERS.flatMap((read) => read(readings)).map(ruled);
  return strongest([...reported, ...devicePlugin(readings, reported).map(ruled)])
    .sort((a, b) => Number(a.remedy === 'none') - Number(b.remedy === 'none'))
    .slice(0, MOST_SIGNALS)
    .map((signal) => ({ ...signal, code: signal.code.slice(0, 100), detail: shorten(signal.detail) }));
}
