import { requestRecount } from '../shared/controllers/recounts.ts';
import { onEvent } from '../shared/lambda/handlers.ts';

/** A Karpenter NodePool or NodeClaim has changed. They are counted as they are stored, so there is no row to write. */
export const handler = onEvent('PoolChanged', (ports) => requestRecount(ports, 'pools'));
