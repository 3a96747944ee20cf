import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { dirname, join } from 'node:path';
import { describe, expect, inject, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { drover, folderWith } from '../support/cli.ts';
import { describeWithControlPlane, useControlPlane } from '../support/control-plane.ts';
import { runKubelets } from '../support/kubelet.ts';
import { ENFORCE, eventually, workplace } from '../support/live.ts';
import { EXAMPLES, startMonitoring } from '../support/monitoring.ts';
import { pluginNode, REPAIR_STATE } from '../support/repair-builders.ts';
import { workload } from '../support/rollout-builders.ts';

const example = (name) => parse(readFileSync(join(EXAMPLES, name), 'utf8'));
const { rules } = example('policy.yaml').alerts;

describe.skipIf(!inject('prometheus'))('the shipped alert rules', () => {
  it('pass "promtool test rules", and each has its rule in the policy', () => {
    const run = spawnSync(inject('prometheus').promtool, ['test', 'rules', 'rules.test.yaml'], { cwd: EXAMPLES });
    expect({ status: run.status, errors: `${run.stderr}`.trim() }).toEqual({ status: 0, errors: '' });
    const names = example('rules.yaml').groups.flatMap((group) => group.rules.flatMap(({ alert }) => alert ?? []));
    expect(rules.map(({ alert }) => alert)).toEqual(names);
  });

  describeWithControlPlane('with Prometheus, Alertmanager and the API server', () => {
    const plane = useControlPlane();

    it('drain a node for XID 48, once, and for no harmless, silenced or unreadable alert', {
      timeout: 120_000,
    }, async () => {
      const xids = { sick: 48, harmless: 13, silenced: 48, late: 0 };
      const series = ([name, xid], i) =>
        `DCGM_FI_DEV_XID_ERRORS{${i % 2 ? 'h' : 'H'}ostname="${name}",gpu="0"} ${xid}\n`;
      const { alertmanager, prometheus } = await startMonitoring(() => Object.entries(xids).map(series).join(''));
      const silence = await fetch(`${alertmanager.url}/api/v2/silences`, {
        method: 'POST',
        headers: { 'Content-Type': 'application/json' },
        body: JSON.stringify({
          matchers: [{ name: 'node', value: 'silenced', isRegex: false }],
          startsAt: new Date(),
          endsAt: new Date(Date.now() + 3_600_000),
          createdBy: 'test',
          comment: 'known',
        }),
      });
      expect(silence.status).toBe(200);
      await runKubelets(plane);
      for (const name of Object.keys(xids))
        await Promise.all([pluginNode(name), workload(`on-${name}`, name)].map(plane.apply));

      const repair = { afterSeconds: 1, soakSeconds: 1, maxUnavailable: '100%' };
      const alerts = { alertmanager: alertmanager.url, pollSeconds: 1, rules };
      const place = workplace(plane.droverKubeconfig, { ...ENFORCE, repair, alerts });
      const run = await place.start('--metrics-port', '0');
      const json = async (...args) => JSON.parse((await drover([...args, '-o', 'json'], place)).stdout);
      const status = () => json('status', '--state', 'state');
      const named = ({ faults }) => faults.map(({ node, code, remedy }) => `${node} ${code} ${remedy}`);
      const inRepair = async () =>
        (await plane.cluster.list('Node')).items.flatMap(({ metadata }) =>
          metadata.labels[REPAIR_STATE] ? metadata.name : [],
        );

      await run.waitFor('reboot the machine');
      const pods = (await plane.cluster.list('Pod')).items.map(({ spec }) => spec.nodeName);
      expect(pods.sort()).toEqual(['harmless', 'late', 'silenced']);
      const found = ['harmless XID 13 none', 'sick XID 48 reboot'];
      const fromPrometheus = folderWith({
        'policy.yaml': { version: 1, alerts: { prometheus: prometheus.url, rules } },
      });
      const live = ['--kubeconfig', plane.kubeconfig, '--policy'];
      const [planned, unsilenced] = await Promise.all([
        json('plan', ...live, 'policy.yaml'),
        json('plan', ...live, join(fromPrometheus, 'policy.yaml')),
      ]);
      expect([named(planned), named(unsilenced)]).toEqual([found, [...found, 'silenced XID 48 reboot']]);

      // The gauge stays set through the reboot, and a scrape misses it.
      delete xids.sick;
      const samples = async (query) =>
        (await (await fetch(`${prometheus.url}/api/v1/query?query=${query}`)).json()).data.result.length;
      await eventually(() => samples('drover:gpu_xid{node="sick"}')).toBe(0);
      const booted = { status: { nodeInfo: { bootID: 'boot-1' } } };
      await plane.cluster.patch('Node', { name: 'sick' }, booted, { type: 'merge', subresource: 'status' });
      await run.waitFor('it has a new boot ID');
      xids.sick = 48;
      await eventually(() => samples('drover:gpu_xid{node="sick"}')).toBe(1);
      expect(await samples('ALERTS{node="sick"}')).toBe(1);

      await alertmanager.stop();
      xids.late = 48;
      await run.waitFor('cannot read');
      await eventually(() => samples('ALERTS{node="late"}')).toBe(1);
      const last = await status();
      expect(last.alerts).toMatchObject({ state: 'unreadable', error: 'the request failed with ECONNREFUSED' });
      expect([named(last), last.faults[1].carried, await inRepair()]).toEqual([found, true, ['sick']]);
      expect(last.repairs.nodes).toMatchObject([{ reason: expect.stringContaining('since before the reboot') }]);
      const [url] = /http:\S+\/metrics/.exec(run.output.stdout);
      expect(await (await fetch(url)).text()).toContain('drover_alerts_unreadable 1');
    });

    it('are read by doctor behind a private CA, with a token from a file', async () => {
      // The API server's own certificate is for 127.0.0.1, and no public authority has signed it.
      const [cert, key] = ['crt', 'key'].map((ending) =>
        join(dirname(plane.kubeconfig), 'certs', `apiserver.${ending}`),
      );
      const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, ({ headers }, response) =>
        response.writeHead(headers.authorization === 'Bearer abc' ? 200 : 401).end('[]'),
      );
      await once(server.listen(0, '127.0.0.1'), 'listening');
      onTestFinished(() => server.close().closeAllConnections());
      const alerts = { alertmanager: `https://127.0.0.1:${server.address().port}`, rules };
      const cwd = folderWith({ 'policy.yaml': { version: 1, alerts }, token: 'abc\n' });
      const doctor = async (env) =>
        (await drover(['doctor', '--kubeconfig', plane.kubeconfig, '--policy', 'policy.yaml'], { cwd, env })).stdout;
      const [trusting, doubting] = await Promise.all([
        doctor({ DROVER_ALERTS_TOKEN_FILE: 'token', DROVER_ALERTS_CA_FILE: cert }),
        doctor({ DROVER_ALERTS_TOKEN_FILE: 'token' }),
      ]);
      expect(trusting).toMatch(/^ok +alerts: .* 0 alerts firing/m);
      expect(doubting).toMatch(/^warn +alerts: cannot read .*CERT/m);
    });
  });
});
