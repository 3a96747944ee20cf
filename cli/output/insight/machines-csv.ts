// The machines to send back, for a spreadsheet.
import { stringify } from 'csv-stringify/sync';
import type { Machine } from '../../insight/summary/machines.ts';
import { plain } from '../terminal.ts';

const COLUMNS = ['node', 'providerID', 'instanceType', 'gpuUUIDs', 'codes', 'failures', 'reboots', 'lastFailure'];

/** A spreadsheet makes a number or a date of these, even in quotes. */
const NUMBER_OR_DATE = /^(\d+([.,]\d+)?(e[-+]?\d+)?|\d+([-/]\d+){1,2})$/i;

function asText(value: string): string {
  const text = plain(value).trim();
  return NUMBER_OR_DATE.test(text) ? `'${text}` : text;
}

/** The machines of several Drovers have the column `cluster` too. */
export function machinesCsv(machines: (Machine & { cluster: string })[], isOfSeveral: boolean): string {
  const rows = machines.map((each) => ({ ...each, gpuUUIDs: each.gpuUUIDs.join(' '), codes: each.codes.join(', ') }));
  return stringify(rows, {
    header: true,
    columns: isOfSeveral ? ['cluster', ...COLUMNS] : COLUMNS,
    escape_formulas: true,
    // Some spreadsheets split at a semicolon too.
    quoted_match: /;/,
    cast: { string: asText },
  });
}
