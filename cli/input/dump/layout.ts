import type { Path } from '../locate.ts';
import type { Piece, Span } from '../piece.ts';

/** Where a document and the items of its list are, and how to parse them. */
export interface Layout extends Span {
  /** The document is the list itself, and has no `items` key. */
  bare: boolean;
  items: Span[];
  /** The way from the text of an item to its value: a YAML item keeps its dash, and so reads as a list of one. */
  withinItem: Path;
  parse(piece: Piece): unknown[];
}
