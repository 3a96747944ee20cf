import type { RolloutsView } from '../../engine/fleet-view.ts';
import type { Invocation } from '../disruption/remove-pod.ts';
import { currentControls, newInvocation } from '../disruption/remove-pod.ts';
import { loadViewOfRollouts } from '../load-view.ts';
import type { ClusterPorts } from '../ports.ts';
import type { KnownClaims } from './live-node.ts';

/** What the steps of one invocation share. */
export interface StepInvocation extends Invocation {
  view: RolloutsView;
  claims: KnownClaims;
}

export async function openInvocation(ports: ClusterPorts): Promise<StepInvocation> {
  const invocation = newInvocation(ports);
  const view = await loadViewOfRollouts(ports.table, await currentControls(invocation));
  return { ...invocation, view, claims: new Map() };
}
