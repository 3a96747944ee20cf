import { expect, it } from 'vitest';
import { Run } from './bundled-run.ts';
import { REMOVALS } from './removals.ts';
import { historyOf } from './seeds.ts';

const SEEDS = 5000;

function* seedsFor({ known, likely }) {
  yield known;
  for (let seed = 1; seed <= SEEDS; seed++) if (likely(historyOf(seed))) yield seed;
}

it.for(REMOVALS)(
  'the simulation notices when $name is taken away',
  { timeout: 300_000 },
  async ({ invariant, make, known, likely }, { annotate }) => {
    for (const seed of seedsFor({ known, likely })) {
      const { violation } = await new Run(historyOf(seed), { tamper: make() }).play();
      if (violation?.invariant !== invariant) continue;
      await annotate(`seed ${seed}: ${violation.message}`);
      if (seed !== known) console.warn(`To save this search, set known: ${seed} in test/faults/removals.ts`);
      expect((await new Run(historyOf(seed)).play()).violation).toBeUndefined();
      return;
    }
    expect.fail(`none of the likely seeds up to ${SEEDS} broke the invariant "${invariant}"`);
  },
);

it.for([1, 3])('seed %i plays the same way each time', async (seed) => {
  const traceOf = async () => {
    const lines = [];
    // The versions of table items are random, and decide nothing.
    await new Run(historyOf(seed), { print: (line) => lines.push(line.replace(/[\da-f-]{36}/g, '')) }).play();
    return lines;
  };
  expect(await traceOf()).toEqual(await traceOf());
});
