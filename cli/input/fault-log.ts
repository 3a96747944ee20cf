// A fleet's faults, as a CSV file with one row for each.

import type { InputError } from '../../shared/model/errors.ts';
import type { Instant } from '../../shared/model/time.ts';
import { readSheet } from './sheet.ts';

export interface LoggedFault {
  node: string;
  code: string;
  start: Instant;
  /** Absent if it has not ended. */
  end?: Instant;
  error(problem: string): InputError;
}

/**
 * In the order of their starts.
 * @throws InputError that names the file, the line and the cause
 */
export async function readFaultLog(file: string): Promise<LoggedFault[]> {
  const rows = await readSheet(file, ['node', 'start', 'end', 'code'], { times: ['start', 'end'], optional: ['end'] });
  const faults = rows.map(({ cells, time, error }) => {
    const [start, end] = [time('start'), cells.end ? time('end') : undefined];
    if (end !== undefined && end < start) throw error(`it ends at ${cells.end}, before it starts`);
    return { node: cells.node, code: cells.code.replace(/^(\d+)[.,]0+$/, '$1'), start, end, error };
  });
  return faults.sort((a, b) => a.start - b.start);
}
