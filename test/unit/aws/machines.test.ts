// EC2 and Auto Scaling as `drover run` calls them, with the real SDK against a stub.
import { expect, it, vi } from 'vitest';
import { localMachines as machines } from '../../../cli/local/machines.ts';
import { regionOf } from '../../../shared/aws/regions.ts';
import { MachineRefusal } from '../../../shared/model/ports.ts';
import { ec2Error, instanceStatuses, stubAws } from '../../support/aws/ec2.ts';

const INSTANCE = { id: 'i-0a', zone: 'eu-west-1b' };
const RUNNING = instanceStatuses([{ id: 'i-0a' }]);

const failure = (call) => call.then(expect.unreachable, (error) => error);

it.each([
  ['us-east-1a', 'us-east-1'],
  ['us-west-2-lax-1a', 'us-west-2'],
  ['us-gov-west-1b', 'us-gov-west-1'],
  ['ap-northeast-1-wl1-nrt-wlz-1', 'ap-northeast-1'],
  ['', undefined],
])('takes the zone %j to be in %s', (zone, region) => expect(regionOf(zone)).toBe(region));

it("calls the zone's region, with the credentials that it fetched while preparing", async () => {
  const requests = await stubAws([RUNNING, { body: '<RebootInstancesResponse/>' }]);
  await machines.prepare(INSTANCE, 'reboot');
  vi.stubEnv('AWS_ACCESS_KEY_ID', 'second');
  await machines.reboot(INSTANCE);
  expect(requests.slice(1)).toMatchObject([
    { Action: 'RebootInstances', 'InstanceId.1': 'i-0a', key: 'first', region: 'eu-west-1' },
  ]);
});

it('asks for the instances that EC2 hides as managed', async () => {
  const requests = await stubAws([RUNNING, RUNNING]);
  await machines.prepare(INSTANCE, 'reboot');
  await machines.scheduledEvents([INSTANCE]);
  expect(requests.map(({ IncludeManagedResources }) => IncludeManagedResources)).toEqual(['true', 'true']);
});

it('refuses, and sends nothing, without credentials', async () => {
  const requests = await stubAws([], {});
  expect(await failure(machines.prepare(INSTANCE, 'reboot'))).toMatchObject({
    name: 'MachineRefusal',
    transient: false,
    message: expect.stringContaining('Drover has no AWS credentials'),
  });
  expect(requests).toEqual([]);
});

it.each([
  [instanceStatuses([{ id: 'i-0a', state: 'stopped' }]), 'the instance i-0a is stopped', false],
  [ec2Error(400, 'InvalidInstanceID.NotFound'), 'this AWS account has no instance i-0a in eu-west-1', false],
  [ec2Error(403, 'UnauthorizedOperation', 'No. Encoded authorization failure message: x'), /Operation: No\.$/, false],
  [ec2Error(500, 'InternalError', 'oops'), 'oops', true],
])('says why an instance cannot be rebooted (%#)', async (answer, message, transient) => {
  await stubAws([answer]);
  const error = await failure(machines.prepare(INSTANCE, 'reboot'));
  expect([error.name, error.transient]).toEqual(['MachineRefusal', transient]);
  expect(error.message).toMatch(message);
});

it.each([
  ['a lost answer in doubt', undefined, 'doubt'],
  ["an error of AWS's own in doubt", ec2Error(500, 'InternalError'), 'doubt'],
  ['throttling to be tried again', ec2Error(503, 'RequestLimitExceeded'), true],
  ['a denial refused', ec2Error(403, 'UnauthorizedOperation'), false],
])('sends a reboot once, and leaves %s', async (_, answer, outcome) => {
  const requests = await stubAws([RUNNING, answer]);
  await machines.prepare(INSTANCE, 'reboot');
  const error = await failure(machines.reboot(INSTANCE));
  expect([error instanceof MachineRefusal ? error.transient : 'doubt', requests.length]).toEqual([outcome, 2]);
});

it('reads every page of scheduled events, once for each region, without those that are over', async () => {
  const at = Date.UTC(2030, 0, 5);
  const event = (description) => ({ code: 'system-reboot', description, notBefore: at });
  const requests = await stubAws([
    instanceStatuses([{ id: 'i-0a', events: [event('[Completed] scheduled reboot'), event('[Canceled] it')] }], 'more'),
    instanceStatuses([{ id: 'i-0b', events: [event('scheduled reboot')] }]),
    instanceStatuses([]),
  ]);
  const zones = ['eu-west-1a', 'eu-west-1b', 'eu-north-1a'];
  const found = await machines.scheduledEvents(zones.map((zone) => ({ id: 'i-0a', zone })));
  expect([...found]).toEqual([['i-0b', [event('scheduled reboot')]]]);
  expect(requests).toMatchObject([
    { region: 'eu-west-1', 'Filter.1.Name': 'event.code' },
    { region: 'eu-west-1', NextToken: 'more' },
    { region: 'eu-north-1' },
  ]);
});
