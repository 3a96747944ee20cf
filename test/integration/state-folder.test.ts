// `drover run` on a disk that fills up, and on a policy file that goes bad.
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { LEASE } from '../../shared/model/leadership.ts';
import { serve } from '../support/aws/loopback.ts';
import { slice, xid } from '../support/builders.ts';
import { drover, spawnDrover } from '../support/cli.ts';
import { describeWithControlPlane, useControlPlane } from '../support/control-plane.ts';
import { applyJob, ENFORCE, eventually, isRunning, workplace } from '../support/live.ts';

const taint = (node) => slice({ node, taints: [xid({ added: null })] });
const inState = (place, ...args) => drover([...args, '--state', 'state'], place);
const statusOf = async (place) => JSON.parse((await inState(place, 'status', '-o', 'json')).stdout);
const get = (running, path) => fetch(/http:\/\/127.0.0.1:\d+/.exec(running.output.stdout)[0] + path);

async function stop(running, signal = 'SIGTERM') {
  running.child.kill(signal);
  return running.exited;
}

const canLimit = spawnSync('prlimit', ['--version']).status === 0;
const limitFiles = ({ child }, bytes) => execFileSync('prlimit', [`--pid=${child.pid}`, `--fsize=${bytes}:`]);

/** Lets the log take a few more bytes, so that its next record is torn as on a full disk. */
function fillDisk(running, { cwd }) {
  const table = join(cwd, 'state', 'table');
  const log = readdirSync(table).find((name) => name.endsWith('.log'));
  limitFiles(running, statSync(join(table, log)).size + 20);
}

describeWithControlPlane('a run whose disk is full', () => {
  const plane = useControlPlane();
  const holder = async () => (await plane.cluster.get('Lease', LEASE)).spec.holderIdentity;

  it.runIf(canLimit)('is not ready, gives the Lease up, recovers, and keeps the pause that follows', async () => {
    const place = workplace(plane.droverKubeconfig);
    const running = await place.start('--metrics-port', '0');
    const probe = async (path) => (await get(running, path)).status;
    await eventually(() => probe('/readyz')).toBe(200);
    fillDisk(running, place);
    expect(await inState(place, 'pause')).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot write') });
    await eventually(holder).toBeUndefined();
    expect([await probe('/readyz'), await probe('/healthz')]).toEqual([503, 200]);
    expect((await inState(place, 'status')).stderr).toContain('does nothing until it can write again');
    const first = await applyJob(plane, { name: 'first', node: 'node-a' });
    await plane.apply(taint('node-a'));

    limitFiles(running, 'unlimited');
    await eventually(() => isRunning(plane, first)).toBe(false);
    expect([await probe('/readyz'), await holder()]).toEqual([200, expect.stringContaining(place.cwd)]);
    expect(await inState(place, 'pause', '--by', 'ann')).toMatchObject({ code: 0, stderr: '' });
    await stop(running, 'SIGKILL');

    const second = await applyJob(plane, { name: 'second', node: 'node-b' });
    await plane.apply(taint('node-b'));
    const again = await place.start();
    await again.waitFor('pod/ml/second eviction held');
    expect([await isRunning(plane, second), (await statusOf(place)).paused.by]).toEqual([true, 'ann']);
    expect((await stop(again)).stderr).toBe('');
  });

  it.runIf(canLimit)('stands by once it has recovered, if another has taken over', async () => {
    const [a, b] = [workplace(plane.droverKubeconfig), workplace(plane.droverKubeconfig)];
    const first = await a.start();
    const second = await b.start();
    await second.waitFor('standing by');
    fillDisk(first, a);
    await inState(a, 'breaker', 'reset');
    await second.waitFor('took over from');
    limitFiles(first, 'unlimited');
    await first.waitFor(`standing by, and writing nothing to the cluster: the state folder ${b.cwd}`);
    await Promise.all([stop(first), stop(second)]);
  });
});

describeWithControlPlane('a run that follows a policy file', () => {
  const plane = useControlPlane();

  async function chatting(policy) {
    const place = workplace(plane.droverKubeconfig, policy);
    const texts = [];
    const chat = await serve((_, body) => ({ status: texts.push(JSON.parse(body).text) && 200 }));
    onTestFinished(chat.close);
    async function start(args = place.args) {
      const env = { DROVER_WEBHOOK_URL: chat.url };
      const running = spawnDrover([...args, '--metrics-port', '0'], { cwd: place.cwd, env });
      await running.waitFor('following https://');
      return running;
    }
    return { ...place, start, said: () => texts.join('\n'), file: join(realpathSync(place.cwd), 'policy.yaml') };
  }

  it('refuses apply, and no change of mode between two runs is silent', async () => {
    const place = await chatting({ version: 1 });
    const apply = () => inState({ ...place, input: JSON.stringify(ENFORCE) }, 'apply', '-f', '-');
    const running = await place.start();
    expect(await apply()).toMatchObject({ code: 2, stderr: expect.stringContaining(`follows ${place.file}`) });
    expect(await statusOf(place)).toMatchObject({ mode: 'observe', policyFile: { path: place.file } });
    await stop(running);

    expect(await apply()).toMatchObject({ code: 0, stderr: expect.stringContaining(place.file) });
    await inState(place, 'pause', '--by', 'ann');
    const again = await place.start();
    await eventually(place.said).toContain('applied in observe mode, in place of enforce');
    expect([again.output.stdout, place.said()]).toEqual([
      expect.stringContaining('in place of enforce'),
      expect.stringContaining('paused by ann'),
    ]);
    await stop(again);

    const withoutFile = await place.start(place.args.slice(0, -2));
    expect(await apply()).toMatchObject({ code: 0, stderr: '' });
    await stop(withoutFile);
  });

  it('shows a refused file everywhere, and restarts under the stored policy', async () => {
    const place = await chatting(ENFORCE);
    const gauge = async (running) =>
      /^drover_policy_refused (\d)/m.exec(await (await get(running, '/metrics')).text())?.[1];
    const running = await place.start();
    expect(await gauge(running)).toBe('0');
    writeFileSync(place.file, 'version: 1\nmod: observe\n');
    await eventually(place.said).toMatch(/the old policy stays: policy.yaml:2: unknown key "mod"/);
    await stop(running);

    const again = await place.start();
    expect([await gauge(again), again.output.stdout]).toEqual(['1', expect.stringContaining('in enforce mode')]);
    expect((await inState(place, 'status')).stdout).toMatch(/^Refused +since .*policy.yaml:2: unknown key "mod"/m);
    await stop(again);

    rmSync(place.file);
    const third = await place.start();
    expect((await statusOf(place)).policyFile.refused.error).toContain('no such file');
    writeFileSync(place.file, JSON.stringify(ENFORCE));
    await eventually(() => gauge(third)).toBe('0');
    await stop(third);
    expect(await drover([...place.args, '--policy', 'polcy.yaml'], place)).toMatchObject({ code: 2 });
  });

  it('does not start on a bad file with no stored policy', async () => {
    const place = workplace(plane.droverKubeconfig, { version: 1, mod: 'enforce' });
    expect(await drover(place.args, place)).toMatchObject({ code: 2, stderr: expect.stringContaining('"mod"') });
  });
});
