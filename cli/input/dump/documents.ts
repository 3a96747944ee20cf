// A dump can be longer than a string, so its lists are split into items, and each item is parsed alone.
import { isRecord } from '../../../shared/model/json.ts';
import { locate, type Path } from '../locate.ts';
import { contentStart, errorAt, lineStart, NEWLINE, pieceOf, type Source, sections } from '../source.ts';
import { DUMP_YAML, isUnknownAlias, yamlParser } from '../yaml.ts';
import { type Layout, refuseLeftovers, splitJson, splitYaml, startsJson } from './split.ts';
import { RIGHT_FORMAT, type Where } from './unpack.ts';

interface DumpDocument {
  value: unknown;
  where: Where;
}

/** What a terminal shows, and so what ends up in a file by mistake. */
const MISTAKES: [RegExp, string][] = [
  [/^(NAMESPACE +)?NAME( {2,}[A-Z]|\s*$)/, `this is kubectl's table, which lacks the fields needed; ${RIGHT_FORMAT}`],
  [/^Name: {2,}\S/, `this is what kubectl describe prints; ${RIGHT_FORMAT}`],
  [
    /^(error:|Error from server|Unable to connect|The connection to)/,
    'this is an error from kubectl; save the dump again',
  ],
];

/** Undefined if the document has to be parsed in one piece. */
function itemByItem(source: Source, layout: Layout): DumpDocument[] | undefined {
  const { bare, items, withinItem, parse } = layout;
  const first = items[0];
  const last = items.at(-1);
  if (!first || !last) return undefined;
  const envelope = () => pieceOf(source, layout, { start: first.start, end: last.end });
  const where = (path: Path = []) => {
    const underItems = path[0] === 'items' ? path.slice(1) : [];
    const [index, ...rest] = bare ? path : underItems;
    const item = typeof index === 'number' && items[index];
    return item ? locate(pieceOf(source, item), [...withinItem, ...rest]) : locate(envelope(), path);
  };
  try {
    const values = items.flatMap((item) => parse(pieceOf(source, item)).flat(withinItem.length));
    const [fields, ...more] = parse(envelope());
    // Indentation can mislead, and leave items among the fields.
    const missed = [(bare || !isRecord(fields) ? fields : fields.items) ?? []].flat();
    if (more.length + missed.length > 0) return undefined;
    return [{ value: bare ? values : { ...(fields as object), items: values }, where }];
  } catch (error) {
    if (isUnknownAlias(error)) return undefined;
    throw error;
  }
}

/** Every top-level value of a file, whichever of YAML and JSON each is in. `onParsed` sees each piece as it is parsed. */
export function* documentsOf(source: Source, onParsed: (values: unknown[]) => void): Generator<DumpDocument> {
  const parseYaml = yamlParser(DUMP_YAML);
  for (let { start, end } of sections(source)) {
    for (let at = contentStart(source, { start, end }); at < end; at = contentStart(source, { start, end })) {
      const isJson = startsJson(source, { start: at, end });
      const mistake = !isJson && MISTAKES.find(([pattern]) => pattern.test(lineStart(source, at)));
      if (mistake) throw errorAt(source, at, mistake[1]);
      const split = isJson
        ? splitJson(source, { start: at, end })
        : splitYaml(source, { start: Math.max(start, source.bytes.lastIndexOf(NEWLINE, at) + 1), end }, parseYaml);
      const parse: Layout['parse'] = (piece) => {
        const values = split.parse(piece);
        onParsed(values);
        return values;
      };
      const layout = { ...split, parse };
      const where = (path: Path = []) => locate(pieceOf(source, layout), path);
      yield* itemByItem(source, layout) ?? parse(pieceOf(source, layout)).map((value) => ({ value, where }));
      start = layout.end;
      if (isJson) refuseLeftovers(source, { start, end });
    }
  }
}
