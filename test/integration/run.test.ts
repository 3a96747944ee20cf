import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { anyTaint, rule, slice, xid } from '../support/builders.ts';
import { drover, spawnDrover } from '../support/cli.ts';
import { describeWithControlPlane, useControlPlane } from '../support/control-plane.ts';
import {
  applyJob,
  deletionOf,
  ENFORCE,
  eventsAbout,
  eventually,
  isRunning,
  until,
  workplace,
} from '../support/live.ts';

const taint = (node) => slice({ node, taints: [xid({ added: null })] });

describeWithControlPlane('drover run', () => {
  const plane = useControlPlane();

  it("deletes a tainted device's pod, as Kubernetes would, and stops cleanly on Ctrl-C", async () => {
    const conditions = [{ type: 'Ready', status: 'True' }];
    const victim = await applyJob(plane, { name: 'victim', node: 'node-a', status: { conditions } });
    const neighbour = await applyJob(plane, { name: 'neighbour', node: 'node-a', device: 'gpu-1' });
    const running = await workplace(plane.droverKubeconfig).start();
    await plane.apply(taint('node-a'));
    await running.waitFor('pod/ml/victim deleted from node-a');

    const { metadata, status } = await plane.cluster.get('Pod', victim.metadata);
    expect(metadata.deletionGracePeriodSeconds).toBe(30);
    expect(status.conditions.toSorted((a, b) => a.type.localeCompare(b.type))).toMatchObject([
      { type: 'DisruptionTarget', status: 'True', reason: 'DeletionByDeviceTaintManager' },
      { type: 'Ready', status: 'True' },
    ]);
    expect(await eventsAbout(plane, victim)).toMatchObject([{ message: 'Marking for deletion' }]);
    expect(await isRunning(plane, neighbour)).toBe(true);

    running.child.kill('SIGINT');
    expect(await running.exited).toMatchObject({ code: 0, stderr: '', stdout: expect.stringContaining('stopped') });
  });

  it('keeps a deadline across kill -9, and spares a pod whose taint was lifted while it was down', async () => {
    const tolerations = [anyTaint({ seconds: 15 })];
    const patient = await applyJob(plane, { name: 'patient', node: 'node-b', tolerations });
    const lucky = await applyJob(plane, { name: 'lucky', node: 'node-c', tolerations });
    const deleted = deletionOf(plane, patient);
    const place = workplace(plane.droverKubeconfig);
    const first = await place.start();
    await plane.apply(taint('node-c'));
    const { spec } = await plane.apply(taint('node-b'));
    const deadline = Date.parse(spec.devices[0].taints[0].timeAdded) + 15_000;
    await Promise.all(['patient', 'lucky'].map((name) => first.waitFor(`pod/ml/${name} eviction due in`)));

    first.child.kill('SIGKILL');
    await first.exited;
    await plane.apply(slice({ node: 'node-c' }));
    await place.start();

    const lateness = (await deleted) - deadline;
    expect(lateness).toBeGreaterThanOrEqual(0);
    expect(lateness).toBeLessThan(1000);
    await until(deadline + 1500);
    expect(await isRunning(plane, lucky)).toBe(true);
    expect(await eventsAbout(plane, lucky)).toMatchObject([{ message: 'Cancelling deletion' }]);
  });

  it('spares a pod whose deadline passed, and whose taint was lifted, while it was down', async () => {
    const lucky = await applyJob(plane, { name: 'luckier', node: 'node-d', tolerations: [anyTaint({ seconds: 5 })] });
    const place = workplace(plane.droverKubeconfig);
    const first = await place.start();
    const { spec } = await plane.apply(taint('node-d'));
    await first.waitFor('pod/ml/luckier eviction due in');
    first.child.kill('SIGKILL');
    await until(Date.parse(spec.devices[0].taints[0].timeAdded) + 5100);
    await plane.apply(slice({ node: 'node-d' }));
    await (await place.start()).waitFor('pod/ml/luckier eviction cancelled');
    expect(await isRunning(plane, lucky)).toBe(true);
  });

  it('only reports in observe mode', async () => {
    const watched = await applyJob(plane, { name: 'watched', node: 'node-e' });
    const running = await workplace(plane.droverKubeconfig, { version: 1 }).start();
    await plane.apply(rule({ selector: { pool: 'node-e' }, taint: xid({ added: null }) }));
    await running.waitFor('pod/ml/watched would be evicted now');
    expect((await plane.cluster.get('Pod', watched.metadata)).metadata.resourceVersion).toBe(
      watched.metadata.resourceVersion,
    );
    expect(await eventsAbout(plane, watched)).toEqual([]);
  });

  it('takes a new policy while it runs, and serves current figures to Prometheus', async () => {
    const place = workplace(plane.droverKubeconfig, { version: 1 });
    const running = spawnDrover([...place.args.slice(0, -2), '--metrics-port', '0'], place);
    await running.waitFor('following https://');
    const [url, port] = /http:\/\/127.0.0.1:(\d+)\/metrics/.exec(running.output.stdout);
    const scrape = async () => (await fetch(url)).text();
    expect(await scrape()).toContain('\ndevice_taint_eviction_controller_pod_deletions_total 0\n');

    const doomed = await applyJob(plane, { name: 'doomed', node: 'node-f' });
    await applyJob(plane, { name: 'waiting', node: 'node-g', tolerations: [anyTaint({ seconds: 900 })] });
    await Promise.all(['node-f', 'node-g'].map((node) => plane.apply(taint(node))));
    await running.waitFor('pod/ml/doomed would be evicted now');
    const input = JSON.stringify(ENFORCE);
    expect(await drover(['apply', '-f', '-', '--state', 'state'], { ...place, input })).toMatchObject({ code: 0 });
    await eventually(() => isRunning(plane, doomed)).toBe(false);
    await eventually(scrape).toContain('\ndrover_pending_evictions 1\n');
    expect(await scrape()).toMatch(/^drover_projection_age_seconds \d/m);
    expect(await scrape()).toMatch(/^device_taint_eviction_controller_pod_deletion_duration_seconds_count [1-9]/m);

    expect(await drover([...place.args, '--state', 'other', '--metrics-port', port], place)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('cannot serve metrics'),
    });
  });

  it('refuses a second process on its folder, and keeps its socket to its owner', async () => {
    const place = workplace(plane.droverKubeconfig);
    const first = await place.start();
    expect(await drover(place.args, place)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('state is in use by another drover process'),
    });
    expect(statSync(join(place.cwd, 'state', 'run', 'socket')).mode & 0o777).toBe(0o600);
    expect(first.child.exitCode).toBeNull();
  });

  it('goes on when its stdout is closed, and says so', async () => {
    const running = await workplace(plane.droverKubeconfig).start();
    running.child.stdout.destroy();
    for (const name of ['unheard-1', 'unheard-2']) {
      const victim = await applyJob(plane, { name, node: name });
      await plane.apply(taint(name));
      await eventually(() => isRunning(plane, victim)).toBe(false);
    }
    running.child.kill('SIGINT');
    const { code, stderr } = await running.exited;
    expect([code, stderr.match(/cannot write to stdout/g)?.length]).toEqual([0, 1]);
  });

  it.each(['run/socket', 'run'])('can be paused after %s is deleted', async (path) => {
    const place = workplace(plane.droverKubeconfig);
    const running = await place.start();
    rmSync(join(place.cwd, 'state', path), { recursive: true });
    expect(await drover(['pause', '--state', 'state'], place)).toMatchObject({ code: 0 });
    const { stdout } = await drover(['status', '--state', 'state', '-o', 'json'], place);
    expect(JSON.parse(stdout)).toMatchObject({ running: true, paused: {} });
    await running.waitFor('listening on a new one');
  });

  it.each(['.', 'table', 'table/CURRENT'])('stops with an error when %s in its folder is deleted', async (path) => {
    const place = workplace(plane.droverKubeconfig);
    const running = await place.start();
    rmSync(join(place.cwd, 'state', path), { recursive: true, maxRetries: 3 });
    expect(await running.exited).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^error: stopped: the state folder state has lost .*runbook/m),
    });
  });

  it('works in a folder whose path is too long for a socket', async () => {
    const place = workplace(plane.droverKubeconfig);
    const state = 'deep/'.repeat(30);
    await spawnDrover([...place.args, '--state', state], place).waitFor('watching Pod');
    expect(statSync(join(place.cwd, state, 'run', 'socket')).isSocket()).toBe(true);
  });

  it('says so when it may not list pods', async () => {
    const place = workplace(plane.kubeconfigFor('nobody'));
    expect(await drover(place.args, place)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^error: cannot list pods on https:.*forbidden/),
    });
  });
});

describeWithControlPlane('drover run, where DeviceTaintRules are not served', () => {
  const plane = useControlPlane({ rules: false });

  it('works on slice taints', async () => {
    const victim = await applyJob(plane, { name: 'victim' });
    const running = await workplace(plane.droverKubeconfig).start();
    await plane.apply(taint('node-1'));
    await eventually(() => isRunning(plane, victim)).toBe(false);
    expect(running.output.stderr).toBe('');
  });
});
