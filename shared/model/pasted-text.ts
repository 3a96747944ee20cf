/** Advice on what a copy from a web page has left in a text, whose parser stopped at `line` (counted from 0). */
export function pasteProblem(text: string, line = 0): string | undefined {
  // The parser often notices only at the next line with content.
  const near = text
    .split('\n', line + 1)
    .filter((each) => !/^[ \t\r]*(#|$)/.test(each))
    .slice(-2);
  if (near.some((each) => each.startsWith('```'))) return 'remove the Markdown fence (```) around the content';
  if (`${near}`.includes('\u00a0')) return 'replace the no-break space (U+00A0) near here with a plain one';
  return /^\s*\/[/*]/.test(text) ? 'remove the comment; only # starts one' : undefined;
}
