import { printParseErrorCode, visit } from 'jsonc-parser';
import { checkCount, LIMITS, TOO_DEEP } from '../limits.ts';
import { contentStart, type Piece, type Span } from '../piece.ts';
import { errorAt, NEWLINE, type Source, SPACE } from '../source.ts';
import type { Layout } from './layout.ts';

const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\,:[]{}');

const CUT_SHORT = 'the JSON ends before it is complete; the file was probably cut short, so save it again';

/** Tells JSON from YAML's flow style, whose keys have no quotes. */
export function startsJson({ bytes }: Source, { start, end }: Span): boolean {
  const opening = bytes.toString('latin1', start, Math.min(end, start + 1024));
  return /^(\[\s*)*\{\s*["}]|^\[\s*\]|^[[{][[{\s]*$/.test(opening);
}

/** JSON.parse does not always say where it failed, so a slower parser goes over a piece that it refuses. */
function parseJson({ text, error }: Piece, unclosed: boolean): unknown[] {
  try {
    return [JSON.parse(text)];
  } catch {
    const onError = (code: number, offset: number, length: number) => {
      const last = text.trimEnd().length;
      if (unclosed && offset + length >= last) throw error(last, CUT_SHORT);
      const cause = printParseErrorCode(code)
        .replace('EndOfFile', 'Comma')
        .replace(/\B(?=[A-Z])/g, ' ');
      const found = text.slice(offset, offset + Math.min(length, 40)).trim();
      throw error(offset, `not valid JSON: ${cause.toLowerCase()}${found && ` at ${found}`}`);
    };
    visit(text, { onError }, { disallowComments: true });
    throw error(0, 'not valid JSON');
  }
}

/** Finds, by brackets and commas alone, the first value of a span and the items of its list. */
export function splitJson(source: Source, { start, end }: Span): Layout {
  const { bytes } = source;
  const bare = bytes[start] === OPEN_LIST;
  const listDepth = bare ? 1 : 2;
  const items: Span[] = [];
  const keys = new Set<string>();
  let [at, depth, stringStart, itemStart, key] = [start, 0, start, 0, ''];
  do {
    while (bytes[at] === SPACE) at++;
    const byte = bytes[at++];
    if (byte === QUOTE) {
      for (stringStart = at; at < end && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
      at++;
    } else if (byte === OPEN_MAP || byte === OPEN_LIST) {
      if (++depth > listDepth + LIMITS.depth) throw errorAt(source, at - 1, TOO_DEEP);
      if (depth === listDepth && byte === OPEN_LIST && (bare || key === 'items')) [itemStart, key] = [at, ''];
    } else if (byte === COMMA || byte === CLOSE_MAP || byte === CLOSE_LIST) {
      if (itemStart && depth === listDepth) {
        checkCount(source.name, items.length + 1, LIMITS.dumps.objects, 'objects in all dumps');
        const isEmptyList = byte !== COMMA && !items[0] && bytes.subarray(itemStart, at - 1).every((b) => b <= SPACE);
        if (!isEmptyList) items.push({ start: itemStart, end: at - 1 });
        itemStart = byte === COMMA ? at : 0;
      }
      if (byte !== COMMA) depth--;
    } else if (byte === COLON && depth === 1 && !bare) {
      key = bytes.toString('utf8', stringStart, bytes.lastIndexOf('"', at - 1));
      if (keys.has(key)) throw errorAt(source, stringStart, `duplicate key "${key}"; keep only one`);
      keys.add(key);
    }
  } while (depth > 0 && at < end);
  if (itemStart) items.push({ start: itemStart, end });
  const unclosed = depth > 0;
  return { start, end: Math.min(at, end), bare, items, withinItem: [], parse: (piece) => parseJson(piece, unclosed) };
}

/** Only another document may follow a value. This is checked after parsing, as a fault inside can close a value early. */
export function refuseLeftovers(source: Source, rest: Span): void {
  const at = contentStart(source, rest);
  const next = source.bytes[at];
  if (at >= rest.end || next === OPEN_MAP || next === OPEN_LIST) return;
  if (source.bytes[at - 1] === NEWLINE && next !== CLOSE_MAP && next !== CLOSE_LIST) return;
  throw errorAt(source, at, 'not valid JSON: there is more after the end of the value');
}
