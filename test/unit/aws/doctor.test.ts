// What `drover doctor` says of the provider aws, with the real SDK against a stub.
import { expect, it } from 'vitest';
import { checkAws } from '../../../cli/doctor/aws.ts';
import { policySchema } from '../../../shared/model/policy.ts';
import { ec2Error, instanceStatuses, stubAws } from '../../support/aws/ec2.ts';
import { snapshot } from '../../support/builders.ts';
import { instanceId, pluginNode } from '../../support/repair-builders.ts';

const RUNNING = instanceStatuses([{ id: instanceId('a') }]);
const ALLOWED = ec2Error(412, 'DryRunOperation');

async function findings(nodes = [pluginNode('a')], repair = {}) {
  const policy = policySchema.parse({ version: 1, repair: { provider: 'aws', ...repair } });
  const found = await checkAws(snapshot(nodes), policy);
  return found.map(({ level, message }) => `${level}: ${message}`).join('\n');
}

it('passes credentials that may reboot a Ready node, and asks only as a dry run', async () => {
  const requests = await stubAws([RUNNING, ALLOWED]);
  const down = pluginNode('down', { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } });
  expect(await findings([down, pluginNode('a')])).toMatch(/^ok: .* rebooting a$/);
  expect(requests).toMatchObject([
    { Action: 'DescribeInstanceStatus' },
    { Action: 'RebootInstances', DryRun: 'true', 'InstanceId.1': instanceId('a') },
  ]);
});

it.each([
  ['are wrong', [ec2Error(401, 'AuthFailure')], /^fail: .*AuthFailure/],
  ['have expired', [ec2Error(400, 'RequestExpired')], /^fail: .*RequestExpired/],
  ['are of another account', [ec2Error(400, 'InvalidInstanceID.NotFound')], /^fail: .*account has no instance/],
  ['may not read', [ec2Error(403, 'UnauthorizedOperation')], /^fail: no node .*UnauthorizedOperation/],
  ['may not reboot', [RUNNING, ec2Error(403, 'UnauthorizedOperation')], /^fail: a could not be rebooted: Unauth/],
  ['get no answer', [], /^warn: not checked/],
])('does not pass credentials that %s', async (_, answers, expected) => {
  await stubAws(answers);
  expect(await findings()).toMatch(expected);
});

it('fails without credentials', async () => {
  await stubAws([], {});
  expect(await findings()).toMatch(/^fail: .*no AWS credentials/);
});

it('tries the credentials while there is no GPU node', async () => {
  await stubAws([ec2Error(401, 'AuthFailure')]);
  expect(await findings([])).toMatch(/^fail: .*AuthFailure/);
});

it('tries neither a reboot nor a group on a node of EKS Auto Mode', async () => {
  const requests = await stubAws([RUNNING]);
  const node = pluginNode('a', { labels: { 'eks.amazonaws.com/compute-type': 'auto' } });
  expect([await findings([node], { replace: true }), requests.length]).toEqual(['ok: EC2 accepts your credentials', 1]);
});

it('says that nothing would launch another instance', async () => {
  const body = `<DescribeAutoScalingInstancesResponse><DescribeAutoScalingInstancesResult/></DescribeAutoScalingInstancesResponse>`;
  await stubAws([RUNNING, ALLOWED, { body }]);
  expect(await findings(undefined, { replace: true })).toMatch(
    /^warn: a could not be replaced: .*no Auto Scaling group/,
  );
});

it("tries the credentials for a rollout's provider too, on the nodes that it selects", async () => {
  await stubAws([RUNNING, ec2Error(403, 'UnauthorizedOperation')]);
  const nodes = { selector: 'pool=gpu', until: { once: 'june' }, provider: 'aws' };
  const policy = policySchema.parse({ version: 1, rollouts: [{ name: 'kernel', nodes }] });
  const seen = snapshot([pluginNode('other'), pluginNode('a', { labels: { pool: 'gpu' } })]);
  expect(await checkAws(seen, policy)).toMatchObject([
    { level: 'fail', message: expect.stringMatching(/^a could not be rebooted/) },
  ]);
});
