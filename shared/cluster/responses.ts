// Reads what the API server sends: one JSON object, or a watch's lines.

import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { isRecord, type Json, parseJson } from '../model/json.ts';
import type { WatchEvent } from './cluster.ts';
import { ApiError, NotServedError } from './errors.ts';
import type { Exchange } from './transport.ts';

/** Far above the largest object that etcd stores. */
const LONGEST_LINE = 32 * 2 ** 20;
const EVENT_TYPES: unknown[] = ['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK'];

/** The body of a successful response. */
export async function readObject(exchange: Exchange): Promise<Json> {
  const { response } = exchange;
  const body = parseObject(await text(response).catch((error) => Promise.reject(exchange.failure(error))));
  const { statusCode = 0, statusMessage } = response;
  if (!succeeded(response)) throw refusal(exchange, statusCode, body, `HTTP ${statusCode} ${statusMessage}`);
  if (!body) throw exchange.failure('the answer is not a JSON object; is this a Kubernetes API server?');
  return body;
}

/** Once the server has accepted a watch: its events, as many at a time as have arrived. */
export async function readEvents(exchange: Exchange): Promise<AsyncIterable<WatchEvent[]>> {
  if (!succeeded(exchange.response)) await readObject(exchange);
  return eventsOf(exchange);
}

async function* eventsOf(exchange: Exchange): AsyncGenerator<WatchEvent[]> {
  for await (const lines of readLines(exchange)) {
    const parsed = lines.filter((line) => line.trim() !== '').map((line) => parseEvent(exchange, line));
    const error = parsed.find((each) => each instanceof Error);
    const events = (error ? parsed.slice(0, parsed.indexOf(error)) : parsed) as WatchEvent[];
    if (events.length > 0) yield events;
    if (error) throw error;
  }
}

async function* readLines({ response, failure }: Exchange): AsyncGenerator<string[]> {
  let partial = '';
  try {
    // The stream's decoder holds back a character that is split between chunks.
    for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
      const lines = chunk.split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? '';
      if (lines.length > 0) yield lines;
      if (partial.length > LONGEST_LINE) throw new Error('a line of the watch is too long');
    }
  } catch (error) {
    throw failure(error);
  }
  yield [partial];
}

function parseEvent(exchange: Exchange, line: string): WatchEvent | Error {
  const { type, object } = parseObject(line) ?? {};
  if (type === 'ERROR' && isRecord(object)) {
    return refusal(exchange, Number(object.code) || 500, object, 'the watch failed');
  }
  if (EVENT_TYPES.includes(type) && isRecord(object) && isRecord(object.metadata))
    return { type, object } as WatchEvent;
  return exchange.failure('a line of the watch is cut off or is not an event');
}

const succeeded = ({ statusCode = 0 }: IncomingMessage): boolean => statusCode >= 200 && statusCode < 300;

function parseObject(json: string): Json | undefined {
  const value = parseJson(json);
  return isRecord(value) ? value : undefined;
}

/** Only a Status is quoted. A proxy's error page may repeat the request's headers. */
function refusal(exchange: Exchange, code: number, status: Json | undefined, otherwise: string): ApiError {
  const message = exchange.redact(typeof status?.message === 'string' && status.message ? status.message : otherwise);
  const details = isRecord(status?.details) ? status.details : {};
  if (code === 404 && !details.name) return new NotServedError(404, message);
  return new ApiError(code, message, Array.isArray(details.causes) ? details.causes.filter(isRecord) : []);
}
