// A real Prometheus with the shipped rules and a real Alertmanager, on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { inject, onTestFinished } from 'vitest';
import { flags } from './api-server.ts';
import { folderWith, ROOT } from './cli.ts';
import { freePorts, startProcess } from './processes.ts';

export const EXAMPLES = join(ROOT, 'examples', 'alerts');

async function serve(program: string, port: number, settings: object) {
  const args = flags({ 'web.listen-address': `127.0.0.1:${port}`, ...settings });
  const path = inject('prometheus')[program];
  const server = startProcess(path, args, {}, join(path, '../..'));
  onTestFinished(() => server.stop());
  const url = `http://127.0.0.1:${port}`;
  await server.until(async () => (await fetch(`${url}/-/ready`)).ok);
  return { url, stop: server.stop };
}

/** `exported` gives the text that the stand-in exporter serves. */
export async function startMonitoring(exported: () => string) {
  const exporter = createServer((_, response) => response.end(exported())).listen(0, '127.0.0.1');
  await once(exporter, 'listening');
  onTestFinished(() => exporter.close().closeAllConnections());
  const [alertmanagerPort, prometheusPort] = await freePorts(2);
  const at = (port) => ({ static_configs: [{ targets: [`127.0.0.1:${port}`] }] });
  const folder = folderWith({
    'alertmanager.yml': { route: { receiver: 'nobody' }, receivers: [{ name: 'nobody' }] },
    'prometheus.yml': {
      global: { scrape_interval: '250ms', evaluation_interval: '250ms' },
      rule_files: [join(EXAMPLES, 'rules.yaml')],
      scrape_configs: [{ job_name: 'dcgm', ...at(exporter.address().port) }],
      alerting: { alertmanagers: [at(alertmanagerPort)] },
    },
  });
  const [alertmanager, prometheus] = await Promise.all([
    serve('prometheus-alertmanager', alertmanagerPort, {
      'config.file': join(folder, 'alertmanager.yml'),
      'storage.path': join(folder, 'silences'),
      'cluster.listen-address': '',
    }),
    serve('prometheus', prometheusPort, {
      'config.file': join(folder, 'prometheus.yml'),
      'storage.tsdb.path': join(folder, 'samples'),
      'rules.alert.resend-delay': '1s',
    }),
  ]);
  return { alertmanager, prometheus };
}

/** A Prometheus that scrapes one `host:port`, and evaluates a file of rules. */
export function startPrometheus(target: string, rules: string, port: number) {
  const folder = folderWith({
    'prometheus.yml': {
      global: { scrape_interval: '1s', evaluation_interval: '1s' },
      rule_files: [rules],
      scrape_configs: [{ job_name: 'drover', static_configs: [{ targets: [target] }] }],
    },
  });
  return serve('prometheus', port, {
    'config.file': join(folder, 'prometheus.yml'),
    'storage.tsdb.path': join(folder, 'samples'),
  });
}
