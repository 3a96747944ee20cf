import { countedNodes, countFaults, countNode, tripNotice } from '../../engine/disruption/breaker.ts';
import { isAcceleratorDriver } from '../../engine/kube/accelerators.ts';
import type { Breaker, Controls } from '../../model/controls.ts';
import { countAcceleratorNodes, type NodeRow } from '../../model/node-row.ts';
import type { Policy } from '../../model/policy.ts';
import { resolveCount } from '../../model/policy-fields.ts';
import { updateBreaker } from '../../projection/controls.ts';
import { countDeviceNodes } from '../../projection/device-nodes.ts';
import { loadObject } from '../../projection/objects.ts';
import { notify } from '../notify.ts';
import type { Ports } from '../ports.ts';

/** Stores a change of the breaker's count, and tells of the trip that it may cause. */
async function storeCount(ports: Ports, policy: Policy, windowSeconds: number, count: (stored: Breaker) => Breaker) {
  const { before, after } = await updateBreaker(ports.table, count);
  if (after.tripped && !before.tripped) {
    ports.metrics.record('drover_breaker_tripped', 1);
    await notify(ports, policy, [tripNotice(after.tripped, windowSeconds)]);
  }
  return after;
}

/** Counts a node against the breaker before it loses a pod. False if it may not; that may be what trips the breaker. */
export async function passBreaker(ports: Ports, { policy, breaker }: Controls, nodeName: string): Promise<boolean> {
  if (policy.eviction.breaker === 'off') return true;
  const { table, clock } = ports;
  const { maxNodes, windowSeconds } = policy.eviction.breaker;
  // A node that has gone from the cluster can still have pods to lose.
  const node = { name: nodeName, uid: (await loadObject(table, 'Node', nodeName))?.uid ?? nodeName };
  if (Object.hasOwn(countedNodes(breaker, windowSeconds, clock.now()), node.uid)) return true;

  const isAccelerator = (driver: string) => isAcceleratorDriver(driver, policy.accelerators);
  const limit =
    typeof maxNodes === 'number'
      ? maxNodes
      : resolveCount(maxNodes, await countDeviceNodes(table, clock.now(), isAccelerator));
  const after = await storeCount(ports, policy, windowSeconds, (stored) =>
    countNode(stored, node, { limit, windowSeconds }, clock.now()),
  );
  // A node that was counted in time keeps its turn, even if another has tripped the breaker since.
  return Object.hasOwn(countedNodes(after, windowSeconds, clock.now()), node.uid);
}

/** Counts the fleet's urgent faults against the breaker, before any of them gets a slot. Returns the controls after that. */
export async function countFaultsAgainstBreaker(ports: Ports, controls: Controls, rows: NodeRow[]): Promise<Controls> {
  const { policy, breaker } = controls;
  if (policy.eviction.breaker === 'off' || policy.mode !== 'enforce') return controls;
  const { maxNodes, windowSeconds } = policy.eviction.breaker;
  const limit = resolveCount(maxNodes, countAcceleratorNodes(rows));
  const count = (stored: Breaker) => countFaults(stored, rows, { limit, windowSeconds }, ports.clock.now());
  if (count(breaker) === breaker) return controls;
  return { ...controls, breaker: await storeCount(ports, policy, windowSeconds, count) };
}
