// The chart under real Helm, with this test as the kubelet of its Deployment.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, inject, it, onTestFinished } from 'vitest';
import { deploymentManifests } from '../../shared/cluster/deployment.ts';
import { policyManifests, rbacManifests } from '../../shared/cluster/rbac.ts';
import { LEASE } from '../../shared/model/leadership.ts';
import { policySchema } from '../../shared/model/policy.ts';
import { drover, folderWith, ROOT, spawnDrover } from '../support/cli.ts';
import { describeWithControlPlane, startControlPlane } from '../support/control-plane.ts';
import { CHART, helm, laptop, rendered, runChartPod } from '../support/helm.ts';
import { podTemplate } from '../support/kernel-fleet.ts';
import { runKubelets } from '../support/kubelet.ts';
import { eventually } from '../support/live.ts';
import { eksHealthy, eksXid, pluginNode, READY } from '../support/repair-builders.ts';

const ACCOUNT = { kind: 'ServiceAccount', name: 'drover', namespace: 'ops' };
const ofKind = (objects, wanted) => objects.find(({ kind }) => kind === wanted);

/** Each thing that the account may do, as a line. */
function rightsIn(objects) {
  const bindings = objects.filter(({ subjects }) => subjects?.some(({ kind }) => kind === ACCOUNT.kind));
  const lines = bindings.flatMap(({ roleRef, metadata: { namespace } }) =>
    objects
      .find(({ rules, metadata }) => rules && metadata.name === roleRef.name && metadata.namespace === namespace)
      .rules.flatMap(({ apiGroups, resources, verbs, resourceNames = ['*'] }) =>
        resourceNames.map((name) => `${namespace ?? '*'}: ${verbs} ${apiGroups}/${resources} ${name}`),
      ),
  );
  return [...new Set(lines)].sort();
}

const template = (kind) => ({ template: { apiVersion: 'fence.example.com/v1', kind, name: 'reboot' } });
const rollout = (name, provider, tests) => ({
  name,
  nodes: { until: { once: '2027-01-10' }, provider },
  upgradePolicy: { autoUpgrade: true },
  tests,
});
const EVERY_TEMPLATE = {
  version: 1,
  repair: {
    provider: template('FencePolicyTemplate'),
    tests: [{ podTemplate: 'ops/diag' }, { podTemplate: '123/nccl' }],
  },
  rollouts: [
    rollout('a', { podTemplate: 'ops/patch' }, [{ podTemplate: 'ops/diag' }]),
    rollout('b', template('RebootClassTemplate')),
    rollout('c', 'aws'),
    {
      name: 'driver',
      namespace: 'gpu',
      selector: 'app=driver',
      upgradePolicy: {},
      tests: [{ podTemplate: 'gpu/burn' }],
    },
  ],
};

describe.skipIf(!inject('helm'))('the chart', () => {
  const SWITCHES = { enabled: true, labels: { release: 'monitoring' } };
  const EVERYTHING = {
    image: { repository: 'drover', tag: '1', pullSecrets: ['pull'] },
    clusterName: 'east',
    chat: { existingSecret: 'chat' },
    alerts: { existingSecret: 'alerts', caKey: 'ca.pem' },
    serviceAccount: { annotations: { 'eks.amazonaws.com/role-arn': 'arn:aws:iam::123456789012:role/drover' } },
    tolerations: [{ key: 'system', operator: 'Exists' }],
    env: [{ name: 'AWS_REGION', value: 'us-east-1' }],
    rbac: { notices: true },
    admissionPolicy: { enabled: true },
    policy: EVERY_TEMPLATE,
  };

  it.each([
    ['its defaults', undefined],
    ['every switch on', { ...EVERYTHING, podMonitor: SWITCHES, prometheusRule: SWITCHES, dashboard: SWITCHES }],
  ])('passes the linter with %s', async (_, values) => {
    expect(await helm(['lint', '--strict', CHART], { values })).toMatchObject({ code: 0 });
  });

  it.each([
    ['by default', {}, { version: 1 }],
    ['to read only', { readOnly: true }, EVERY_TEMPLATE],
    ['for notices, templates and tests', { notices: true }, EVERY_TEMPLATE],
  ])('gives the rights of "drover manifests" %s', async (_, rbac, policy) => {
    const forPolicy = rbac.readOnly ? [] : policyManifests(policySchema.parse(policy), [ACCOUNT]);
    const printed = rightsIn([...rbacManifests({ ...rbac, subjects: [ACCOUNT] }), ...forPolicy]);
    expect(printed.length).toBeGreaterThan(10);
    expect(rightsIn(await rendered({ rbac, policy }))).toEqual(printed);
  });

  it('has the pod of "drover manifests"', async () => {
    const [{ spec: pod }, { spec: printed }] = [
      await rendered(),
      deploymentManifests({ namespace: 'ops', image: '', policy: '' }),
    ].map((objects) => ofKind(objects, 'Deployment').spec.template);
    const [{ image, env, ...container }] = printed.containers;
    expect(pod).toMatchObject({ ...printed, containers: [container] });
  });

  it.each([
    ['the example', load(readFileSync(join(ROOT, 'examples/policy.yaml'), 'utf8'))],
    [
      'one with an empty block and a long time',
      { version: 1, repair: {}, eviction: { breaker: { windowSeconds: 31_536_000 } } },
    ],
    ['one with a word that looks like a date', EVERY_TEMPLATE],
  ])('hands on a policy as it is: %s', async (_, policy) => {
    const { data } = ofKind(await rendered({ policy }), 'ConfigMap');
    expect(load(data['policy.yaml'])).toEqual({ mode: 'observe', ...policy });
  });

  it('passes on secrets, annotations and tolerations, and the files for monitoring', async () => {
    const objects = await rendered({
      ...EVERYTHING,
      podMonitor: SWITCHES,
      prometheusRule: SWITCHES,
      dashboard: SWITCHES,
    });
    const { metadata, spec } = ofKind(objects, 'Deployment').spec.template;
    const [{ env, ports }] = spec.containers;
    expect(
      env.flatMap(({ name, valueFrom }) => (valueFrom?.secretKeyRef ? `${name} ${valueFrom.secretKeyRef.name}` : [])),
    ).toEqual([
      'DROVER_WEBHOOK_URL chat',
      'DROVER_ALERTS_TOKEN alerts',
      'DROVER_ALERTS_USERNAME alerts',
      'DROVER_ALERTS_PASSWORD alerts',
    ]);
    expect(spec.tolerations).toEqual(EVERYTHING.tolerations);
    expect(ofKind(objects, 'ServiceAccount').metadata).toMatchObject(EVERYTHING.serviceAccount);
    const monitor = ofKind(objects, 'PodMonitor');
    expect(monitor).toMatchObject({
      metadata: { labels: SWITCHES.labels },
      spec: { podMetricsEndpoints: [{ port: ports[0].name }] },
    });
    expect(metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
    const file = (name) => load(readFileSync(join(CHART, 'files', name), 'utf8'));
    expect(ofKind(objects, 'PrometheusRule').spec).toEqual(file('rules.yaml'));
    expect(JSON.parse(objects.find(({ data }) => data?.['drover.json']).data['drover.json'])).toEqual(
      file('dashboard.json'),
    );
    expect(JSON.stringify(objects)).not.toContain('helm.sh/hook');
  });

  it.each([
    [{ image: {} }, 'image.repository'],
    [{ podMonitr: {} }, 'podMonitr'],
    [{ rbac: { readOnly: true }, policy: { mode: 'enforce' } }, 'rbac.readOnly'],
  ])('refuses %j', (values, word) => expect(rendered(values)).rejects.toThrow(word));

  describeWithControlPlane('on the real API server', () => {
    it('is installed, upgraded to enforce, repairs a node, is reached from a laptop, and leaves', {
      timeout: 240_000,
    }, async () => {
      const plane = await startControlPlane();
      onTestFinished(() => plane.stop());
      const { kubeconfig, cluster } = plane;
      await runKubelets(plane);
      for (const name of ['gpu-1', 'gpu-2']) await plane.apply(pluginNode(name, { conditions: [eksHealthy] }));
      const get = async (path) => (await plane.request('GET', path)).body;
      const DEPLOYMENT = '/apis/apps/v1/namespaces/drover/deployments/drover';
      const CLAIM = '/api/v1/namespaces/drover/persistentvolumeclaims/drover';
      const release = (verb, ...more) => helm([verb, 'drover', CHART, '-n', 'drover', ...more], { kubeconfig });
      const first = (await drover(['init', '-o', 'json', '--kubeconfig', kubeconfig])).stdout;
      const install = () =>
        release('install', '--create-namespace', '--set', 'image.repository=drover', '--set-json', `policy=${first}`);
      expect(await install()).toMatchObject({ code: 0 });

      const volume = folderWith();
      const { running, mountPolicy } = await runChartPod(plane, { namespace: 'drover', volume });
      async function upgrade(...more) {
        const result = await release('upgrade', '--reuse-values', ...more);
        await mountPolicy();
        return result;
      }

      const misspelt = await upgrade('--set', 'policy.repair.soakSecnds=0');
      expect(misspelt).toMatchObject({ code: 1, stderr: expect.stringContaining('soakSecnds') });
      await plane.apply(podTemplate('reboot'));
      const repair = { provider: { podTemplate: 'drover/reboot' }, afterSeconds: 0, soakSeconds: 0 };
      const enforce = await upgrade(
        '--set',
        'policy.mode=enforce',
        '--set-json',
        `policy.repair=${JSON.stringify(repair)}`,
      );
      expect(enforce).toMatchObject({ code: 0 });
      expect((await get(DEPLOYMENT)).metadata.generation).toBe(1);

      const node = (name = 'gpu-1') => cluster.get('Node', { name });
      const report = (status) =>
        cluster.patch('Node', { name: 'gpu-1' }, { status }, { type: 'merge', subresource: 'status' });
      const ownPods = async () =>
        (await cluster.list('Pod', { namespace: 'drover' })).items.map(({ spec }) => spec.nodeName);
      await report({ conditions: [READY, eksXid(79)] });
      await eventually(ownPods, 60_000).toEqual(['gpu-1']);
      expect((await node()).spec.unschedulable).toBe(true);
      await report({ conditions: [READY, eksHealthy], nodeInfo: { bootID: 'boot-1' } });
      await eventually(async () => [(await node()).spec.unschedulable, await ownPods()], 60_000).toEqual([
        undefined,
        [],
      ]);

      const { cwd, env, drover: kubectlDrover } = laptop(kubeconfig, volume);
      const output = async (...args) => {
        const { code, stdout, stderr } = await kubectlDrover(...args);
        expect(code, `${args.join(' ')}: ${stderr}`).toBe(0);
        return stdout;
      };
      // A folder that a trial has left must not be taken for the cluster's Drover.
      mkdirSync(join(cwd, '.drover/table'), { recursive: true });
      writeFileSync(join(cwd, 'next.yaml'), 'version: 1\nmode: observe\n');
      expect(await output('status')).toContain('the Deployment drover/drover');
      expect(readFileSync(join(cwd, 'execs'), 'utf8')).toMatch(/^exec --namespace=drover deployment\/drover .*--stdin/);
      expect(await output('why', 'node/gpu-1', '--context', 'test')).toContain('XID 79');
      expect(await output('apply', '-f', 'next.yaml', '--dry-run')).toContain('+ mode: observe');
      await output('report', '-o', 'fleet.html');
      expect(readFileSync(join(cwd, 'fleet.html'), 'utf8')).toContain('XID 79');
      expect(JSON.parse(await output('summary', '--context', 'test', '-o', 'json')).reboots).toBe(1);
      await output('pause', '--reason', 'née \u2028 "INC-1"');
      const history = await output('history', 'drover', '-o', 'json');
      expect([history.includes('INC-1'), history.includes('\\u2028')]).toEqual([true, true]);
      await output('resume');
      const execs = () => readFileSync(join(cwd, 'execs'), 'utf8').split('\n').length;
      const earlier = execs();
      const watching = spawnDrover(['status', '--watch', '--context', 'test'], { cwd, env });
      await watching.waitFor(/(the Deployment drover.*){2}/s);
      watching.child.kill('SIGINT');
      expect([(await watching.exited).code, execs()]).toEqual([0, earlier + 1]);
      expect(await kubectlDrover('release', 'gpu-2')).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('has no fault'),
      });

      await output('repair', 'gpu-2');
      await eventually(ownPods, 60_000).toEqual(['gpu-2']);
      expect(await kubectlDrover('run', '--cleanup')).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('still acts'),
      });
      expect((await node('gpu-2')).metadata.annotations).toHaveProperty(['karpenter.sh/do-not-disrupt']);
      await upgrade('--set', 'policy.mode=observe');
      expect(JSON.parse(await output('run', '--cleanup', '-o', 'json'))).toMatchObject({
        state: 'the Deployment drover/drover',
        uncordoned: [],
        leftCordoned: [{ name: 'gpu-2' }],
        leftPods: [expect.stringContaining('drover/drover-reboot-')],
      });
      expect(Object.keys((await node('gpu-2')).metadata.annotations)).toEqual(['upgrade.drover/left-cordoned']);
      expect(await cluster.get('Lease', LEASE)).toBeUndefined();

      running.child.kill('SIGTERM');
      await running.exited;
      expect(await kubectlDrover('pause')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('cannot reach the Deployment'),
      });
      const { uid } = (await get(CLAIM)).metadata;
      expect(await helm(['uninstall', 'drover', '-n', 'drover'], { kubeconfig })).toMatchObject({ code: 0 });
      const roles = await get(
        '/apis/rbac.authorization.k8s.io/v1/clusterroles?labelSelector=app.kubernetes.io/managed-by=Helm',
      );
      expect([(await get(DEPLOYMENT)).code, roles.items]).toEqual([404, []]);
      expect(await kubectlDrover('status', '--context', 'test')).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('has no Deployment'),
      });

      expect(
        await helm(['install', 'drover', CHART, '-n', 'drover'], { kubeconfig, values: { ...EVERYTHING, policy: {} } }),
      ).toMatchObject({ code: 0 });
      const { metadata } = await get(CLAIM);
      expect([metadata.uid, metadata.deletionTimestamp]).toEqual([uid, undefined]);
      await helm(['uninstall', 'drover', '-n', 'drover'], { kubeconfig });
    });
  });
});
