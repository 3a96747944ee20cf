import type { RolloutsView } from '../../engine/fleet-view.ts';
import type { Invocation } from '../disruption/remove-pod.ts';
import { newInvocation } from '../disruption/remove-pod.ts';
import { loadViewOfRollouts } from '../load-view.ts';
import type { ClusterPorts } from '../ports.ts';

/** What the steps of one invocation share. */
export interface StepInvocation extends Invocation {
  view: RolloutsView;
}

export async function openInvocation(ports: ClusterPorts): Promise<StepInvocation> {
  const view = await loadViewOfRollouts(ports.table);
  return { ...newInvocation(ports), view };
}
