import * as z from 'zod/mini';
import type { Notice } from './notices.ts';

/** The notices that a person wants to hear of. The rule in shared/aws/stack/chat.yml lists them too. */
export const CHAT_EVENTS = [
  'PodEvicted',
  'BreakerTripped',
  'NodeUpgradeFailed',
  'ActionRequired',
  'RolloutChanged',
  'RolloutStalled',
  'RepairBlocked',
  'RepairStarted',
  'RepairHeld',
  'RepairFinished',
  'ControlChanged',
] as const satisfies Notice['type'][];

/** A notice as the bus delivers it. */
export const chatEvent = z.object({
  source: z.string(),
  'detail-type': z.string(),
  time: z.optional(z.string()),
  detail: z.looseObject({
    cluster: z.string(),
    object: z.string(),
    message: z.string(),
    providerID: z.optional(z.string()),
    instanceType: z.optional(z.string()),
    workloads: z.optional(z.array(z.string())),
    requestedBy: z.optional(z.string()),
    requestReason: z.optional(z.string()),
    next: z.optional(z.string()),
  }),
});

export type ChatEvent = z.output<typeof chatEvent>;

/** How a message fared. `why` never holds the address. */
export type Delivery =
  | { kind: 'delivered' }
  /** The receiver objects to this very message, so sending it again is of no use. */
  | { kind: 'refused'; why: string }
  | { kind: 'failed'; why: string; retryAfter?: number };

/** Posts JSON to the team's chat. It never throws. */
export type Webhook = (body: object) => Promise<Delivery>;
