import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { inspect } from 'node:util';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { credentialSource } from '../../../shared/cluster/credentials.ts';
import { loadKubeconfig } from '../../../shared/cluster/kubeconfig.ts';
import { InputError } from '../../../shared/model/errors.ts';
import { kubeconfigText, TOKEN } from '../../support/loopback-api.ts';

let home;
beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), 'drover-kubeconfig-'));
  vi.stubEnv('HOME', home).stubEnv('KUBECONFIG', '').stubEnv('KUBERNETES_SERVICE_HOST', '');
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
  rmSync(home, { recursive: true });
});

function write(name, text) {
  const path = join(home, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

it('takes the flag, else KUBECONFIG, else the home folder, and never a default server', () => {
  expect(() => loadKubeconfig()).toThrow(`no kubeconfig at ${home}/.kube/config`);
  write('.kube/config', kubeconfigText({ name: 'home' }));
  expect(loadKubeconfig().currentContext).toBe('home');
  vi.stubEnv('KUBECONFIG', join(home, 'listed'));
  expect(() => loadKubeconfig()).toThrow('listed (from KUBECONFIG)');
  write('listed', kubeconfigText({ name: 'listed' }));
  expect(loadKubeconfig().currentContext).toBe('listed');
  expect(loadKubeconfig({ file: write('flag', kubeconfigText({ name: 'flag' })) }).currentContext).toBe('flag');
});

it('merges several files, of which the first wins, and skips missing and empty ones', () => {
  const files = [
    join(home, 'missing'),
    write('empty', ''),
    write('1', kubeconfigText({ name: 'a', cluster: { server: '127.0.0.1:1' } })),
    write('2', kubeconfigText({ name: 'a' })),
    write('3', kubeconfigText({ name: 'b' })),
  ];
  vi.stubEnv('KUBECONFIG', files.join(delimiter));
  expect(loadKubeconfig().getCurrentCluster().server).toBe('https://127.0.0.1:1');
  expect(loadKubeconfig({ context: 'b' }).getCurrentCluster().name).toBe('b');
  expect(() => loadKubeconfig({ context: 'c' })).toThrow('no context "c"; choose one with --context: a, b');
});

it('reads a token file beside the kubeconfig, and again once it may have been rotated', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  write('sub/token', 'first\n');
  const file = write('sub/config', kubeconfigText({ user: { tokenFile: 'token' } }));
  const credentials = credentialSource(loadKubeconfig({ file }));
  expect((await credentials()).headers.Authorization).toBe('Bearer first');
  write('sub/token', 'second\n');
  vi.advanceTimersByTime(61_000);
  expect((await credentials()).headers.Authorization).toBe('Bearer second');
});

it("trusts the cluster's authority even without a user", async () => {
  const text = kubeconfigText({ cluster: { 'certificate-authority-data': btoa('authority') } });
  const config = loadKubeconfig({ file: write('config', text.replace(',"user":"test"', '')) });
  expect(String((await credentialSource(config)()).ca)).toBe('authority');
});

it.each([
  [undefined, 'cannot read the kubeconfig: no such file'],
  ['', 'has no contexts'],
  [TOKEN, 'not a kubeconfig: expected object'],
  [`users:\n- user:\n    token: ${TOKEN}: x\n`, ':3: not valid YAML'],
  [`users: *${TOKEN}`, 'not valid YAML'],
  [kubeconfigText({ user: { token: [TOKEN] } }), 'users[0].user.token: expected a string'],
  [kubeconfigText({ user: { 'client-key': TOKEN } }), 'the file that "client-key" names: no such file'],
  [kubeconfigText({ user: { 'as-groups': ['ops'] } }), 'user "test": as-groups, as-uid and as-user-extra need a user'],
  [kubeconfigText({ cluster: { server: '' } }), 'cluster "test": expected a server such as'],
  [kubeconfigText({ cluster: { 'proxy-url': `me:${TOKEN}@` } }), 'expected a proxy-url'],
  [kubeconfigText().replace('"current-context":"test",', ''), 'no current-context; choose one with --context: test'],
  [kubeconfigText().replace('"cluster":"test"', '"cluster":"x"'), 'names the cluster "x", which is not defined'],
  [kubeconfigText().replace('"user":"test"', '"user":"x"'), 'names the user "x", which is not defined'],
])('names the file and the cause, and no secret: case %#', async (text, cause) => {
  const file = text === undefined ? join(home, 'config') : write('config', text);
  const error = await (async () => loadKubeconfig({ file }))().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(file);
  expect(error.message).toContain(cause);
  expect(inspect(error)).not.toContain(TOKEN);
});

const doubling = Array.from({ length: 40 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`).join('\n');

it.each([
  ['is too large', () => '#'.repeat(33 * 2 ** 20), 'larger than the limit of 32 MiB'],
  ['is nested brackets', () => '['.repeat(2_000_000), 'nested more than 100 levels deep'],
  ['contains itself', () => 'users: &all [*all]', 'nested more than 100 levels deep'],
  ['is one long list', () => `users: [${'1,'.repeat(5_000_000)}]`, 'holds more than 200,000 values'],
  ['grows by its aliases', () => `a0: &a0 []\n${doubling}`, 'holds more than 200,000 values'],
])('refuses in one line a kubeconfig that %s', (_, text, problem) => {
  const file = write('config', text());
  expect(() => loadKubeconfig({ file })).toThrow(new InputError(`${file}: ${problem}`));
});

it('reads a kubeconfig as PowerShell saves it, and names the line of one that is not text', () => {
  const text = `current-context: é
clusters: [{ name: a, cluster: { server: 'https://127.0.0.1:1' } }]
contexts: [{ name: é, context: { cluster: a } }]`.replaceAll('\n', '\r\n');
  const file = write('config', '');
  writeFileSync(file, `\ufeff${text}`, 'utf16le');
  expect(loadKubeconfig({ file }).getCurrentContext()).toBe('é');
  writeFileSync(file, text, 'latin1');
  expect(() => loadKubeconfig({ file })).toThrow(`${file}:1: is compressed, binary or in another encoding`);
});

it.each([
  ['```yaml\nkind: Config\n```', '1: not valid YAML (remove the Markdown fence (```) around the content)'],
  [
    'kind:\u00a0Config\nusers: []',
    '2: not valid YAML (replace the no-break space (U+00A0) near here with a plain one)',
  ],
])('names what a copy from a web page left in %j', (text, problem) => {
  const file = write('config', text);
  expect(() => loadKubeconfig({ file })).toThrow(new InputError(`${file}:${problem}`));
});

it('reads a kubeconfig of 5,000 clusters', () => {
  const all = (entry) => Array.from({ length: 5000 }, (_, i) => ({ name: `c${i}`, ...entry(`c${i}`) }));
  const config = {
    clusters: all((name) => ({
      cluster: { server: `https://${name}`, 'certificate-authority-data': 'A'.repeat(1500) },
    })),
    users: all((name) => ({ user: { exec: { command: 'aws', args: ['eks', 'get-token', '--cluster-name', name] } } })),
    contexts: all((name) => ({ context: { cluster: name, user: name } })),
  };
  const file = write('config', JSON.stringify(config));
  expect(loadKubeconfig({ file, context: 'c4999' }).getCurrentCluster().server).toBe('https://c4999');
});
