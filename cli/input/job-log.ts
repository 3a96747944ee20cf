// A fleet's jobs, as a CSV file with one row for each.

import { days, type Instant, seconds } from '../../shared/model/time.ts';
import { readSheet } from './sheet.ts';

export interface LoggedJob {
  /** Valid as a Job's name, and unique in its file. */
  name: string;
  start: Instant;
  /** How long it must run, in milliseconds. */
  takes: number;
  gpus: number;
}

/** Other schedulers allow any name, and one name for many jobs. */
function namer(): (given: string) => string {
  const uses = new Map<string, number>();
  return function nameFor(given): string {
    const words = given.toLowerCase().match(/[a-z0-9]+/g);
    const name = words?.join('-') ?? 'job';
    const count = (uses.get(name) ?? 0) + 1;
    uses.set(name, count);
    return count === 1 ? name : nameFor(`${name}-${count}`);
  };
}

/** Those that use a GPU, in the order of their starts. */
export async function readJobLog(file: string): Promise<LoggedJob[]> {
  const rows = await readSheet(file, ['name', 'start', 'seconds', 'gpus'], { times: ['start'] });
  const nameFor = namer();
  const jobs = rows.map(({ cells, time, number, error }) => {
    const start = time('start');
    const takes = seconds(Math.round(number('seconds')));
    const gpus = number('gpus');
    if (takes > days(1000)) throw error(`seconds: a simulation covers at most 1000 days, found "${cells.seconds}"`);
    if (!Number.isInteger(gpus)) throw error(`gpus: expected a whole number, found "${cells.gpus}"`);
    return { name: nameFor(cells.name.normalize('NFKD').replace(/\p{M}/gu, '').slice(0, 50)), start, takes, gpus };
  });
  return jobs.filter(({ gpus }) => gpus > 0).sort((a, b) => a.start - b.start);
}
