import { styleText } from 'node:util';

export type Style = 'bold' | 'dim' | 'red' | 'yellow' | 'green' | 'cyan';

/** Control characters, line separators, and the marks that hide or reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Spells out whatever a terminal would obey, so that text from a cluster cannot move the cursor or forge a line. */
export function plain(text: string): string {
  return text.replace(UNPRINTABLE, (character) =>
    character
      .split('')
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
      .join(''),
  );
}

function takesColour(stream: NodeJS.WriteStream): boolean {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  if (NO_COLOR) return false;
  if (FORCE_COLOR) return FORCE_COLOR !== '0' && FORCE_COLOR !== 'false';
  return stream.isTTY === true && TERM !== 'dumb';
}

/** Makes text harmless, and styles it unless `stream` is no terminal or NO_COLOR is set. */
export function paint(style: Style | undefined, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  if (!style || !takesColour(stream)) return plain(text);
  return styleText(style, plain(text), { validateStream: false });
}

export function printWarning(message: string): void {
  process.stderr.write(`${paint('yellow', 'warning:', process.stderr)} ${plain(message)}\n`);
}

export function printError(message: string): void {
  process.stderr.write(`${paint('red', 'error:', process.stderr)} ${plain(message)}\n`);
}

/** A count, or hours to a tenth while that matters: `0.5`, `1,200`. */
export const figure = (amount: number): string =>
  amount.toLocaleString('en-US', { maximumFractionDigits: amount < 100 ? 1 : 0 });

/** `1 pod`, `1,200 pods` */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

type Part = string | false | undefined;

/** The parts that are present, one to a line. */
export const lines = (parts: Part[]): string => parts.filter(Boolean).join('\n');

/** The same, with an empty line between them. */
export const paragraphs = (parts: Part[]): string => parts.filter(Boolean).join('\n\n');

/** The parts that are present, made harmless, one to a line. */
export const plainLines = (parts: Part[]): string => lines(parts.map((part) => part && plain(part)));
