// The Deployment that `drover manifests` prints, with this test as its kubelet.
import { mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { LEASE } from '../../shared/model/leadership.ts';
import { serve } from '../support/aws/loopback.ts';
import { slice, xid } from '../support/builders.ts';
import { drover, folderWith, ROOT, spawnDrover } from '../support/cli.ts';
import { describeWithControlPlane, useControlPlane } from '../support/control-plane.ts';
import { applyJob, eventually, isRunning } from '../support/live.ts';

/** Writes a ConfigMap's volume as the kubelet does: a new folder, and one rename of a link. */
function mount(volume, version, policy) {
  mkdirSync(join(volume, `..${version}`));
  writeFileSync(join(volume, `..${version}`, 'policy.yaml'), policy);
  symlinkSync(`..${version}`, join(volume, '..data_tmp'));
  renameSync(join(volume, '..data_tmp'), join(volume, '..data'));
}

describeWithControlPlane('drover in its own cluster', () => {
  const plane = useControlPlane({ scheduler: true });
  const namespace = '/api/v1/namespaces/ops';

  async function install() {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await plane.request('POST', '/api/v1/namespaces', { metadata: { name: 'ops', labels } });
    const { stdout } = await drover('manifests --image drover:test -n ops --cluster-name east -o json'.split(' '));
    const { items } = JSON.parse(stdout);
    for (const item of items) await plane.apply(item);
    const [deployment, config] = ['Deployment', 'ConfigMap'].map((kind) => items.find((each) => each.kind === kind));
    return { deployment, pod: deployment.spec.template.spec, policy: config.data['policy.yaml'] };
  }

  it('is valid, passes the restricted standard, and is scheduled only on a node without GPUs', async () => {
    const { deployment, pod } = await install();
    const path = '/apis/apps/v1/namespaces/ops/deployments/drover?fieldValidation=Strict&dryRun=All';
    expect((await plane.request('PUT', path, deployment)).status).toBe(200);
    const room = { cpu: '8', memory: '32Gi', pods: '10' };
    const node = (name, labels) => ({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name, labels: { 'kubernetes.io/os': 'linux', ...labels } },
      status: { capacity: room, allocatable: room },
    });
    await plane.apply(node('operator', { 'nvidia.com/gpu.present': 'true' }));
    await plane.apply(node('karpenter', { 'karpenter.k8s.aws/instance-gpu-count': '8' }));
    // Nothing here provisions a volume.
    const volumes = pod.volumes.map((each) => (each.configMap ? each : { name: each.name, emptyDir: {} }));
    const { metadata } = await plane.apply({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'drover', namespace: 'ops' },
      spec: { ...pod, volumes },
    });
    const live = () => plane.cluster.get('Pod', metadata);
    await eventually(async () => (await live()).status.conditions?.[0].message).toContain(
      "2 node(s) didn't match Pod's node affinity",
    );
    await plane.apply(node('plain'));
    await eventually(async () => (await live()).spec.nodeName).toBe('plain');
  });

  it('runs on its service account, follows its ConfigMap, and tells a chat that is down at first', async () => {
    const { pod, policy } = await install();
    const { body } = await plane.request('POST', `${namespace}/serviceaccounts/drover/token`, { spec: {} });
    const authority = JSON.parse(readFileSync(plane.kubeconfig, 'utf8')).clusters[0].cluster[
      'certificate-authority-data'
    ];
    const [cwd, volume] = [folderWith(), folderWith()];
    mount(volume, 1, policy);
    symlinkSync('..data/policy.yaml', join(volume, 'policy.yaml'));
    const posts = [];
    const chat = await serve((_, text) => ({ status: posts.push(JSON.parse(text)) === 1 ? 503 : 200 }));
    onTestFinished(chat.close);

    const [{ args, livenessProbe, readinessProbe }] = pod.containers;
    const here = args.map((arg) =>
      arg.replace('/etc/drover', volume).replace('$(POD_IP)', '127.0.0.1').replace('9090', '0'),
    );
    const env = {
      HOME: cwd,
      KUBECONFIG: undefined,
      KUBERNETES_SERVICE_HOST: '127.0.0.1',
      KUBERNETES_SERVICE_PORT: new URL(plane.server).port,
      SERVICE_ACCOUNT: folderWith({ token: body.status.token, 'ca.crt': Buffer.from(authority, 'base64') }),
      NODE_OPTIONS: `--import ${join(ROOT, 'test/support/service-account.mjs')}`,
      DROVER_WEBHOOK_URL: `${chat.url}/hook/s3cret`,
    };
    const running = spawnDrover(here, { cwd, env });
    await running.waitFor('in observe mode');
    const [origin] = /http:\/\/127.0.0.1:\d+/.exec(running.output.stdout);
    for (const { httpGet } of [livenessProbe, readinessProbe])
      await eventually(async () => (await fetch(origin + httpGet.path)).status).toBe(200);

    const victim = await applyJob(plane, { name: 'victim' });
    await plane.apply(slice({ taints: [xid({ added: null })] }));
    await running.waitFor('would be evicted now');
    const input = 'version: 1\nmode: enforce\n';
    expect((await drover(['apply', '-f', '-', '--dry-run'], { cwd, input })).stdout).toMatch(
      /\+ mode: enforce.*pod\/ml\/victim +evicted +now/s,
    );
    mount(volume, 2, 'version: 1\nmod: enforce\n');
    await running.waitFor(/the old policy stays: .*policy.yaml:2: unknown key "mod"/);
    mount(volume, 3, input);
    await eventually(() => isRunning(plane, victim)).toBe(false);
    expect((await plane.cluster.get('Lease', LEASE)).spec.holderIdentity).toContain(cwd);
    const delivered = () =>
      posts
        .slice(1)
        .map(({ text }) => text)
        .join('\n');
    await eventually(delivered).toMatch(/^Drover on east.*the old policy stays.*pod\/ml\/victim/s);

    running.child.kill('SIGHUP');
    await running.waitFor('which changes nothing\n');
    const history = await drover(['history', '-o', 'json'], { cwd });
    running.child.kill('SIGTERM');
    const { code, stdout, stderr } = await running.exited;
    expect([code, history.stdout.includes('the old policy stays')]).toEqual([0, true]);
    expect(stdout + stderr + history.stdout).not.toMatch(new RegExp(`s3cret|${chat.url}`));
  });
});
