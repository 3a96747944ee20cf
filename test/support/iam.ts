// Holds the port calls that a test's functions made to their IAM roles in the packaged template, and to their RBAC.
import { ACCESS, NOTICE_ACCESS, POD_ACCESS } from '../../shared/cluster/rbac.ts';
import { knownKind } from '../../shared/model/kinds.ts';
import { packagedTemplate, REPAIRING } from './aws/packaged.ts';
import { ANY_GROUP, arn, queueArn, readStack, STACK } from './aws/template.ts';

const onTable = (operation) => [[`dynamodb:${operation}`, arn('dynamodb', `table/${STACK}`)]];
const sendTo = (queue) => ['sqs:SendMessage', queueArn(queue)];

/** The actions and resources that each port call comes to on AWS. An empty batch comes to none. */
const AWS_CALLS = {
  'table.get': () => [...onTable('GetItem'), ...onTable('BatchGetItem')],
  'table.query': () => onTable('Query'),
  'table.put': () => onTable('PutItem'),
  'table.delete': () => onTable('DeleteItem'),
  'table.putAll': ([items]) => (items.length > 0 ? onTable('BatchWriteItem') : []),
  'bus.publish': ([events]) => (events.length > 0 ? [['events:PutEvents', arn('events', `event-bus/${STACK}`)]] : []),
  'queue.send': ([queue, messages]) => (messages.length > 0 ? [sendTo(queue)] : []),
  'machines.scheduledEvents': () => [['ec2:DescribeInstanceStatus', '*']],
  'machines.prepare': ([, remedy]) => [
    [remedy === 'reboot' ? 'ec2:DescribeInstanceStatus' : 'autoscaling:DescribeAutoScalingInstances', '*'],
  ],
  'machines.reboot': ([{ id }]) => [['ec2:RebootInstances', arn('ec2', `instance/${id}`)]],
  'machines.terminate': () => [['autoscaling:TerminateInstanceInAutoScalingGroup', ANY_GROUP]],
  'queue.setAside': () => [sendTo('dead-letters')],
  'scheduler.schedule': ([queue], { Environment }) => [
    ['scheduler:CreateSchedule', arn('scheduler', `schedule/${STACK}/${queue}-0`)],
    ['iam:PassRole', Environment.Variables.DROVER_SCHEDULER_ROLE],
    // For a time that is too near.
    sendTo(queue),
  ],
};

/** The verb and resource of each call to the cluster. Anyone may use discovery. */
const CLUSTER_CALLS = {
  'cluster.discover': () => [],
  ...Object.fromEntries(
    ['get', 'list', 'watch', 'create'].map((verb) => [`cluster.${verb}`, ([kind]) => [[verb, kind]]]),
  ),
  'cluster.patch': ([kind, , , { subresource }]) => [['patch', subresource ? `${kind}/${subresource}` : kind]],
  // A kind that only a policy names has a role of its own, which the tests on a real API server hold it to.
  ...Object.fromEntries(
    ['get', 'create', 'delete'].map((verb) => [
      `cluster.${verb}Object`,
      ([object]) => (knownKind(object) ? [[verb, object.kind]] : []),
    ]),
  ),
  'cluster.deletePod': () => [['delete', 'Pod']],
  'cluster.evictPod': () => [['create', 'Pod/eviction']],
};

let stack;

/** Each distinct call, of `{ fn, call, args }`, that would be refused once deployed. */
export function refusedCalls(calls): string[] {
  stack ??= readStack(packagedTemplate(REPAIRING));
  const asked = new Map();
  for (const { fn, call, args } of calls) {
    const needs = (AWS_CALLS[call] ?? CLUSTER_CALLS[call])(args, stack.functions[fn]);
    for (const [action, resource] of needs) asked.set(`${fn}: ${action} on ${resource}`, { fn, action, resource });
  }
  const allowed = ({ fn, action, resource }) =>
    action.includes(':')
      ? stack.allows(fn, action, resource)
      : (fn === 'watch' && resource === 'Lease') ||
        [ACCESS[fn]?.read, ACCESS[fn]?.act, fn === 'upgrade-node' && NOTICE_ACCESS.act, POD_ACCESS[fn]].some((grants) =>
          grants?.[resource]?.includes(action),
        );
  return [...asked].filter(([, need]) => !allowed(need)).map(([line]) => line);
}

/** For the end of a test. */
export function checkCallsAllowed(calls): void {
  const refused = refusedCalls(calls);
  if (refused.length === 0) return;
  throw new Error(`not allowed by shared/aws/stack/roles.yml or shared/cluster/rbac.ts:\n${refused.join('\n')}`);
}
