// Follows docs/guide as a newcomer would. Every command and file comes from the pages, and the test plays the machines.
import { appendFileSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, inject, it, onTestFinished } from 'vitest';
import { folderWith, ROOT } from '../support/cli.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import { execute, laptop, runChartPod } from '../support/helm.ts';
import { NEW_KERNEL } from '../support/kernel-fleet.ts';
import { runKubelets } from '../support/kubelet.ts';
import { eventually } from '../support/live.ts';
import { runMachines } from '../support/machines.ts';
import { eksHealthy, eksXid, pluginNode } from '../support/repair-builders.ts';
import { driver, workload } from '../support/rollout-builders.ts';

const GUIDE = join(ROOT, 'docs/guide');
const PAGES = ['install.md', 'on-call.md', 'rollouts.md', 'review.md'];
const NODES = ['gpu-1', 'gpu-2', 'gpu-3', 'gpu-4'];
const NEEDS_A_REGISTRY = [
  'npm install && npm link',
  'docker build -f examples/service/Dockerfile -t "$IMAGE:0.2.0" --push .',
];

/** A page's commands, and its files. A block of YAML is added to the file that its first line names. */
const stepsOf = (path) =>
  [...readFileSync(path, 'utf8').matchAll(/^```(\w*)\n(.*?)\n```/gms)].flatMap(([, language, text]) =>
    language === 'sh' ? text.split('\n').map((command) => ({ command })) : { file: /^# (\S+)/.exec(text)[1], text },
  );

/** The one liberty that is taken with the guide: no fault waits to be confirmed, and no node soaks. */
function withoutWaits(text) {
  const policy = load(text);
  const soaking = (policy.rollouts ?? []).flatMap(({ nodes, canary }) => [nodes ?? {}, canary ?? {}]);
  for (const block of [policy.repair, ...soaking]) block.soakSeconds = 0;
  policy.repair.afterSeconds = 0;
  return JSON.stringify(policy);
}

const operand = (name, version) =>
  driver({ name, version, metadata: { namespace: 'gpu-operator' }, spec: { nodeSelector: { driver: 'operator' } } });

describe('the guide', () => {
  const commands = stepsOf(join(GUIDE, 'install.md')).map(({ command }) => command);

  it('has no page but those that are followed here', () => {
    expect(readdirSync(GUIDE).sort()).toEqual(PAGES.toSorted());
  });

  it("enforces within five commands, which begin with the README's", () => {
    expect(commands.slice(0, 5).join('\n')).toContain('policy.mode=enforce');
    expect(stepsOf(join(ROOT, 'README.md')).slice(0, 4)).toEqual(commands.slice(0, 4).map((command) => ({ command })));
  });
});

describeWithControlPlane('the guide, with real Helm on the real API server', () => {
  it.skipIf(!inject('helm'))('leads through repairs and two rollouts, and out', { timeout: 300_000 }, async () => {
    const plane = await startControlPlane({ controllers: ['daemonset-controller'] });
    onTestFinished(() => plane.stop());
    const { cluster } = plane;
    for (const name of NODES) await plane.apply(pluginNode(name, { conditions: [eksHealthy] }));
    for (const name of ['nvidia-driver-daemonset', 'nvidia-operator-validator']) await plane.apply(operand(name, '1'));
    await runKubelets(plane);
    const machines = await runMachines(plane, { labels: (name) => ({ driver: name < 'gpu-3' ? 'operator' : 'host' }) });
    const bootsOf = (name) => machines.seen.reboots.filter((each) => each === name).length;

    const volume = folderWith();
    const { cwd, env, drover } = laptop(plane.kubeconfig, volume);
    for (const name of ['chart', 'examples']) symlinkSync(join(ROOT, name), join(cwd, name));
    const steps = PAGES.flatMap((page) => stepsOf(join(GUIDE, page)));
    let pod;

    /** Goes on to the next command that has these words, and gives what that one prints. */
    async function followUntil(words) {
      for (;;) {
        const { command, file, text } = steps.shift();
        if (file) appendFileSync(join(cwd, file), `${text}\n`);
        if (file || NEEDS_A_REGISTRY.includes(command)) continue;
        const { code, stdout, stderr } = await execute('sh', ['-c', command], {
          cwd,
          env: { ...env, IMAGE: 'drover' },
        });
        expect(code, `${command}\n${stdout}${stderr}`).toBe(0);
        if (command.startsWith('helm upgrade')) await pod.mountPolicy();
        if (command.includes(words)) return stdout;
      }
    }
    const soon = (read) => expect.poll(read, { timeout: 60_000, interval: 1000 });
    const logged = (pattern) => soon(() => pod.running.output.stdout).toMatch(pattern);
    const read = async (command) => JSON.parse((await drover(command, '-o', 'json')).stdout);
    const phases = async () => (await read('status')).rollouts.map(({ name, phase }) => `${name} ${phase}`);
    const nodes = async () => (await cluster.list('Node')).items;
    const setStatus = (kind, key, status) =>
      cluster.patch(kind, key, { status }, { type: 'merge', subresource: 'status' });

    // Install, and a repair that a person finishes.
    await followUntil('helm install');
    pod = await runChartPod(plane, { namespace: 'drover-system', volume, edit: withoutWaits });
    expect(await followUntil('status')).toContain('observe');
    await followUntil('mode=enforce');
    await followUntil('repair gpu-1');
    await logged(/gpu-1.*it is drained/);
    expect(await followUntil('why')).toContain('it is drained');
    await setStatus('Node', { name: 'gpu-1' }, { nodeInfo: { bootID: 'boot-1' } });
    await eventually(machines.cordoned).toEqual([]);
    await followUntil('policy.repair.provider');
    await soon(async () => (await read('policy')).repair.provider).toEqual({ podTemplate: 'drover/reboot' });

    // The night on call.
    await machines.raise('gpu-2', eksXid(48));
    await eventually(() => [bootsOf('gpu-2'), machines.cordoned()], 60_000).toEqual([1, []]);
    expect(await followUntil('history')).toContain('XID 48');
    await followUntil('--remedy hold');
    await logged(/gpu-3.*on hold/);
    await followUntil('release gpu-3');
    await eventually(machines.cordoned).toEqual([]);
    await followUntil('pause');
    for (const name of NODES) await machines.raise(name, eksXid(48));
    await soon(async () => (await read('status')).faults.filter(({ confirmed }) => confirmed)).toHaveLength(4);
    expect(await followUntil('breaker')).toMatch(/tripped/i);
    await followUntil('resume');
    for (const name of NODES) await machines.raise(name, eksHealthy);

    // The kernel, with a job that must be left to finish.
    const job = await plane.apply(workload('train', 'gpu-4'));
    await followUntil('autoUpgrade=false');
    await soon(phases).toEqual(['kernel off']);
    expect(await followUntil('forecast')).toContain('job/ml/train');
    await followUntil('resume kernel');
    await eventually(() => [machines.outOfDate(), machines.cordoned()], 60_000).toEqual([['gpu-4'], []]);
    expect((await cluster.get('Pod', job.metadata)).metadata).not.toHaveProperty('deletionTimestamp');
    await setStatus('Pod', job.metadata, { phase: 'Succeeded' });
    await soon(phases).toEqual(['kernel up-to-date']);
    expect((await nodes()).map(({ status }) => status.nodeInfo.kernelVersion)).toEqual(Array(4).fill(NEW_KERNEL));

    // The driver.
    await followUntil('helm upgrade');
    const { metadata, spec } = operand('nvidia-driver-daemonset', '2');
    await cluster.patch('DaemonSet', metadata, { spec }, { type: 'merge' });
    const upgraded = async () =>
      (await cluster.list('Pod', { namespace: 'gpu-operator' })).items.filter(({ spec }) =>
        spec.containers[0].image.endsWith(':2'),
      );
    await eventually(upgraded, 60_000).toHaveLength(2);
    await soon(phases).toEqual(['gpu-driver up-to-date', 'kernel up-to-date']);

    // The review, and the way out.
    await followUntil('mode=observe');
    for (const name of ['send-back.csv', 'fleet.html'])
      expect(readFileSync(join(cwd, name), 'utf8')).toContain('XID 48');
    await soon(async () => (await read('policy')).mode).toBe('observe');
    await followUntil('helm uninstall');
    expect(steps).toEqual([]);
    const marks = (await nodes()).flatMap(({ metadata }) =>
      Object.keys({ ...metadata.labels, ...metadata.annotations }),
    );
    expect([marks.filter((key) => key.includes('drover')), machines.cordoned()]).toEqual([[], []]);
    expect(machines.seen).toMatchObject({ rebootsUnderPods: [], errors: [] });
    expect(NODES.map(bootsOf)).toEqual([1, 1, 1, 1]);
  });
});
