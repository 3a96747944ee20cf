// Times as spreadsheets and exports spell them. One without a zone is UTC.

import { days, type Instant, parseTime, seconds } from '../../shared/model/time.ts';

const DATE = /^(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?!\d)/;
const CLOCK =
  /^(?:(?:T|,? +)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([ap]m)?\s*(?:Z|UTC|GMT|([+-]\d\d):?(\d\d)?)?)?$/i;

/** A spreadsheet's own number for 1 January 1970. */
const SERIAL_OF_EPOCH = 25_569;

type DayOrder = 'day-first' | 'month-first';

/** What a date such as 13/02/2026 gives away about the others in its file. */
export function dayOrderOf(text: string): DayOrder | undefined {
  const [, first = '', mark, second] = DATE.exec(text) ?? [];
  if (!mark || first.length > 2) return undefined;
  if (mark === '.' || Number(first) > 12) return 'day-first';
  return Number(second) > 12 ? 'month-first' : undefined;
}

function fromNumber(value: number): Instant | undefined {
  if (value > SERIAL_OF_EPOCH && value < 80_000) return seconds(Math.round(days(value - SERIAL_OF_EPOCH) / 1000));
  if (value > 1e9 && value < 4e9) return seconds(Math.floor(value));
  return value > 1e12 && value < 4e12 ? seconds(Math.floor(value / 1000)) : undefined;
}

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];

/** `2 Mar 2026`, `02-Mar-26` and `March 2, 2026` become `2026-3-2`. */
function withoutMonthName(text: string): string {
  const [date, before, name = '', after, year = ''] =
    /^(?:(\d{1,2})[- ])?([a-z]{3})[a-z]*\.?[- ](?:(\d{1,2}),? )?(\d{4}|\d\d)\b(?!:)/i.exec(text) ?? [];
  const month = MONTHS.indexOf(name.toLowerCase()) + 1;
  return date && month ? text.replace(date, `${year.padStart(4, '20')}-${month}-${before ?? after}`) : text;
}

/** The time, or what is wrong with the text. */
export function parseSheetTime(given: string, order: DayOrder | undefined): Instant | string {
  const text = withoutMonthName(given);
  const unknown = `expected a time such as 2026-01-01 03:05:00, found "${given}"`;
  if (/^\d+([.,]\d+)?$/.test(text)) return fromNumber(Number(text.replace(',', '.'))) ?? unknown;
  const [date, first = '', , second = '', third = ''] = DATE.exec(text) ?? [];
  const clock = date && CLOCK.exec(text.slice(date.length));
  if (!clock) return unknown;
  const yearFirst = first.length > 2;
  if (!yearFirst && !order && Number(first) !== Number(second))
    return `"${text}" may have the day or the month first; write the dates as 2026-01-31`;
  const beforeYear = order === 'day-first' ? [first, second] : [second, first];
  const [day = '', month = ''] = yearFirst ? [third, second] : beforeYear;
  const [, hour = '0', minute = '00', secs = '00', half, zone, zoneMinutes = '00'] = clock;
  const hours = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : hour;
  const pad = (part: string | number) => String(part).padStart(2, '0');
  const year = yearFirst ? first : third.padStart(4, '20');
  const offset = zone ? `${zone}:${zoneMinutes}` : 'Z';
  return parseTime(`${year}-${pad(month)}-${pad(day)}T${pad(hours)}:${minute}:${secs}${offset}`) ?? unknown;
}
