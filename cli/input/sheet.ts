// A CSV file, as people and spreadsheets write one.

import { CsvError, type Info } from 'csv-parse';
import { parse } from 'csv-parse/sync';
import { InputError } from '../../shared/model/errors.ts';
import { LIMITS } from './limits.ts';
import { dayOrderOf, parseSheetTime } from './sheet-time.ts';
import { readSource, type Source } from './source.ts';

const DELIMITERS = [',', ';', '\t', '|'];

const namesIn = (cells: string[]) => cells.map((cell) => cell.replaceAll('"', '').trim().toLowerCase());
const isHeader = (cells: string[], columns: readonly string[]) =>
  columns.every((column) => namesIn(cells).includes(column));

/** The header tells the delimiter, and may stand below a title. A Markdown fence counts as an empty line. */
function rowsOf({ name, bytes }: Source, columns: readonly string[]) {
  const lines = bytes
    .toString()
    .replace(/^```\w*$/gm, '')
    .split(/\r?\n/);
  const delimiterOf = (line = '') => DELIMITERS.find((each) => isHeader(line.split(each), columns));
  const above = lines.findIndex((line) => delimiterOf(line));
  if (above < 0)
    throw new InputError(
      `${name}: expected a row that names the columns ${columns.slice(0, -1).join(', ')} and ${columns.at(-1)}`,
    );
  try {
    const rows = parse(`${'\n'.repeat(above)}${lines.slice(above).join('\n')}`, {
      delimiter: delimiterOf(lines[above]),
      info: true,
      trim: true,
      comment: '#',
      comment_no_infix: true,
      relax_quotes: true,
      relax_column_count: true,
      skip_empty_lines: true,
      skip_records_with_empty_values: true,
    }) as unknown as { record: string[]; info: Info }[];
    return rows.map(({ record, info }) => ({
      cells: record.map((cell) => cell.normalize().replace(/\s+/g, ' ').trim()),
      line: info.lines,
    }));
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new InputError(`${name}:${error.lines}: ${error.message}`, { cause: error });
  }
}

/** The number, or what is wrong with the text. A point or a comma may mark the decimals, or the thousands. */
function parseSheetNumber(text: string): number | string {
  if (/^[1-9]\d{0,2}[.,]\d{3}$/.test(text))
    return `"${text}" may have decimals or thousands; write it as a whole number, in digits alone`;
  const [, grouped, , decimals = '0'] =
    /^([1-9]\d{0,2}([., '’])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?$/.exec(text) ?? [];
  if (grouped) return Number(`${grouped.replace(/\D/g, '')}.${decimals}`);
  return /^\d+([.,]\d+)?(e\+?\d\d?)?$/i.test(text)
    ? Number(text.replace(',', '.'))
    : `expected a number that is not negative, found "${text}"`;
}

/** The rows below the header. Only the cells of the `optional` columns may be empty. */
export async function readSheet<Column extends string>(
  file: string,
  columns: readonly Column[],
  { times, optional = [] }: { times: Column[]; optional?: Column[] },
) {
  const source = await readSource(file, LIMITS.documentBytes);
  const [header, ...below] = rowsOf(source, columns);
  const names = namesIn(header?.cells ?? []);
  const twice = columns.find((column) => names.indexOf(column) !== names.lastIndexOf(column));
  if (twice) throw new InputError(`${source.name}:${header?.line}: two columns are named "${twice}"`);

  const rows = below
    .filter(({ cells }) => !isHeader(cells, columns))
    .map(({ cells: all, line }) => {
      const error = (problem: string) => new InputError(`${source.name}:${line}: ${problem}`);
      if (all.slice(names.length).some(Boolean))
        throw error('it has more cells than the header; put quotes around a cell that holds the delimiter');
      const cells = Object.fromEntries(columns.map((column) => [column, all[names.indexOf(column)] ?? '']));
      const empty = columns.find((column) => !optional.includes(column) && !cells[column]);
      if (empty) throw error(`"${empty}" is empty`);
      return { cells: cells as Record<Column, string>, error };
    });
  const [order] = rows.flatMap(({ cells }) => times.flatMap((column) => dayOrderOf(cells[column]) ?? []));

  return rows.map(({ cells, error }) => {
    const reading = (parse: (text: string) => number | string) => (column: Column) => {
      const value = parse(cells[column]);
      if (typeof value === 'string') throw error(`${column}: ${value}`);
      return value;
    };
    return { cells, error, time: reading((text) => parseSheetTime(text, order)), number: reading(parseSheetNumber) };
  });
}
