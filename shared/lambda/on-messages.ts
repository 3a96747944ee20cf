import sqsPartialBatchFailure from '@middy/sqs-partial-batch-failure';
import type { SQSEvent } from 'aws-lambda';
import type { Ports } from '../controllers/ports.ts';
import { messageOf } from '../model/errors.ts';
import { parseJson } from '../model/json.ts';
import { MESSAGES, type MessageOf, type QueueName } from '../model/messages.ts';
import { batchingGets } from '../projection/batching.ts';
import { check, setAside } from './content.ts';
import { type Connect, stack } from './middleware.ts';
import { subjectOfMessage } from './subject.ts';

// Its `onError` is left out, as it would hide from Lambda an invocation that failed as a whole.
const { after } = sqsPartialBatchFailure({ logger: () => {} });

/** A queue's consumer. Only the messages that fail are delivered again. */
export function onMessages<Q extends QueueName, P extends Ports>(
  queue: Q,
  connect: Connect<P>,
  act: (ports: P, message: MessageOf<Q>) => Promise<void>,
) {
  return stack<P, SQSEvent>(connect)
    .use({ after })
    .handler((event, { ports }) =>
      Promise.allSettled(
        event.Records.map(async ({ body }) => {
          const checked = check<MessageOf<Q>>(MESSAGES[queue], parseJson(body) ?? body);
          try {
            await ('data' in checked
              ? act({ ...ports, table: batchingGets(ports.table) }, checked.data)
              : setAside(ports, 'message', body, checked.reason));
          } catch (error) {
            ports.log.error(`a message for ${queue} failed and will come again: ${messageOf(error)}`, {
              object: 'data' in checked ? subjectOfMessage(checked.data) : undefined,
              error,
              body,
            });
            // To Lambda, an invocation that reports a failed message has succeeded.
            ports.metrics.record('drover_failed_messages_total', 1);
            throw error;
          }
        }),
      ),
    );
}
