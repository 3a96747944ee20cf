import type { Coverage } from '../../../shared/engine/placement/coverage.ts';
import { keyOf } from '../../../shared/model/kinds.ts';
import { someOf } from '../../../shared/model/text.ts';
import { type Cell, wholeTable } from '../table.ts';
import type { Style } from '../terminal.ts';

const nodes = (names: string[], style: Style): Cell =>
  names.length > 0 ? { text: `${names.length} (${someOf(names, 2)})`, style } : '0';

export function describeCoverage(coverage: Coverage[]): string | undefined {
  return wholeTable(coverage, (each) => ({
    DaemonSet: keyOf(each),
    'Should run': String(each.shouldRun.length),
    Missing: nodes(each.missing, 'red'),
    Waiting: nodes(each.waiting, 'yellow'),
    Misscheduled: nodes(each.misscheduled, 'yellow'),
  }));
}
