// Finds where the documents of a dump and the items of their lists are, without parsing them.
import { printParseErrorCode, visit } from 'jsonc-parser';
import { checkObjectCount, LIMITS, TOO_DEEP } from '../limits.ts';
import type { Path } from '../locate.ts';
import {
  contentStart,
  errorAt,
  lineStart,
  NEWLINE,
  nextLine,
  type Piece,
  type Source,
  SPACE,
  type Span,
} from '../source.ts';

/** Where a document and the items of its list are, and how to parse them. */
export interface Layout extends Span {
  /** The document is the list itself, and has no `items` key. */
  bare: boolean;
  items: Span[];
  /** The way from the text of an item to its value: a YAML item keeps its dash, and so reads as a list of one. */
  withinItem: Path;
  parse(piece: Piece): unknown[];
}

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
  let at = start;
  let depth = 0;
  let stringStart = start;
  let itemStart = 0;
  let key = '';
  do {
    while (bytes[at] === SPACE) at++;
    const byte = bytes[at++];
    if (byte === QUOTE) {
      for (stringStart = at; at < end && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
      at++;
    } else if (byte === OPEN_MAP || byte === OPEN_LIST) {
      if (++depth > listDepth + LIMITS.depth) throw errorAt(source, at - 1, TOO_DEEP);
      if (depth === listDepth && byte === OPEN_LIST && (bare || key === 'items')) {
        itemStart = at;
        key = '';
      }
    } else if (byte === COMMA || byte === CLOSE_MAP || byte === CLOSE_LIST) {
      if (itemStart && depth === listDepth) {
        checkObjectCount(source.name, items.length + 1);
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

/**
 * Finds, by indentation alone, the first document of a span and the items of its list. It ends where its first key
 * comes again, which is what `kubectl get -o yaml >> dump.yaml` leaves.
 */
export function splitYaml(source: Source, { start, end }: Span, parse: Layout['parse']): Layout {
  const items: Span[] = [];
  let bare: boolean | undefined;
  let firstKey: string | undefined;
  let itemDash: string | undefined;
  let inList = false;
  let line = start;
  for (; line < end; line = nextLine(source.bytes, line)) {
    const last = inList ? items.at(-1) : undefined;
    // Most lines lie inside an item, and need no closer look.
    if (last && itemDash === '-' && source.bytes[line] === SPACE) continue;
    const text = lineStart(source, line);
    if (/^ *(#|\r?\n|$)/.test(text)) continue;
    const dash = /^ *-(?=\s|$)/.exec(text)?.[0];
    if (bare === undefined) inList = bare = dash !== undefined;
    if (inList) itemDash ??= dash;
    if (inList && dash && dash === itemDash) {
      checkObjectCount(source.name, items.length + 1);
      if (last) last.end = line;
      items.push({ start: line, end });
    } else if (!last || !(dash || text.startsWith(' '))) {
      if (last) last.end = line;
      const key = /^\w+:(?=\s|$)/.exec(text)?.[0];
      if (key && key === firstKey) break;
      firstKey ??= key;
      inList = items.length === 0 && /^items:\s*(#.*)?\s*$/.test(text);
    }
  }
  return { start, end: Math.min(line, end), bare: bare === true, items, withinItem: [0], parse };
}
