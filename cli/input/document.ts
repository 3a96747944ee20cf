import type { LoadOptions } from 'js-yaml';
import type * as z from 'zod';
import { InputError } from '../../shared/model/errors.ts';
import { checkCount, LIMITS, valuesIn } from './limits.ts';
import { locate, type Path } from './locate.ts';
import { atPath, firstProblem } from './schema-problems.ts';
import { contentStart, errorAt, type Piece, pieceOf, readSource, type Source, sections } from './source.ts';
import { handWrittenYaml, yamlParser } from './yaml.ts';

const SECOND_DOCUMENT = 'a second YAML document starts here; the file must hold only one';

/** An alias has no kind of its own. If its collection is still open, the alias is inside it. */
function refuseCycles({ text, error }: Piece): LoadOptions['listener'] {
  const closed = new WeakSet<object>();
  return (event, { kind, result, position }) => {
    if (event === 'open' || typeof result !== 'object' || result === null) return;
    const star = kind || closed.has(result) ? -1 : text.lastIndexOf('*', position - 1);
    if (star >= 0) throw error(star, `the alias ${text.slice(star, position).trim()} contains itself`);
    closed.add(result);
  };
}

export function checkDocument<S extends z.ZodType>(source: Source, schema: S) {
  const filled = [];
  for (const span of sections(source)) if (contentStart(source, span) < span.end && filled.push(span) > 1) break;
  const [first, second] = filled;
  if (!first) throw errorAt(source, 0, 'the file is empty');
  const piece = pieceOf(source, { start: 0, end: first.end });
  const parse = yamlParser(handWrittenYaml(/^%YAML 1\.1\b/m.test(piece.text)));
  const [data = null, more] = parse(piece, { listener: refuseCycles(piece) }).filter((each) => each !== null);
  if (second) throw errorAt(source, second.start, SECOND_DOCUMENT);
  if (more !== undefined) throw piece.error(piece.text.search(/^\.\.\./m), SECOND_DOCUMENT);

  checkCount(source.name, valuesIn(data), LIMITS.checkedValues, 'values');
  const where = (path: Path = []) => locate(piece, path);
  const result = schema.safeParse(data);
  if (!result.success) {
    const { path, message } = firstProblem(schema, data, result.error);
    throw new InputError(`${where(path)}: ${message}`);
  }
  return {
    value: result.data,
    where,
    /** An error to throw for a fault that the schema cannot see: `file:line: path: problem`. */
    errorAt: (path: Path, problem: string) => new InputError(`${where(path)}: ${atPath(path, problem)}`),
  };
}

/** Reads one YAML or JSON document and checks it against a schema. */
export async function readDocument<S extends z.ZodType>(file: string, schema: S) {
  return checkDocument(await readSource(file, LIMITS.documentBytes), schema);
}
