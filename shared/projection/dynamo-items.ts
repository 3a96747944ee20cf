import { gunzipSync, gzipSync } from 'node:zlib';
import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { ITEM_FORMAT, isReadable } from '../model/format.ts';
import type { Item, ItemKey } from './table.ts';

export type Attributes = Record<string, AttributeValue>;

/** DynamoDB charges by the KB, and JSON of this size shrinks severalfold. */
const COMPRESS_ABOVE = 2000;
/** DynamoDB's 400 KB, less room for the keys. */
const LARGEST_DATA = 395 * 1024;

export class ItemTooLargeError extends Error {
  override name = 'ItemTooLargeError';
}

class UnknownFormatError extends Error {
  override name = 'UnknownFormatError';
}

export const encodeKey = ({ pk, sk }: ItemKey): Attributes => ({ pk: { S: pk }, sk: { S: sk } });

const pack = (json: string) => gzipSync(json).toString('base64');

/** Whether an item can hold this, with a tenth of its room left for what is stored beside it. */
export function fitsInItem(data: unknown): boolean {
  const json = JSON.stringify(data);
  return json.length < LARGEST_DATA / 5 || pack(json).length < LARGEST_DATA * 0.9;
}

export function encodeItem(item: Item): Attributes {
  const json = JSON.stringify(item.data);
  const packed = json.length > COMPRESS_ABOVE ? pack(json) : undefined;
  if (packed && packed.length > LARGEST_DATA) {
    throw new ItemTooLargeError(`${item.pk} ${item.sk} is ${packed.length} bytes compressed; an item holds 400 KB`);
  }
  return {
    ...encodeKey(item),
    format: { N: String(ITEM_FORMAT) },
    version: { S: item.version },
    ...(packed ? { gzip: { S: packed } } : { data: { S: json } }),
    ...(item.expiresAt === undefined ? {} : { expiresAt: { N: String(Math.ceil(item.expiresAt / 1000)) } }),
  };
}

export function decodeItem<T>({ pk, sk, format, version, data, gzip, expiresAt }: Attributes): Item<T> {
  const key = { pk: pk?.S ?? '', sk: sk?.S ?? '' };
  if (!isReadable(Number(format?.N), ITEM_FORMAT) || !version?.S || !(data?.S || gzip?.S)) {
    throw new UnknownFormatError(
      `item ${key.pk} ${key.sk} has format ${format?.N ?? 'none'}, and this release reads format ${ITEM_FORMAT}; use the release that wrote it, or a later one`,
    );
  }
  return {
    ...key,
    version: version.S,
    data: JSON.parse(data?.S ?? gunzipSync(Buffer.from(gzip?.S ?? '', 'base64')).toString()),
    expiresAt: expiresAt?.N === undefined ? undefined : Number(expiresAt.N) * 1000,
  };
}
