import { SendMessageBatchCommand, type SQSClient } from '@aws-sdk/client-sqs';
import { mapLimited } from '../model/concurrency.ts';
import { FORMAT } from '../model/format.ts';
import type { QueueName } from '../model/messages.ts';
import type { Queue } from '../model/ports.ts';
import { resendUntilDone } from '../model/resend.ts';
import type { Clock, Instant } from '../model/time.ts';
import { batchesOf, MOST_BYTES } from './batches.ts';

const LONGEST_DELAY_SECONDS = 900;
/** Of a payload or a reason that is too large to set aside whole. Escapes can make a character six bytes. */
const EXCERPT = 16_000;

/** SQS refuses these two characters, and JSON.stringify leaves them as they are. */
const textOf = (body: object) =>
  JSON.stringify({ format: FORMAT, ...body }).replace(/[\ufffe\uffff]/g, (it) => `\\u${it.charCodeAt(0).toString(16)}`);

type Message = { text: string; at?: Instant };

/** A queue's URL is `urlPrefix` and its name. */
export function sqsQueue(client: SQSClient, urlPrefix: string, clock: Clock): Queue {
  async function send(queue: QueueName | 'dead-letters', messages: Message[]): Promise<void> {
    async function sendBatch(pending: Message[]) {
      const now = clock.now();
      const Entries = pending.map(({ text, at = now }, i) => ({
        Id: String(i),
        MessageBody: text,
        DelaySeconds: Math.min(LONGEST_DELAY_SECONDS, Math.max(0, Math.ceil((at - now) / 1000))),
      }));
      const { Failed = [] } = await client.send(new SendMessageBatchCommand({ QueueUrl: urlPrefix + queue, Entries }));
      // Throttling counts as the sender's fault too.
      const refused = Failed.find(({ SenderFault, Code = '' }) => SenderFault && !Code.includes('Throttl'));
      if (refused) throw new Error(`SendMessageBatch refused an entry: ${refused.Code}: ${refused.Message}`);
      return pending.filter((_, i) => Failed.some(({ Id }) => Id === String(i)));
    }
    const batches = batchesOf(messages, ({ text }) => text);
    await mapLimited(batches, 8, (batch) => resendUntilDone('SendMessageBatch', clock, batch, sendBatch));
  }

  return {
    send(queue, messages) {
      const texts = messages.map(({ body, at }) => ({ text: textOf(body), at }));
      return send(queue, texts);
    },
    setAside(payload, reason) {
      let text = textOf({ reason, payload });
      if (Buffer.byteLength(text) > MOST_BYTES) {
        const start = (typeof payload === 'string' ? payload : JSON.stringify(payload)).slice(0, EXCERPT);
        text = textOf({ reason: reason.slice(0, EXCERPT), payload: start, truncated: true });
      }
      return send('dead-letters', [{ text }]);
    },
  };
}
