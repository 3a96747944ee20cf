import { InputError } from '../../shared/model/errors.ts';
import { formatSize, LIMITS } from './limits.ts';
import { errorAt, NEWLINE, nextLine, offsetsOf, placeOf, type Source, SPACE } from './source.ts';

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

/** The text of a span, less the part `omitted`. */
export function pieceOf(source: Source, { start, end }: Span, omitted: Span = { start: end, end }): Piece {
  const [head, tail] = [source.bytes.subarray(start, omitted.start), source.bytes.subarray(omitted.end, end)];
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
