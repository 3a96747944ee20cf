import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { retriesOf } from '../../shared/engine/workloads/retries.ts';
import { trim } from '../../shared/model/objects/parse.ts';
import { busyFleet, policyWith, trainingJob } from '../support/busy-fleet.ts';
import { drover, ROOT } from '../support/cli.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import { batchJob, gpuContainer, IGNORE_DISRUPTIONS } from '../support/gang-builders.ts';
import { follow } from '../support/kubelet.ts';
import { eventually, workplace } from '../support/live.ts';
import { startProxy } from '../support/proxy.ts';
import { driver, rollout } from '../support/rollout-builders.ts';

describeWithControlPlane("a rollout, with Kubernetes' own scheduler and Job controller", () => {
  it('keeps every pod of a Job that it would fail, and once that is fixed takes it within the budget', {
    timeout: 300_000,
  }, async () => {
    const { plane, seen, done, upgraded, cordoned, running, submit, succeed, jobState, areWhole } = await busyFleet(8);
    const unfixed = batchJob('pretrain', { pods: 8, completionMode: 'Indexed' });
    await submit(unfixed);
    const place = workplace(plane.droverKubeconfig, policyWith({ noticeSeconds: 1 }));
    const [run, doctor] = await Promise.all([
      place.start(),
      drover(['doctor', '--kubeconfig', plane.droverKubeconfig, '--policy', 'policy.yaml'], place),
    ]);
    expect(doctor.stdout).toMatch(
      /may not patch pods.*manifests --notices.*^warn +jobs: .*job\/ml\/pretrain.*backoffLimit is 6/ms,
    );
    await eventually(done, 60_000).toBe(8);

    await plane.apply(driver({ version: '2' }));
    await run.waitFor(/job\/ml\/pretrain.*waits for it to end/);
    await eventually(cordoned).toBe(4);
    await eventually(async () => (await drover(['why', 'node/node-04', '--state', 'state'], place)).stdout).toMatch(
      /waiting for job\/ml\/pretrain to end/,
    );
    const { stdout } = await drover(['status', '--state', 'state'], place);
    expect([stdout, seen.evicted]).toEqual([expect.stringMatching(/job\/ml\/pretrain.*backoffLimit is 6/s), {}]);

    // A running Job's podFailurePolicy cannot be changed, so this one stands for its next run.
    const pause = (command) => drover([command, '--state', 'state'], place);
    await pause('pause');
    await plane.request('PATCH', '/apis/batch/v1/namespaces/ml/jobs/pretrain', { spec: { suspend: true } });
    for (const { metadata } of (await plane.cluster.list('Node')).items)
      await plane.cluster.patch('Node', metadata, { spec: { unschedulable: null } }, { type: 'merge' });
    await submit(trainingJob('fixed', 8));
    await pause('resume');
    await eventually(() => [upgraded(2), done(), areWhole(['fixed'])], 150_000).toEqual([8, 8, true]);
    await Promise.all(running('fixed').map(succeed));
    await eventually(() => jobState('fixed')).toBe('Complete');
    // It goes in two parts, and every pod that is running stops in each.
    expect([seen.evicted.fixed >= 8, seen.evicted.fixed <= 16, seen.mostCordoned]).toEqual([true, true, 4]);
  });

  it('leaves a gang alone whose other pods would use up its retries, when only one is on an old driver', {
    timeout: 200_000,
  }, async () => {
    const { plane, seen, done, upgraded, cordoned, running, submit, succeed, crash, jobState } = await busyFleet(8);
    await eventually(() => upgraded(1), 60_000).toBe(8);
    await plane.apply(driver({ version: '2' }));
    for (const { metadata } of running('driver').slice(1)) await plane.cluster.deletePod(metadata);
    await eventually(() => [upgraded(1), upgraded(2)]).toEqual([1, 7]);
    await submit(batchJob('nccl', { pods: 8, labels: { 'drover/gang': 'nccl' }, completionMode: 'Indexed' }));
    // As with NCCL, the other ranks exit with an error once one of them stops.
    await follow(plane, 'Pod', ({ object: { metadata } }) => {
      if (metadata.labels.app === 'nccl' && metadata.deletionTimestamp)
        void Promise.allSettled(running('nccl').map(crash));
    });

    const place = workplace(plane.droverKubeconfig, {
      version: 1,
      mode: 'enforce',
      rollouts: [rollout({ upgradePolicy: { maxUnavailable: '25%' } })],
    });
    const run = await place.start();
    await run.waitFor(/job\/ml\/nccl.*waits for it to end/);
    await eventually(async () => (await drover(['why', 'job/ml/nccl', '--state', 'state'], place)).stdout).toMatch(
      /keeps its 8 pods: the rollout gpu-driver waits for it to end.*8 of its pods.*backoffLimit is 6/s,
    );
    await eventually(async () => (await drover(['status', '-o', 'json', '--state', 'state'], place)).stdout).toContain(
      '"blocker": "job-would-fail"',
    );
    expect([seen.evicted, running('nccl').length, await jobState('nccl')]).toEqual([{}, 8, 'Running']);

    await Promise.all(running('nccl').map(succeed));
    await eventually(() => jobState('nccl')).toBe('Complete');
    await eventually(() => [upgraded(2), done(), cordoned()], 60_000).toEqual([8, 8, 0]);
  });

  it('fails no Job whose other ranks crash before their own eviction', { timeout: 200_000 }, async () => {
    const { plane, seen, upgraded, running, submit, crash, jobState, areWhole } = await busyFleet(4);
    await eventually(() => upgraded(1), 60_000).toBe(4);
    const labels = { 'drover/gang': 'nccl' };
    await submit(batchJob('nccl', { pods: 4, labels, backoffLimit: 0, podFailurePolicy: IGNORE_DISRUPTIONS }));
    // The API server takes one eviction and no other.
    const proxy = await startProxy(plane);
    const evictions = () => proxy.calls.filter(({ url }) => url.includes('/eviction')).length;
    proxy.intercept = ({ url }) => (url.includes('/eviction') && evictions() > 1 ? 503 : undefined);
    await workplace(proxy.kubeconfig, policyWith()).start();
    await plane.apply(driver({ version: '2' }));
    await eventually(() => seen.evicted.nccl, 60_000).toBe(1);
    expect(await Promise.all(running('nccl').map(crash))).toHaveLength(3);

    await eventually(() => [upgraded(2), areWhole(['nccl'])], 120_000).toEqual([4, true]);
    expect(await jobState('nccl')).toBe('Running');
  });

  it('is right about which Jobs take an exit code of 0 on SIGTERM for success', async () => {
    let exit;
    const checkpointed = new Promise((resolve) => {
      exit = resolve;
    });
    const { plane, running, submit, jobState } = await busyFleet(1, { exitCodeOf: () => checkpointed });
    const kinds = {
      policy: { podFailurePolicy: IGNORE_DISRUPTIONS },
      replacement: { podReplacementPolicy: 'Failed' },
      plain: {},
    };
    const names = Object.keys(kinds);
    const read = (name) => plane.cluster.get('Job', { namespace: 'ml', name });
    await submit(...Object.entries(kinds).map(([name, spec]) => batchJob(name, { gpus: 1, ...spec })));
    const jobs = await Promise.all(names.map(read));
    for (const name of names) await plane.cluster.evictPod(running(name)[0].metadata);
    await eventually(async () => (await read('plain')).status.failed).toBe(1);
    exit(0);
    await eventually(() => Promise.all(names.map(jobState))).toEqual(['Complete', 'Complete', 'Running']);
    expect(jobs.map((job) => !!retriesOf(trim('Job', job), undefined, []).trustsExitZero)).toEqual([true, true, false]);
  });
});

describeWithControlPlane('the JobSet lines of the manual', () => {
  it('make a Job that the API server takes', async () => {
    const [, lines] = /## A JobSet.*?```yaml\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs', 'jobs.md'), 'utf8'));
    const { spec } = parse(lines).spec.replicatedJobs[0].template;
    // JobSet's webhook fills in this restartPolicy.
    const pod = { restartPolicy: 'OnFailure', containers: [gpuContainer(1)], ...spec.template?.spec };
    const metadata = { namespace: 'default', name: 'workers' };
    const plane = await startControlPlane();
    await plane.apply({ apiVersion: 'batch/v1', kind: 'Job', metadata, spec: { ...spec, template: { spec: pod } } });
    expect(trim('Job', await plane.cluster.get('Job', metadata)).rules).toMatchObject([{ action: 'FailJob' }]);
  });
});
