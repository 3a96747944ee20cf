import { figure, lines, paint, plain, type Style } from './terminal.ts';

export type Cell = string | number | undefined | { text: string; style?: Style };

/** Cells by their headings. The terminal writes the headings in capitals. */
export type Row = Record<string, Cell>;

const GAP = '  ';

export const redIf = (isBad: boolean, text: string): Cell => ({
  text,
  style: isBad ? 'red' : undefined,
});

/** A number is written as a figure, and an absent cell as a dash. */
export function styledText(cell: Cell = '-'): { text: string; style?: Style } {
  if (typeof cell === 'object') return cell;
  return { text: typeof cell === 'number' ? figure(cell) : cell };
}

/** Aligned columns under a header, with no final newline. Cells are made harmless here, so pass them as they are. */
export function formatTable(header: string[], rows: Cell[][]): string {
  const all = [header.map((text): Cell => ({ text, style: 'bold' })), ...rows].map((row) =>
    row.map(styledText).map(({ text, style }) => ({
      shown: paint(style, text),
      width: plain(text).length,
    })),
  );
  const widths = header.map((_, column) => all.reduce((most, row) => Math.max(most, row[column]?.width ?? 0), 0));
  return all
    .map((row) => row.map(({ shown, width }, i) => shown + ' '.repeat((widths[i] ?? width) - width)))
    .map((row) => row.join(GAP).trimEnd())
    .join('\n');
}

/** Makes tables of at most so many rows. No items make no table. */
export function tableOfAtMost(most: number) {
  return <T>(items: readonly T[], rowOf: (item: T) => Row): string | undefined => {
    const rows = items.slice(0, most).map((item) => rowOf(item));
    if (!rows[0]) return undefined;
    const header = Object.keys(rows[0]).map((heading) => heading.toUpperCase());
    return lines([
      formatTable(header, rows.map(Object.values)),
      items.length > most && paint('dim', `and ${figure(items.length - most)} more; -o json lists them all`),
    ]);
  };
}

export const wholeTable = tableOfAtMost(Infinity);
