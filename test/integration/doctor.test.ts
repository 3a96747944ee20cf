// `drover init` and then `drover doctor`, on a real API server whose GPUs come from a device plugin.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { policyManifests } from '../../shared/cluster/rbac.ts';
import { policySchema } from '../../shared/model/policy.ts';
import { ec2Error } from '../support/aws/ec2.ts';
import { serve } from '../support/aws/loopback.ts';
import { drover, folderWith, ROOT } from '../support/cli.ts';
import { describeWithControlPlane, useControlPlane } from '../support/control-plane.ts';
import { eventually } from '../support/live.ts';
import { pluginNode } from '../support/repair-builders.ts';
import { disruptionBudget, driver, driverPod, revision, rollout, workload } from '../support/rollout-builders.ts';

describeWithControlPlane('doctor', () => {
  const plane = useControlPlane({ controllers: ['disruption-controller'] });
  const doctor = (policy, env) =>
    drover(['doctor', '--kubeconfig', plane.kubeconfig, '--policy', 'policy.yaml'], {
      cwd: folderWith({ 'policy.yaml': policy }),
      env,
    });

  it("has no warning about init's policy", async () => {
    await plane.apply(pluginNode('a'));
    const { stdout } = await doctor((await drover(['init', '--kubeconfig', plane.kubeconfig])).stdout);
    expect(stdout).toMatch(/^ok +repair: the policy covers 1 of 1/m);
    expect(stdout).not.toContain('escalation');
  });

  it("finds that Drover's own roles give it the Lease and every basic right", async () => {
    const { stdout } = await drover(['doctor', '--kubeconfig', plane.droverKubeconfig]);
    expect(stdout.match(/^\w+ +(rbac|lease)/gm)).toEqual(['ok    rbac', 'ok    lease']);
  });

  it('fails the provider aws when EC2 refuses the credentials', async () => {
    await plane.apply(pluginNode('a'));
    const ec2 = await serve(() => ec2Error(401, 'AuthFailure'));
    onTestFinished(ec2.close);
    expect(await doctor({ version: 1, repair: { provider: 'aws' } }, { AWS_ENDPOINT_URL: ec2.url })).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^fail +provider aws: .*AuthFailure/m),
    });
  });

  it('finds a PodTemplate or its role missing, and accepts the examples, which init then uses', async () => {
    await plane.apply(pluginNode('a'));
    const nodes = { until: { once: 'june' }, provider: { podTemplate: 'drover/reboot' } };
    const policy = { version: 1, rollouts: [{ name: 'kernel', nodes, upgradePolicy: { autoUpgrade: true } }] };
    expect(await doctor(policy)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(
        /^fail +templates: there is no PodTemplate drover\/reboot.*no Role drover\/drover-pods.*with Helm/ms,
      ),
    });
    const example = (name) => readFileSync(join(ROOT, 'examples', 'pods', `${name}.yaml`), 'utf8');
    for (const name of ['namespace', 'reboot', 'patch-and-reboot', 'dcgm-diag', 'nccl-bandwidth'])
      await plane.apply(parse(example(name)));
    const asDrover = ['doctor', '--kubeconfig', plane.droverKubeconfig, '--policy', 'policy.yaml'];
    expect((await drover(asDrover, { cwd: folderWith({ 'policy.yaml': policy }) })).stdout).toMatch(
      /^warn +rbac: .*may not get podtemplates, .*create pods.*\n.*drover manifests --policy FILE.*Helm/m,
    );
    for (const role of policyManifests(policySchema.parse(policy))) await plane.apply(role);
    const { stdout } = await doctor(policy);
    expect(stdout.match(/^\w+ +(templates|rollout kernel)/gm)).toEqual(['ok    templates', 'ok    rollout kernel']);
    expect(parse((await drover(['init', '--kubeconfig', plane.kubeconfig])).stdout).repair.tests).toHaveLength(2);
  });

  it('calls a rollout ready only while its pods can be evicted', async () => {
    await plane.apply(pluginNode('a'));
    const owner = await plane.apply(driver());
    await plane.apply({ ...revision('v1', 1, owner), data: {} });
    await plane.apply(driverPod('a', 'v1', { owner }));
    const said = async (upgradePolicy) =>
      (await doctor({ version: 1, rollouts: [rollout({ upgradePolicy })] })).stdout
        .match(/^\w+ +rollout gpu-driver: .*(\n +to do: .*)?/gm)
        ?.join('\n');
    await plane.apply(workload('notebook', 'a', { bare: true }));
    expect(await said()).toMatch(/^warn .*cannot empty a.*\n.*podDeletion.force to evict it$/);
    const forced = () => said({ podDeletion: { force: true } });
    expect(await forced()).toMatch(/^ok .*ready$/);
    await plane.apply(disruptionBudget('notebook'));
    await eventually(forced).toMatch(/^warn .*\n.*ml\/notebook never lets a pod go/);
  });
});
