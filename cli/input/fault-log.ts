// A fleet's faults, as a CSV file with one row for each.

import { CsvError, type Info } from 'csv-parse';
import { parse } from 'csv-parse/sync';
import { InputError } from '../../shared/model/errors.ts';
import type { Instant } from '../../shared/model/time.ts';
import { LIMITS } from './limits.ts';
import { dayOrderOf, parseSheetTime } from './sheet-time.ts';
import { readSource, type Source } from './source.ts';

export interface LoggedFault {
  node: string;
  code: string;
  start: Instant;
  /** Absent if it has not ended. */
  end?: Instant;
  error(problem: string): InputError;
}

const COLUMNS = ['node', 'start', 'end', 'code'] as const;
const DELIMITERS = [',', ';', '\t', '|'];

const namesIn = (cells: string[]) => cells.map((cell) => cell.replaceAll('"', '').trim().toLowerCase());
const isHeader = (cells: string[]) => COLUMNS.every((column) => namesIn(cells).includes(column));

/** The header tells the delimiter, and may stand below a title. A Markdown fence counts as an empty line. */
function rowsOf({ name, bytes }: Source) {
  const lines = bytes
    .toString()
    .replace(/^```\w*$/gm, '')
    .split(/\r?\n/);
  const delimiterOf = (line = '') => DELIMITERS.find((each) => isHeader(line.split(each)));
  const above = lines.findIndex((line) => delimiterOf(line));
  if (above < 0) throw new InputError(`${name}: expected a row that names the columns node, start, end and code`);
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

/**
 * In the order of their starts.
 * @throws InputError that names the file, the line and the cause
 */
export async function readFaultLog(file: string): Promise<LoggedFault[]> {
  const source = await readSource(file, LIMITS.documentBytes);
  const [header, ...below] = rowsOf(source);
  const names = namesIn(header?.cells ?? []);
  const twice = COLUMNS.find((column) => names.indexOf(column) !== names.lastIndexOf(column));
  if (twice) throw new InputError(`${source.name}:${header?.line}: two columns are named "${twice}"`);

  const rows = below
    .filter(({ cells }) => !isHeader(cells))
    .map(({ cells, line }) => {
      const error = (problem: string) => new InputError(`${source.name}:${line}: ${problem}`);
      if (cells.slice(names.length).some(Boolean))
        throw error('it has more cells than the header; put quotes around a cell that holds the delimiter');
      const [node = '', start = '', end = '', code = ''] = COLUMNS.map((column) => cells[names.indexOf(column)]);
      return { node, start, end, code, error };
    });
  const order = rows.flatMap(({ start, end }) => dayOrderOf(start) ?? dayOrderOf(end) ?? [])[0];

  const faults = rows.map((row) => {
    const { node, code, error } = row;
    const empty = COLUMNS.find((column) => column !== 'end' && !row[column]);
    if (empty) throw error(`"${empty}" is empty`);
    const timeIn = (column: 'start' | 'end') => {
      const time = parseSheetTime(row[column], order);
      if (typeof time === 'string') throw error(`${column}: ${time}`);
      return time;
    };
    const [start, end] = [timeIn('start'), row.end ? timeIn('end') : undefined];
    if (end !== undefined && end < start) throw error(`it ends at ${row.end}, before it starts`);
    return { node, code: code.replace(/^(\d+)[.,]0+$/, '$1'), start, end, error };
  });
  return faults.sort((a, b) => a.start - b.start);
}
