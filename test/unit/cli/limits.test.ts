// Files that are over a stated limit, or would outgrow the table, are refused in one line.
import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { pod } from '../../support/builders.ts';
import { drover, folderWith } from '../../support/cli.ts';

const plan = (files, args) => drover(['plan', ...args], { cwd: folderWith(files) });
const refusal = (line) => ({ code: 2, stdout: '', stderr: expect.stringMatching(new RegExp(`^error: ${line}.*\n$`)) });
const OVER = 'more than the limit of';

const many = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const nodes = (count) => JSON.stringify(many(count, (i) => ({ kind: 'Node', metadata: { name: `gpu-${i}` } })));
const podWith = (spec) => JSON.stringify(pod({ name: 'a' })).replace('"spec":{', `"spec":{${spec},`);
const bulky = (count, name = 'a') =>
  podWith(`"unknown":[${'1,'.repeat(count)}1]`).replace('"name":"a"', `"name":"${name}"`);

it.each([
  ['countless YAML items', () => '-\n'.repeat(1_000_001), `: ${OVER} 1,000,000 objects in all dumps`],
  ['countless JSON items', () => `[${'{},'.repeat(1_000_000)}{}]`, `: ${OVER} 1,000,000 objects in all dumps`],
  ['one JSON object', () => bulky(2_000_000), `:1: Pod: ${OVER} 500,000 values in one object`],
  [
    'one YAML object',
    () => `\nkind: Pod\nunknown: [${'1,'.repeat(500_000)}]`,
    `:2: Pod: ${OVER} 500,000 values in one`,
  ],
  [
    'countless faults',
    () => podWith(`"initContainers":[${'1,'.repeat(490_000)}1]`),
    ':1: Pod \\S+: spec.initContainers',
  ],
])('refuses a dump of %s', async (_, dump, line) => {
  expect(await plan({ dump: dump() }, ['-f', 'dump'])).toMatchObject(refusal(`dump${line}`));
});

it.each([
  ['objects', () => `[${many(500_001, () => '{"kind":"Pod"}')}]`, '1,000,000'],
  ['values', () => bulky(20_000_000), '40,000,000'],
])('adds up the %s of several files, and names the file that passes the limit', async (what, half, limit) => {
  const result = await plan({ 'in/a.json': half(), 'in/b.json': half() }, ['-f', 'in']);
  expect(result).toMatchObject(refusal(`in/b.json: ${OVER} ${limit} ${what} in all dumps`));
});

it('names a fault in an object that is too long to find its exact line', async () => {
  const dump = `{"kind":"Node",\n"metadata":{"name":[]},"unknown":"${'x'.repeat(5 * 2 ** 20)}"}`;
  expect(await plan({ dump }, ['-f', 'dump'])).toMatchObject(refusal('dump:1: Node: metadata.name'));
});

it.each([
  ['values', () => many(25, (i) => bulky(400_000, `a${i}`)).join('\n'), '10,000,000'],
  ['objects', () => nodes(200_001), '200,000'],
])('refuses a scenario whose cluster can be read but has too many %s to simulate', async (what, dump, limit) => {
  const cwd = folderWith({ dump: dump(), scenario: 'version: 1\ncluster: dump' });
  const { code, stderr } = await drover(['simulate', 'scenario'], { cwd });
  const line = `error: scenario: ${OVER} ${limit} ${what} in a simulated cluster`;
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(line) });
});

it('still reads a dump that fits', async () => {
  expect(await plan({ dump: nodes(5000) }, ['-f', 'dump'])).toMatchObject({ code: 0 });
});

const rules = (first, other, count) =>
  `version: 1\neviction:\n  escalate:\n${many(count, (i) => `  - { name: r${i}, key: k, values: ${i ? other : first} }`).join('\n')}`;

it.each([
  ['nested brackets', `# é\n${'['.repeat(1_990_000)}${']'.repeat(1_990_000)}`, ':2: nested more than 100 levels deep'],
  ['nested JSON', '{"a":'.repeat(600_000), ':1: nested more than 100 levels deep'],
  ['nested dashes', '- '.repeat(500_000), ':1: nested more than 100 levels deep'],
  ['one long list', `version: 1\nrollouts: [${'1,'.repeat(500_000)}]`, `: ${OVER} 500,000 values`],
  ['a list that aliases repeat', rules(`&v [${'1,'.repeat(4000)}]`, '*v', 400), `: ${OVER} 500,000 values`],
  [
    'more than an item holds',
    rules(`[${many(500, () => `v${randomBytes(600).toString('hex')}`)}]`, '', 1),
    ':1: the policy is too large to store; .* 400 KB',
  ],
])('refuses a policy of %s', async (_, policy, line) => {
  const result = await plan({ policy, dump: '[]' }, ['-f', 'dump', '--policy', 'policy']);
  expect(result).toMatchObject(refusal(`policy${line}`));
});

it("refuses a scenario's own policy of more than an item holds", async () => {
  const values = many(500, () => `v${randomBytes(600).toString('hex')}`);
  const policy = { version: 1, eviction: { escalate: [{ name: 'r', key: 'k', values }] } };
  const cwd = folderWith({ scenario: JSON.stringify({ version: 1, cluster: [], policy }) });
  const result = await drover(['simulate', 'scenario'], { cwd });
  expect(result).toMatchObject(refusal('scenario:1: policy: the policy is too large to store; .* 400 KB'));
});
