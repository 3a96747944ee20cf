// Carries the calls of the state folder's socket over a pair of streams, as `kubectl exec` gives. Each is a line of JSON.
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { messageOf } from '../../../shared/model/errors.ts';
import { seconds } from '../../../shared/model/time.ts';
import { type Call, socketCall } from './socket.ts';

const TIMEOUT = seconds(60);

interface Answer {
  id: number;
  result?: unknown;
  error?: { name: string; message: string };
}

/** Only ASCII is sent, as a line reader would also end a line at Unicode's separators. */
const lineOf = (message: object) =>
  `${JSON.stringify(message).replace(/[\u007f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)}\n`;

/** The end in the pod: answers standard input until that closes. */
export async function serveRelay(state: string): Promise<void> {
  const call = socketCall(state);
  const answer = (message: Answer) => process.stdout.write(lineOf(message));
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, method, args } = JSON.parse(line);
    call(method, ...args).then(
      (result) => answer({ id, result }),
      (error) => answer({ id, error: { name: error.name, message: messageOf(error) } }),
    );
  }
}

/** The other end. `ended` rejects with the reason once no more answers can come. */
export function relayCall(requests: Writable, answers: Readable, ended: Promise<never>): Call {
  const waiting = new Map<number, (answer: Answer) => void>();
  let lastId = 0;
  const failAll = (error: unknown) => {
    for (const [id, settle] of waiting) settle({ id, error: { name: 'Error', message: messageOf(error) } });
  };
  let failure: unknown;
  ended.catch((error) => {
    failure = error;
    failAll(error);
  });
  createInterface({ input: answers }).on('line', (line) => {
    // A wrapper around kubectl may print lines of its own.
    if (!line.startsWith('{"id":') || !line.endsWith('}')) return;
    try {
      const answer: Answer = JSON.parse(line);
      waiting.get(answer.id)?.(answer);
    } catch (error) {
      failAll(error);
    }
  });
  return <T>(method: string, ...args: unknown[]) =>
    new Promise<T>((resolve, reject) => {
      if (failure) return reject(failure);
      const id = ++lastId;
      const timer = setTimeout(() => failAll(`Drover has not answered for ${TIMEOUT / 1000} s`), TIMEOUT);
      waiting.set(id, ({ result, error }) => {
        clearTimeout(timer);
        waiting.delete(id);
        if (error) reject(Object.assign(new Error(error.message), { name: error.name }));
        else resolve(result as T);
      });
      requests.write(lineOf({ id, method, args }));
    });
}
