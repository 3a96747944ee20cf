// A fleet's faults, as a CSV file with one row for each.

import { readSheet } from './sheet.ts';

export type LoggedFault = Awaited<ReturnType<typeof readFaultLog>>[number];

/** In the order of their starts. A fault that still stands has no `end`. */
export async function readFaultLog(file: string) {
  const rows = await readSheet(file, ['node', 'start', 'end', 'code'], { times: ['start', 'end'], optional: ['end'] });
  const faults = rows.map(({ cells, time, error }) => {
    const start = time('start');
    const end = cells.end ? time('end') : undefined;
    if (end !== undefined && end < start) throw error(`it ends at ${cells.end}, before it starts`);
    return { node: cells.node, code: cells.code.replace(/^(\d+)[.,]0+$/, '$1'), start, end, error };
  });
  return faults.sort((a, b) => a.start - b.start);
}
