// The chart's rules and dashboard, on a real Prometheus that scrapes `drover run`.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, inject, it } from 'vitest';
import { drover, folderWith } from '../support/cli.ts';
import { describeWithControlPlane, useControlPlane } from '../support/control-plane.ts';
import { CHART, execute } from '../support/helm.ts';
import { kernelRollout, NEW_KERNEL } from '../support/kernel-fleet.ts';
import { ENFORCE, eventually, workplace } from '../support/live.ts';
import { startPrometheus } from '../support/monitoring.ts';
import { freePorts } from '../support/processes.ts';
import { eksHealthy, eksXid, pluginNode, READY } from '../support/repair-builders.ts';

const RULES = join(CHART, 'files', 'rules.yaml');
const [{ rules }] = load(readFileSync(RULES, 'utf8')).groups;
const { panels } = JSON.parse(readFileSync(join(CHART, 'files', 'dashboard.json'), 'utf8'));
const QUERIES = [...rules, ...panels.flatMap(({ targets }) => targets)].map(({ expr }) => expr);

const WELL = {
  'drover_mode{mode="enforce"}': 1,
  drover_projection_age_seconds: 5,
  drover_paused: 0,
  'drover_rollout_phase{rollout="a",phase="in-progress"}': 1,
  'drover_node_state{node="a",waits_for="drover"}': 1,
};
const CASES = [
  [undefined, WELL],
  ['DroverDown', {}],
  ['DroverSilentWatch', { 'drover_mode{mode="enforce"}': 1 }],
  ...Object.entries({
    DroverStateUnwritable: 'drover_state_unwritable',
    DroverStandingBy: 'drover_standing_by',
    DroverPaused: 'drover_paused',
    DroverBreakerTripped: 'drover_breaker_tripped',
    DroverPolicyRefused: 'drover_policy_refused',
    DroverAlertsUnreadable: 'drover_alerts_unreadable',
    DroverAlertsUnmatched: 'drover_alerts_unmatched',
    DroverRepairRefused: 'drover_repair_nodes_refused',
    DroverNodeNeedsPerson: 'drover_node_state{node="b",waits_for="person"}',
    DroverNodeLeftAlone: 'drover_node_state{node="b",waits_for="policy"}',
    DroverNodeBlocked: 'drover_node_state{node="b",waits_for="cluster"}',
    DroverRolloutStalled: 'drover_rollout_stalled{rollout="b"}',
    DroverRolloutPaused: 'drover_rollout_paused{rollout="b"}',
    DroverRolloutObserving: 'drover_rollout_phase{rollout="b",phase="observing"}',
  }).map(([alert, series]) => [alert, { ...WELL, [series]: 1 }]),
  ...['halted', 'blocked'].map((phase) => [
    'DroverRolloutStopped',
    { ...WELL, [`drover_rollout_phase{phase="${phase}"}`]: 1 },
  ]),
  ['DroverLateEvictions', { ...WELL, drover_overdue_eviction_seconds: 300 }],
];

describe.skipIf(!inject('prometheus'))("the chart's monitoring", () => {
  it('raises each alert for its cause, and no other', async () => {
    expect(new Set(CASES.flatMap(([alert]) => alert ?? []))).toEqual(new Set(rules.map(({ alert }) => alert)));
    const tests = CASES.map(([alert, values]) => ({
      interval: '1m',
      input_series: Object.entries(values).map(([series, value]) => ({ series, values: `${value}+0x70` })),
      promql_expr_test: [
        {
          expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
          eval_time: '65m',
          exp_samples: alert ? [{ labels: `{alertname="${alert}"}`, value: 1 }] : [],
        },
      ],
    }));
    const cwd = folderWith({ 'cases.yaml': { rule_files: [RULES], tests } });
    expect(await execute(inject('prometheus').promtool, ['test', 'rules', 'cases.yaml'], { cwd })).toMatchObject({
      code: 0,
    });
  });

  describeWithControlPlane('on a running Drover', () => {
    const plane = useControlPlane();

    it('names only what is scraped, and follows a node from its fault until it is well', {
      timeout: 180_000,
    }, async () => {
      const nodeInfo = { bootID: 'boot-0', kernelVersion: NEW_KERNEL };
      await plane.apply(pluginNode('well', { status: { nodeInfo } }));
      await plane.apply(pluginNode('sick', { status: { nodeInfo, conditions: [READY, eksXid(79)] } }));
      const rollouts = [kernelRollout({ nodes: { provider: 'manual' } })];
      const place = workplace(plane.droverKubeconfig, {
        ...ENFORCE,
        repair: { afterSeconds: 0, soakSeconds: 0 },
        rollouts,
      });
      const [metricsPort, port] = await freePorts(2);
      await place.start('--metrics-port', String(metricsPort));
      const { url } = await startPrometheus(`127.0.0.1:${metricsPort}`, RULES, port);
      const api = async (path) => (await fetch(`${url}/api/v1/${path}`)).json();
      const query = (expr) => api(`query?${new URLSearchParams({ query: expr })}`);
      const labelsOf = (expr) => async () => (await query(expr)).data.result.map(({ metric }) => metric);

      await eventually(labelsOf('drover_node_state'), 60_000).toMatchObject([
        { node: 'sick', state: 'held', code: 'XID 79', blocker: 'awaits-person', waits_for: 'person' },
      ]);
      await eventually(labelsOf('ALERTS{alertname="DroverNodeNeedsPerson"}')).toMatchObject([{ node: 'sick' }]);
      const named = [...new Set(QUERIES.flatMap((expr) => expr.match(/\b(drover|device)_\w+/g)))];
      await eventually(async () => (await api('label/__name__/values')).data).toEqual(expect.arrayContaining(named));
      for (const expr of QUERIES) expect(await query(expr), expr).toMatchObject({ status: 'success' });
      for (const { expr } of panels.flatMap(({ targets }) => targets)) await eventually(labelsOf(expr)).not.toEqual([]);
      const [group] = (await api('rules')).data.groups;
      expect(group.rules.map(({ health }) => health)).toEqual(rules.map(() => 'ok'));

      await drover(['pause', '--state', 'state'], place);
      await eventually(labelsOf('ALERTS{alertname="DroverPaused"}')).toHaveLength(1);
      await drover(['resume', '--state', 'state'], place);
      const status = { conditions: [READY, eksHealthy], nodeInfo: { bootID: 'boot-1' } };
      await plane.cluster.patch('Node', { name: 'sick' }, { status }, { type: 'merge', subresource: 'status' });
      await eventually(labelsOf('drover_node_state or ALERTS'), 60_000).toEqual([]);
    });
  });
});
