import { type EventBridgeClient, PutEventsCommand, type PutEventsRequestEntry } from '@aws-sdk/client-eventbridge';
import { mapLimited } from '../model/concurrency.ts';
import { FORMAT } from '../model/format.ts';
import type { Json } from '../model/json.ts';
import type { Bus } from '../model/ports.ts';
import { resendUntilDone } from '../model/resend.ts';
import type { Clock } from '../model/time.ts';
import { batchesOf, MOST_BYTES } from './batches.ts';

const RETRYABLE = ['InternalFailure', 'InternalException', 'ThrottlingException'];
const LONGEST_KEPT_FIELD = 4000;

/** A rule's input template takes a value as it is, and the event is lost if that does not give JSON. */
const quotable = (text: string) => text.replace(/\\?"/g, "'").replace(/[\\\p{Cc}]/gu, ' ');

/** An event that is too large would be refused on every retry, so it goes without its long fields. */
function detailOf(detail: object, cluster: string): string {
  const stamped: Json = { format: FORMAT, cluster, ...detail };
  if (typeof stamped.message === 'string') stamped.message = quotable(stamped.message);
  const whole = JSON.stringify(stamped);
  if (Buffer.byteLength(whole) <= MOST_BYTES) return whole;
  const short = Object.entries(stamped).filter(([, value]) => JSON.stringify(value)?.length <= LONGEST_KEPT_FIELD);
  return JSON.stringify({ ...Object.fromEntries(short), truncated: true });
}

export function eventBridgeBus(client: EventBridgeClient, names: { bus: string; cluster: string }, clock: Clock): Bus {
  async function put(Entries: PutEventsRequestEntry[]) {
    const results = (await client.send(new PutEventsCommand({ Entries }))).Entries ?? [];
    const refused = results.find(({ ErrorCode }) => ErrorCode && !RETRYABLE.includes(ErrorCode));
    if (refused) throw new Error(`PutEvents refused an entry: ${refused.ErrorCode}: ${refused.ErrorMessage}`);
    return Entries.filter((_, i) => !results[i]?.EventId);
  }

  return {
    async publish(events) {
      const entries = events.map(({ source, type, detail }) => ({
        EventBusName: names.bus,
        Source: source,
        DetailType: type,
        Detail: detailOf(detail, names.cluster),
      }));
      const batches = batchesOf(entries, ({ Detail }) => Detail);
      await mapLimited(batches, 8, (batch) => resendUntilDone('PutEvents', clock, batch, put));
    },
  };
}
