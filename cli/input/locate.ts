import { type EventType, loadAll, type State } from 'js-yaml';
import { LIMITS } from './limits.ts';
import type { Piece } from './source.ts';
import { DUMP_YAML } from './yaml.ts';

/** The way from a document's root to one of its values. */
export type Path = readonly PropertyKey[];

/** The children of a mapping are its keys and values by turns. */
interface Node {
  offset: number;
  children: Node[];
  value?: unknown;
}

/** The tree of a text, as far as it can be parsed. A tree takes about 100 bytes a character, so a long text gets none. */
function treeOf(text: string): Node | undefined {
  const open: Node[] = [{ offset: 0, children: [] }];
  const childrenOf = new Map<unknown, Node[]>();
  const listener = (event: EventType, { position, result }: State) => {
    if (event === 'open') return void open.push({ offset: position, children: [] });
    const { offset, children } = open.pop() as Node;
    // An alias, and a node that was first tried as a key, report a value that was seen before.
    if (!childrenOf.has(result)) childrenOf.set(result, children);
    open.at(-1)?.children.push({ offset, value: result, children: childrenOf.get(result) ?? [] });
  };
  try {
    if (text.length <= LIMITS.documentBytes) loadAll(text, null, { ...DUMP_YAML.options, json: true, listener });
  } catch {
    // The line on which the text starts is better than hiding the fault that was to be reported.
  }
  return open[0]?.children.find(({ value }) => value !== null);
}

/** `file:line` of the key or item at `path`, or of its nearest ancestor. It parses the YAML or JSON again. */
export function locate({ text, place }: Piece, path: Path): string {
  let node = treeOf(text);
  let offset = node?.offset ?? text.search(/\S/);
  for (const step of path) {
    const children = node?.children ?? [];
    const isIndex = typeof step === 'number';
    const at = isIndex ? step : children.findLastIndex(({ value }, i) => i % 2 === 0 && `${value}` === step);
    offset = children[at]?.offset ?? offset;
    node = children[at] && children[isIndex ? at : at + 1];
  }
  return place(offset);
}
