import { checkCount, LIMITS } from '../limits.ts';
import { lineStart, type Span } from '../piece.ts';
import { nextLine, type Source, SPACE } from '../source.ts';
import type { Layout } from './layout.ts';

/**
 * Finds, by indentation alone, the first document of a span and the items of its list. It ends where its first key
 * comes again, which is what `kubectl get -o yaml >> dump.yaml` leaves.
 */
export function splitYaml(source: Source, { start, end }: Span, parse: Layout['parse']): Layout {
  const items: Span[] = [];
  let [bare, firstKey, itemDash]: [boolean?, string?, string?] = [];
  let [inList, line] = [false, start];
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
      checkCount(source.name, items.length + 1, LIMITS.dumps.objects, 'objects in all dumps');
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
