import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Run } from './bundled-run.ts';
import { historiesFor } from './history.ts';

export const historyOf = (seed) => fc.sample(historiesFor(seed), { seed, numRuns: 1, unbiased: true })[0];

function chosenSeeds(text = '1-300') {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? [];
  if (!(Number(first) <= Number(last))) throw new Error(`DROVER_SEEDS is "${text}"; expected 17, or 1-10000`);
  return Array.from({ length: last - first + 1 }, (_, i) => Number(first) + i);
}

/** Has fast-check cut a failing history down, and writes it to a file with every call of its run. */
async function explain(seed, { invariant }, file) {
  const passes = async (history) => (await new Run(history).play()).violation?.invariant !== invariant;
  const options = { seed, numRuns: 1, unbiased: true, interruptAfterTimeLimit: 20_000 };
  const [history] = (await fc.check(fc.asyncProperty(historiesFor(seed), passes), options)).counterexample ?? [
    historyOf(seed),
  ];
  const lines = [JSON.stringify(history)];
  const { violation } = await new Run(history, { print: (line) => lines.push(line) }).play();
  writeFileSync(file, `${lines.join('\n')}\n${violation?.message ?? 'The shorter history did not fail again.'}\n`);
}

/** Declares a test for every other seed. Two files share them, so that two cores can. */
export function testSeeds(parity) {
  const { DROVER_SEEDS, DROVER_TRACE } = process.env;
  const seeds = chosenSeeds(DROVER_SEEDS).filter((seed) => seed % 2 === parity);
  if (seeds.length === 0) it.skip('has none of the chosen seeds');
  it.for(seeds)('keeps every invariant with seed %i', async (seed) => {
    const { violation } = await new Run(historyOf(seed)).play();
    if (violation && DROVER_TRACE) await explain(seed, violation, DROVER_TRACE);
    const replay = `DROVER_SEEDS=${seed} DROVER_TRACE=trace.txt npm test -- test/faults/seeds`;
    expect(violation, `seed ${seed}: ${violation?.message}\nReplay it with: ${replay}\n`).toBeUndefined();
  });
}
