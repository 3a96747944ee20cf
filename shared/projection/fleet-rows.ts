import type { FleetRow } from '../model/fleet.ts';
import { inShards } from './collection.ts';

/** By the node's name. */
export const fleetRows = inShards<FleetRow>('fleet-row');
/** Only a recount can afford it. */
export const loadFleetRows = fleetRows.load;
export const fleetRowNames = fleetRows.idsInShard;
