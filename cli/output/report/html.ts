import { type Cell, styledText } from '../table.ts';
import { figure, plain } from '../terminal.ts';

/** Markup that is safe as it stands. Only `html` makes it. */
export class Html {
  constructor(readonly markup: string) {}
}

type Content = Html | string | number | false | undefined | readonly Content[];

function render(content: Content): string {
  if (content === undefined || content === false) return '';
  if (content instanceof Html) return content.markup;
  if (typeof content === 'object') return content.map(render).join('');
  return plain(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Whatever is put in stays text, in an element or in a quoted attribute, unless it is `Html` itself. */
export function html(parts: TemplateStringsArray, ...contents: Content[]): Html {
  return new Html(parts.map((part, i) => part + render(contents[i])).join(''));
}

/** Shows the first of a long list, and keeps the rest one click away. */
export function folded<T>(items: T[], show: (some: T[]) => Html, most = 10): Html {
  if (items.length <= most + 2) return show(items);
  const rest = items.slice(most);
  const more = html`<details class="more"><summary>${figure(rest.length)} more</summary>${show(rest)}</details>`;
  return html`${show(items.slice(0, most))}${more}`;
}

type HtmlCell = Cell | Html | Content[];

function cellContent(cell: HtmlCell): Content {
  if (cell instanceof Html || Array.isArray(cell)) return cell;
  const { text, style } = styledText(cell);
  return style === 'red' ? bad(text) : text;
}

/** Takes the rows that the terminal's tables take, and markup too. No items make no table. */
export function table<T>(items: T[], rowOf: (item: T) => Record<string, HtmlCell>): Html | undefined {
  const rows = items.map((item) => rowOf(item));
  if (!rows[0]) return undefined;
  const head = html`<thead><tr>${Object.keys(rows[0]).map((text) => html`<th>${text}</th>`)}</tr></thead>`;
  const body = rows.map(
    (row) => html`<tr>${Object.values(row).map((cell) => html`<td>${cellContent(cell)}</td>`)}</tr>`,
  );
  return folded(body, (some) => html`<div class="scroll"><table>${head}<tbody>${some}</tbody></table></div>`);
}

export const bad = (text: string): Html => html`<span class="overdue">${text}</span>`;

export const soft = (text: string): Html => html`<p class="soft">${text}</p>`;

/** A section with no content is left out. */
export const section = (id: string, title: string, content: Content) =>
  content && html`<section id="${id}"><h2>${title}</h2>${content}</section>\n`;
