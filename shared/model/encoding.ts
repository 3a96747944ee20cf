import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { InputError } from './errors.ts';

/** A dump can be longer than a string, so it is decoded in parts. */
const PART_BYTES = 2 ** 24;

function decode(saved: Uint8Array, fatal: boolean): Buffer {
  const decoder = new TextDecoder(getBOMEncoding(saved) ?? 'utf-8', { fatal });
  const parts: Buffer[] = [];
  for (let at = 0; at < saved.length; at += PART_BYTES) {
    const end = at + PART_BYTES;
    parts.push(Buffer.from(decoder.decode(saved.subarray(at, end), { stream: end < saved.length })));
  }
  return Buffer.concat(parts);
}

function notText(name: string, text: Buffer, mark: string, problem: string): InputError {
  const before = text.subarray(0, text.indexOf(mark));
  const line = before.reduce((count, byte) => count + Number(byte === 0x0a), 1);
  return new InputError(`${name}:${line}: ${problem}; save it as UTF-8 text`);
}

/**
 * The text of any file that Drover reads, as UTF-8 without a BOM. It may be saved as UTF-8, or as UTF-16 with a BOM.
 * @throws InputError that names the line, and quotes nothing
 */
export function toUtf8(name: string, saved: Uint8Array): Buffer {
  let text: Buffer;
  try {
    text = decode(saved, true);
  } catch {
    throw notText(name, decode(saved, false), '\ufffd', 'is compressed, binary or in another encoding');
  }
  if (text.includes(0))
    throw notText(name, text, '\0', 'has a zero byte, as in binary data, UTF-32 or UTF-16 without a BOM');
  return text;
}
