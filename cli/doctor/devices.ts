import type { Cluster } from '../../shared/cluster/cluster.ts';
import { valueAt } from '../../shared/model/json.ts';
import { type Finding, findingsOf } from './finding.ts';
import type { Probe } from './probe.ts';

/** Offers the server a tainted slice that it does not store, and sees whether the taint comes back. */
async function survivesDryRun(probe: Probe, apiVersion: string): Promise<boolean | undefined> {
  const taints = [{ key: 'drover/doctor', effect: 'NoSchedule' }];
  const device = apiVersion.endsWith('v1beta1') ? { name: 'probe', basic: { taints } } : { name: 'probe', taints };
  const spec = {
    driver: 'doctor.drover.example',
    nodeName: 'probe',
    pool: { name: 'probe', generation: 1, resourceSliceCount: 1 },
    devices: [device],
  };
  const body = { apiVersion, kind: 'ResourceSlice', metadata: { generateName: 'drover-doctor-' }, spec };
  const { ok, json } = await probe({ method: 'POST', path: `/apis/${apiVersion}/resourceslices?dryRun=All`, body });
  return ok ? JSON.stringify(valueAt(json, ['spec', 'devices'])).includes('drover/doctor') : undefined;
}

/** Undefined if this user may neither read the server's metrics nor try a slice. */
async function taintsAreOn(probe: Probe, apiVersion: string): Promise<boolean | undefined> {
  const tried = await survivesDryRun(probe, apiVersion);
  if (tried !== undefined) return tried;
  const metrics = await probe({ method: 'GET', path: '/metrics' });
  const gate = /^kubernetes_feature_enabled\{name="DRADeviceTaints".*\} (\d)/m.exec(metrics.text)?.[1];
  return metrics.ok ? gate === '1' : undefined;
}

function gateFinding(on: boolean | undefined, minor: number, noSlices: boolean): Finding {
  const { ok, info, warn, fail } = findingsOf('device taints');
  if (on !== false && noSlices)
    return warn(
      'there is no ResourceSlice, so no device can be tainted; repairs, rollouts and pools still work',
      "install your accelerators' DRA driver; a device plugin's devices cannot carry taints",
    );
  if (on) return ok('switched on');
  const enable =
    'start the API server and the scheduler with --feature-gates=DRADeviceTaints=true, or move to Kubernetes 1.36 or later; EKS allows only the second';
  if (on === false) return fail('switched off: the server drops the taints in a ResourceSlice without a word', enable);
  return (minor >= 36 ? info : warn)(
    `this user cannot tell; on 1.${minor} they are ${minor >= 36 ? 'on' : 'off'} unless a feature gate says otherwise`,
    'run "drover doctor" as a user who may get /metrics or create ResourceSlices',
  );
}

/** It leaves its service account behind as soon as it starts, where the controller manager uses one for each controller. */
async function ownController(probe: Probe, minor: number): Promise<Finding> {
  const account = await probe({
    method: 'GET',
    path: '/api/v1/namespaces/kube-system/serviceaccounts/device-taint-eviction-controller',
  });
  const runs = account.ok ? 'runs here' : 'runs wherever device taints are on, unless it was switched off';
  const tolerations = minor < 35 ? `; on 1.${minor} it also ignores the claims' tolerations` : '';
  return findingsOf('rivals')[account.ok ? 'warn' : 'info'](
    `Kubernetes' own device-taint-eviction controller ${runs}. It deletes on NoExecute whatever Drover's mode, pause and breaker say${tolerations}`,
    'have faults reported as NoSchedule and use eviction.escalate; guard against wide rules with "drover manifests --admission" (with Helm, admissionPolicy.enabled); or, on a control plane of your own, run kube-controller-manager with --controllers=*,-device-taint-eviction-controller',
  );
}

/** `possible` is false if the server does not serve slices, or drops their taints. */
export async function checkDevices(
  cluster: Cluster,
  probe: Probe,
  minor: number,
): Promise<{ findings: Finding[]; possible: boolean }> {
  const { ok, info, warn } = findingsOf('DRA versions');
  const [slices, claims, rules] = await Promise.all([
    cluster.discover('ResourceSlice'),
    cluster.discover('ResourceClaim'),
    cluster.discover('DeviceTaintRule'),
  ]);
  if (!slices || !claims) {
    const message =
      'ResourceSlices and ResourceClaims are not served, so no device can be tainted; repairs, rollouts and pools still work';
    const remedy = 'move to Kubernetes 1.34 or later, or enable a beta version of resource.k8s.io';
    return { findings: [warn(message, remedy)], possible: false };
  }
  // A user who may not list slices hears of that under `rbac`.
  const [on, page] = await Promise.all([
    taintsAreOn(probe, slices),
    cluster.list('ResourceSlice', { limit: 1 }).catch(() => undefined),
  ]);
  const served = `slices and claims as ${slices}${rules ? `, DeviceTaintRules as ${rules}` : ''}`;
  const noRules = info(
    "DeviceTaintRules are not served, so only the drivers' own taints count",
    'to taint devices by hand, move to Kubernetes 1.37 or enable the rules API (resource.k8s.io/v1alpha3, or v1beta2 from 1.36)',
  );
  const findings = [ok(served), ...(rules ? [] : [noRules]), gateFinding(on, minor, page?.items.length === 0)];
  if (on !== false) findings.push(await ownController(probe, minor));
  return { findings, possible: on !== false };
}

/** In place of those checks, for a cluster whose GPUs all come from a device plugin. */
export const WITHOUT_DRA = {
  findings: [
    findingsOf('device taints').ok('not needed: the GPUs come from a device plugin, and there is no ResourceSlice'),
  ],
  possible: false,
};
