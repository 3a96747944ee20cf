import { syncClaim } from '../shared/controllers/disruption/fan-out.ts';
import { onEvent } from '../shared/lambda/handlers.ts';
import { keyOf } from '../shared/model/kinds.ts';

/** A claim's allocation or reservations have changed: decide again for the pods that name it. */
export const handler = onEvent('ClaimChanged', (ports, claim) => syncClaim(ports, keyOf(claim)));
