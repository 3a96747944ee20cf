// A file's bytes, and the parts of them that are parsed.
import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { getSystemErrorMap } from 'node:util';
import { toUtf8 } from '../../shared/model/encoding.ts';
import { InputError, messageOf } from '../../shared/model/errors.ts';
import { formatSize, LIMITS } from './limits.ts';

/** A file as UTF-8 without a BOM. It stays in bytes, as a large dump is longer than a string can be. */
export interface Source {
  name: string;
  bytes: Buffer;
}

export const STDIN = '-';
export const NEWLINE = 0x0a;
export const SPACE = 0x20;

function* offsetsOf(bytes: Buffer, wanted: string | number): Generator<number> {
  for (let at = bytes.indexOf(wanted); at >= 0; at = bytes.indexOf(wanted, at + 1)) yield at;
}

export const nextLine = (bytes: Buffer, at: number): number => bytes.indexOf(NEWLINE, at) + 1 || bytes.length;

/** `file:line` of a byte. It counts from the start of the file, so it is for messages only. */
function placeOf({ name, bytes }: Source, offset: number): string {
  let line = 1;
  for (const _ of offsetsOf(bytes.subarray(0, offset), NEWLINE)) line++;
  return `${name}:${line}`;
}

export const errorAt = (source: Source, offset: number, problem: string) =>
  new InputError(`${placeOf(source, offset)}: ${problem}`);

/** Turns a failed file system call into a message without Node's codes. */
export function unreadable(name: string, error: unknown): InputError {
  if (error instanceof InputError) return error;
  const [, reason = messageOf(error)] = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0) ?? [];
  return new InputError(`${name}: ${reason}`, { cause: error });
}

async function readBytes(file: string, name: string, limit: number): Promise<Buffer> {
  const tooLarge = new InputError(`${name}: larger than the limit of ${formatSize(limit)}`);
  const info = file === STDIN ? undefined : await stat(file);
  if (info?.isDirectory()) throw new InputError(`${name}: expected a file, found a folder`);
  if (info && info.size > limit) throw tooLarge;
  if (info?.isFile()) return readFile(file);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of (info ? createReadStream(file) : process.stdin) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > limit) throw tooLarge;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The text of a file, without what would upset the count of lines or the start of a document. */
export function decode(name: string, saved: Buffer): Source {
  const utf8 = toUtf8(name, saved);
  for (const at of offsetsOf(utf8, 0x0d)) if (utf8[at + 1] !== NEWLINE) utf8[at] = NEWLINE;
  // Files that were joined with `cat` have a BOM wherever one of them began.
  const starts = [0];
  for (const at of offsetsOf(utf8, '\ufeff')) if (at === starts.at(-1) || utf8[at - 1] === NEWLINE) starts.push(at + 3);
  const parts = starts.map((start, i) => utf8.subarray(start, (starts[i + 1] ?? Number.POSITIVE_INFINITY) - 3));
  return { name, bytes: parts.length > 1 ? Buffer.concat(parts) : utf8 };
}

/** Reads a file, a pipe, or standard input for `-`. */
export async function readSource(file: string, limit: number): Promise<Source> {
  if (file === STDIN && process.stdin.readableEnded) throw new InputError('standard input (-) can be read only once');
  const name = file === STDIN ? '<stdin>' : file;
  return decode(name, await readBytes(file, name, limit).catch((error) => Promise.reject(unreadable(name, error))));
}

/** A range of a source's bytes, end excluded. */
export interface Span {
  start: number;
  end: number;
}

/** Text that is parsed in one go. Offsets count its characters. */
export interface Piece {
  text: string;
  /** `file:line` */
  place(offset: number): string;
  error(offset: number, problem: string): InputError;
}

export function pieceOf(source: Source, { start, end }: Span, omitted: Span = { start: end, end }): Piece {
  const head = source.bytes.subarray(start, omitted.start);
  const tail = source.bytes.subarray(omitted.end, end);
  if (head.length + tail.length > LIMITS.pieceBytes) {
    const limit = formatSize(LIMITS.pieceBytes);
    throw errorAt(source, start, `over ${limit} that cannot be read item by item; use kubectl get -o json or -o yaml`);
  }
  const text = head.toString() + tail.toString();
  const place = (offset: number) => {
    const at = Buffer.byteLength(text.slice(0, Math.max(0, offset)));
    return placeOf(source, at < head.length ? start + at : omitted.end + at - head.length);
  };
  return { text, place, error: (offset, problem) => new InputError(`${place(offset)}: ${problem}`) };
}

/** Enough of a line to tell what it is. */
export const lineStart = ({ bytes }: Source, at: number): string =>
  bytes.toString('latin1', at, Math.min(nextLine(bytes, at), at + 200));

/** The parts between lines of `---`. Neither YAML nor JSON allows such a line inside a value. */
export function* sections({ bytes }: Source): Generator<Span> {
  let start = 0;
  for (const at of offsetsOf(bytes, '---')) {
    if ((at > 0 && bytes[at - 1] !== NEWLINE) || (bytes[at + 3] ?? SPACE) > SPACE) continue;
    yield { start, end: at };
    start = at + 3;
  }
  yield { start, end: bytes.length };
}

/** The first byte that is not white space, a comment, a directive such as `%YAML 1.2`, or the end mark `...`. */
export function contentStart({ bytes }: Source, { start: at, end }: Span): number {
  while (at < end) {
    if ((bytes[at] as number) <= SPACE) at++;
    else if (/^(#|%YAML |%TAG |\.\.\.(\s|$))/.test(bytes.toString('latin1', at, at + 6))) at = nextLine(bytes, at);
    else break;
  }
  return at;
}
