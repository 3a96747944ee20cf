import type { DriversView } from '../../engine/fleet-view.ts';
import type { Batch } from '../disruption/remove-pod.ts';
import { newBatch } from '../disruption/remove-pod.ts';
import { loadViewOfDrivers } from '../load-view.ts';
import type { ClusterPorts } from '../ports.ts';
/** What the steps of one invocation share. */
export interface StepBatch extends Batch {
  view: DriversView;
}

export async function openBatch(ports: ClusterPorts): Promise<StepBatch> {
  const view = await loadViewOfDrivers(ports.table);
  return { ...newBatch(ports), view };
}
