import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { measureEvictions, measureForOnCall, measureProjection } from '../../shared/controllers/gauges.ts';
import type { Ports } from '../../shared/controllers/ports.ts';
import { areListed, isStale, projectionAge } from '../../shared/engine/freshness.ts';
import { entryOf, groupBy, unique } from '../../shared/model/collections.ts';
import { InputError, messageOf } from '../../shared/model/errors.ts';
import { KINDS } from '../../shared/model/kinds.ts';
import { METRICS, type MetricName, type MetricSpec } from '../../shared/model/metrics.ts';
import type { Metrics } from '../../shared/model/ports.ts';
import { type Clock, formatDuration, type Instant, minutes } from '../../shared/model/time.ts';
import { loadCheckpoints } from '../../shared/projection/checkpoints.ts';
import { loadControls } from '../../shared/projection/controls.ts';
import { evictionRecords } from '../../shared/projection/evictions.ts';

import type { HeldFolder } from './state/folder.ts';

/** Gauges are set every two minutes, so one that has not been for this long is of a rollout or a pool that is gone. */
const STALE_AFTER = minutes(10);

interface Sample {
  name: MetricName;
  labels: Record<string, string>;
  value: number;
}

export type Exporter = Awaited<ReturnType<typeof serveMetrics>>;

type ServerPorts = Pick<Ports, 'clock' | 'table' | 'log'> & Pick<HeldFolder, 'failed'>;

/** Each gives what is wrong, if anything. */
const PROBES: Record<string, (ports: ServerPorts) => Promise<string | undefined>> = {
  // A restart mends no API server and no full disk, so this asks only that the process and its table answer.
  '/healthz': async ({ table }) => void (await loadControls(table)),

  // A Drover that is paused or standing by is doing as it should, and is ready.
  async '/readyz'({ table, clock, failed }) {
    failed().throwIfAborted();
    const checkpoints = await loadCheckpoints(table);
    const unlisted = KINDS.filter((kind) => !areListed(checkpoints, [kind]));
    if (unlisted.length > 0) return `still listing ${unlisted.join(', ')}`;
    const age = projectionAge(checkpoints, KINDS, clock.now()) ?? 0;
    return isStale(age) ? `the cluster has not been heard from for ${formatDuration(age)}` : undefined;
  },
};

/** Keeps what the handlers record. `text` adds the samples that were read for one scrape, and keeps none of them. */
function recorder(clock: Clock): Metrics & { text(fresh: Sample[]): Promise<string> } {
  const totals = new Registry();
  for (const [name, { type, help, buckets = [] }] of Object.entries<MetricSpec>(METRICS)) {
    if (type === 'counter') new Counter({ name, help, registers: [totals] });
    if (type === 'histogram') new Histogram({ name, help, registers: [totals], buckets: [...buckets] });
  }
  const series = new Map<string, Sample & { at: Instant }>();

  return {
    record(name, value, labels = {}) {
      const total = totals.getSingleMetric(name);
      if (total instanceof Counter) total.inc(value);
      else if (total instanceof Histogram) total.observe(value);
      else series.set(JSON.stringify([name, labels]), { name, labels, value, at: clock.now() });
    },
    text(fresh) {
      for (const [id, { at }] of series) if (clock.now() - at > STALE_AFTER) series.delete(id);
      const gauges = new Registry();
      for (const [name, alike] of groupBy<Sample, MetricName>([...series.values(), ...fresh], (each) => each.name)) {
        const labelNames = unique(alike.flatMap(({ labels }) => Object.keys(labels)));
        const gauge = new Gauge({ name, help: METRICS[name].help, labelNames, registers: [gauges] });
        for (const { labels, value } of alike) gauge.set(labels, value);
      }
      return Registry.merge([totals, gauges]).metrics();
    },
  };
}

/** Serves /metrics and the probes. What on-call needs is read from the table for each scrape. */
export async function serveMetrics({ host, port }: { host: string; port: number }, given: ServerPorts) {
  const { clock, table, log, failed } = given;
  const metrics = recorder(clock);
  async function scrape(): Promise<string> {
    const fresh: Sample[] = [];
    const record: Metrics['record'] = (name, value, labels = {}) => void fresh.push({ name, labels, value });
    const ports = { clock, table, metrics: { record } };
    const [controls, records] = await Promise.all([
      loadControls(table),
      evictionRecords.load(table),
      measureProjection(ports),
    ]);
    measureEvictions(ports, controls, records);
    await measureForOnCall(ports, controls);
    record('drover_state_unwritable', failed().aborted ? 1 : 0);
    return metrics.text(fresh);
  }

  const server = createServer(({ url = '' }, response) => {
    const [path = ''] = url.split('?');
    const probing = entryOf(PROBES, path)?.(given).catch(messageOf);
    if (probing) {
      const plainText = { 'Content-Type': 'text/plain; charset=utf-8' };
      return void probing.then((wrong) => response.writeHead(wrong ? 503 : 200, plainText).end(`${wrong ?? 'ok'}\n`));
    }
    if (path !== '/metrics') return void response.writeHead(404).end('There are /metrics, /healthz and /readyz\n');
    scrape().then(
      (text) => response.writeHead(200, { 'Content-Type': Registry.PROMETHEUS_CONTENT_TYPE }).end(text),
      (error) => {
        log.warn(`cannot answer a scrape: ${messageOf(error)}`);
        response.writeHead(500).end();
      },
    );
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new InputError(`cannot serve metrics: ${messageOf(error)}; give another --metrics-port or --metrics-host`);
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}/metrics`,
    metrics,
    close: () => server.close().closeAllConnections(),
  };
}
