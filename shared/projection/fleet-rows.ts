import type { FleetRow } from '../model/fleet.ts';
import { inShards } from './collection.ts';

/** By the node's name. Only a recount can afford to load them all. */
export const fleetRows = inShards<FleetRow>('fleet-row');
