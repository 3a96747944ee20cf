import type { EvictionRecord } from '../model/eviction.ts';
import type { DeviceSelector } from '../model/objects/devices.ts';
import type { Instant } from '../model/time.ts';
import { inPartition, inShards } from './collection.ts';

/** By the pod's key. */
export const evictionRecords = inShards<EvictionRecord>('eviction');

/** The one walk over every device pool that changes to wide taints share. */
interface Walk {
  /** When the last began. */
  startedAt: Instant;
  /** Set while another is wanted. */
  wanted?: { selector: DeviceSelector; at: Instant };
}

export const walks = inPartition<Walk, 'walk'>('fan-out');
