import type { Consequence } from '../../shared/engine/preview/policy-consequences.ts';
import { isRecord } from '../../shared/model/json.ts';
import type { PolicyChange } from '../../shared/model/policy-diff.ts';
import { type Instant, relative } from '../../shared/model/time.ts';
import { wholeTable } from './table.ts';
import type { Style } from './terminal.ts';

/** As in a unified diff, with a key's whole path on each line. */
export function diffLines(changes: readonly PolicyChange[]): { text: string; style: Style }[] {
  const line = (sign: string, style: Style, path: string, value: unknown): { text: string; style: Style }[] => {
    if (value === undefined) return [];
    const fields = isRecord(value) ? Object.entries(value) : [];
    if (fields.length > 0) return fields.flatMap(([key, field]) => line(sign, style, `${path}.${key}`, field));
    return [{ text: `${sign} ${path}: ${JSON.stringify(value).replace(/^"([a-z]+)"$/, '$1')}`, style }];
  };
  return changes.flatMap(({ path, from, to }) => [...line('-', 'red', path, from), ...line('+', 'green', path, to)]);
}

const WOULD_BE = { evict: 'evicted', cordon: 'cordoned', repair: 'drained and repaired' };

export function describeEffects(effects: readonly Consequence[], now: Instant): string {
  const table = wholeTable(effects, ({ object, action, at, why }) => ({
    Object: object,
    'Would newly be': WOULD_BE[action],
    When: at === undefined ? 'in its turn' : relative(at, now),
    Why: why,
  }));
  return table ?? 'Nothing would newly be evicted, cordoned or repaired.';
}
