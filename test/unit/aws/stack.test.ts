import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, inject, it, onTestFinished } from 'vitest';
import { ROUTES } from '../../../cli/local/runtime/routes.ts';
import { ACCESS } from '../../../shared/cluster/rbac.ts';
import { CHAT_EVENTS } from '../../../shared/model/chat.ts';
import { CLUSTER_EVENTS } from '../../../shared/model/events.ts';
import { MESSAGES } from '../../../shared/model/messages.ts';
import { METRICS } from '../../../shared/model/metrics.ts';
import { argsFor, osls, PRIVATE, packagedTemplate, REPAIRING, TEMPLATE } from '../../support/aws/packaged.ts';
import { queueArn, readStack, STACK } from '../../support/aws/template.ts';
import { refusedCalls } from '../../support/iam.ts';

const CALL_CLUSTER = Object.keys(ACCESS).sort();
const TICKING = ['alerts', 'watch'];
const ON_MACHINES = /^(ec2|autoscaling):/;
const DEAD_LETTERS = queueArn('dead-letters');
const namesOf = (stack, test) =>
  Object.entries(stack.functions)
    .flatMap(([name, properties]) => (test(properties, name) ? name : []))
    .sort();

describe('the package', () => {
  let packaged;
  let template;
  let stack;
  const bundle = (name) => join(packaged.folder, `${stack.functions[name].Handler.split('.')[0]}.mjs`);
  beforeAll(() => {
    packaged = inject('packaged') ?? osls('package', ...argsFor(REPAIRING));
    expect(packaged).toMatchObject({ status: 0, output: expect.not.stringMatching(/warning|deprecat/i) });
    template = JSON.parse(readFileSync(join(packaged.folder, TEMPLATE), 'utf8'));
    stack = readStack(template);
  });
  afterAll(() => rmSync(packaged.folder, { recursive: true }));

  it('has a function for each file in functions/, whose archive holds its handler', async () => {
    const files = readdirSync(join(packaged.folder, 'functions')).map((file) => file.replace('.ts', ''));
    expect(Object.keys(stack.functions).sort()).toEqual(files.sort());
    for (const [name, properties] of Object.entries(stack.functions)) {
      expect(properties).toMatchObject({ Runtime: 'nodejs24.x', Architectures: ['arm64'] });
      const [path, exported] = properties.Handler.split('.');
      const archive = readFileSync(join(packaged.folder, '.serverless', `${name}.zip`));
      expect(archive.includes(`${path}.mjs`)).toBe(true);
      const script = `process.stdout.write(typeof (await import('${pathToFileURL(bundle(name))}')).${exported})`;
      expect(execFileSync(process.execPath, ['--input-type=module', '-e', script], { encoding: 'utf8' })).toBe(
        'function',
      );
    }
  });

  it('has the schemas of cluster objects and of the policy in no event handler, as building them slows its start', () => {
    const holding = (text) => namesOf(stack, (_, name) => readFileSync(bundle(name)).includes(text));
    expect(holding('expected a quantity')).toEqual(CALL_CLUSTER);
    expect(holding('expected a time zone').filter((name) => !CALL_CLUSTER.includes(name))).toEqual([]);
  });

  it('has the Kubernetes client only where the cluster is called, and keeps the other bundles under 700 KB', () => {
    expect(namesOf(stack, (_, name) => readFileSync(bundle(name)).includes('applyToHTTPSOptions'))).toEqual(
      CALL_CLUSTER,
    );
    // EC2's client is large, and nothing waits for the function that polls it.
    const large = [...CALL_CLUSTER, 'scheduled-maintenance'].sort();
    expect(namesOf(stack, (_, name) => statSync(bundle(name)).size >= 700_000)).toEqual(large);
  });

  it.each(Object.keys(CLUSTER_EVENTS))('routes %s to one function, the one that runs it locally', (type) => {
    const rules = stack.all('Events::Rule').filter(({ EventPattern }) => EventPattern?.['detail-type'].includes(type));
    expect(rules).toMatchObject([{ EventBusName: STACK, EventPattern: { source: ['drover.cluster'] } }]);
    const local = ROUTES.filter(({ events }) => events.includes(`drover.cluster ${type}`)).map(({ name }) => name);
    expect(rules[0].Targets.map(({ Arn }) => stack.nameOf(Arn))).toEqual(local);
    expect(stack.all('Lambda::Permission')).toContainEqual(
      expect.objectContaining({
        FunctionName: rules[0].Targets[0].Arn,
        SourceArn: expect.stringContaining(`:rule/${STACK}/${rules[0].Name}`),
      }),
    );
  });

  it.each(Object.keys(MESSAGES))('gives the queue %s a consumer that may call itself, within a limit', (name) => {
    const mapping = stack.all('Lambda::EventSourceMapping').find((each) => each.EventSourceArn === queueArn(name));
    expect(mapping.FunctionResponseTypes).toEqual(['ReportBatchItemFailures']);
    expect(mapping.ScalingConfig.MaximumConcurrency).toBeGreaterThanOrEqual(2);
    const consumer = name === 'fan-out' ? 'evict' : name;
    expect(stack.nameOf(mapping.FunctionName)).toBe(consumer);
    expect(stack.functions[consumer].RecursiveLoop).toBe('Allow');
    const queue = stack.all('SQS::Queue').find(({ QueueName }) => QueueName === `${STACK}-${name}`);
    expect(queue.VisibilityTimeout).toBe(6 * stack.functions[consumer].Timeout);
    expect(queue.RedrivePolicy.deadLetterTargetArn).toBe(DEAD_LETTERS);
    for (const action of ['ReceiveMessage', 'DeleteMessage', 'GetQueueAttributes']) {
      expect(namesOf(stack, (_, fn) => stack.allows(fn, `sqs:${action}`, queueArn(name)))).toEqual([consumer]);
    }
  });

  it('keeps what any rule or function gives up on, except a tick of watch or alerts, which the next one makes up for', () => {
    const targets = stack
      .all('Events::Rule')
      .flatMap(({ Targets }) => Targets)
      .filter(({ Arn }) => Arn !== queueArn('chat'));
    for (const { Arn, DeadLetterConfig } of targets) {
      const name = stack.nameOf(Arn);
      const config = stack.all('Lambda::EventInvokeConfig').find((each) => stack.nameOf(each.FunctionName) === name);
      const kept = TICKING.includes(name) ? undefined : DEAD_LETTERS;
      expect([DeadLetterConfig?.Arn, config.DestinationConfig?.OnFailure?.Destination]).toEqual([kept, kept]);
    }
    expect(namesOf(stack, (_, name) => !stack.allows(name, 'sqs:SendMessage', DEAD_LETTERS))).toEqual(TICKING);
  });

  it("queues the notices for chat, whose function alone may read the webhook's secret", () => {
    const rule = stack.all('Events::Rule').find(({ Targets }) => Targets[0].Arn === queueArn('chat'));
    expect(rule).toMatchObject({
      EventBusName: STACK,
      EventPattern: { source: ['drover'], 'detail-type': CHAT_EVENTS },
      Targets: [{ DeadLetterConfig: { Arn: DEAD_LETTERS } }],
    });
    const mayRead = (_, name) => stack.allows(name, 'secretsmanager:GetSecretValue', REPAIRING.webhookSecret);
    expect(namesOf(stack, mayRead)).toEqual(['chat']);
  });

  it('has no resource that depends on itself', () => {
    const ids = Object.keys(template.Resources);
    const needs = (id) => {
      const text = JSON.stringify(template.Resources[id]);
      return ids.filter((other) =>
        new RegExp(`("Ref":"|"Fn::GetAtt":\\["|"DependsOn":[^}]*?"|\\$\\{)${other}["}.]`).test(text),
      );
    };
    const waiting = new Map(ids.map((id) => [id, needs(id)]));
    expect(waiting.get('WatchLambdaFunction')).toEqual(expect.arrayContaining(['WatchRole', 'WatchLogGroup']));
    for (let size = 0; size !== waiting.size; ) {
      size = waiting.size;
      for (const [id, others] of waiting) if (!others.some((other) => waiting.has(other))) waiting.delete(id);
    }
    expect([...waiting.keys()]).toEqual([]);
  });

  it('keeps the table, and lets logs expire', () => {
    expect(template.Resources.Table).toMatchObject({
      DeletionPolicy: 'RetainExceptOnCreate',
      Properties: {
        BillingMode: 'PAY_PER_REQUEST',
        PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
      },
    });
    expect(new Set(stack.all('Logs::LogGroup').map(({ RetentionInDays }) => RetentionInDays))).toEqual(new Set([30]));
  });

  it('gives each function a role of its own, which names every action and reaches only this stack', () => {
    const functions = Object.values(stack.functions);
    expect(new Set(functions.map(({ Role }) => Role)).size).toBe(functions.length);
    for (const { Role, FunctionName } of functions) {
      expect(stack.role(Role).ManagedPolicyArns).toBeUndefined();
      for (const { Action, Resource } of stack.statementsOf(Role)) {
        expect(String(Action)).not.toContain('*');
        if (ON_MACHINES.test(Action)) continue;
        const own = String(Action).startsWith('logs:')
          ? `/${FunctionName}:`
          : /drover-dev|SchedulerRole|cluster\/unnamed/;
        for (const each of [Resource].flat()) expect(each).toMatch(own);
      }
    }
  });

  it("lets one function change instances, and only those that are tagged as its cluster's", () => {
    const grants = Object.entries(stack.functions).flatMap(([name, { Role }]) =>
      stack
        .statementsOf(Role)
        .flatMap(({ Action, Condition }) => (ON_MACHINES.test(Action) ? [[name, String(Action), Condition]] : [])),
    );
    const here = { StringEquals: { 'aws:RequestedRegion': 'us-east-1' } };
    const owned = { StringEquals: { 'aws:ResourceTag/kubernetes.io/cluster/unnamed': 'owned' } };
    expect(grants).toEqual([
      ['repair-machine', 'ec2:DescribeInstanceStatus,autoscaling:DescribeAutoScalingInstances', here],
      ['repair-machine', 'ec2:RebootInstances', owned],
      ['repair-machine', 'autoscaling:TerminateInstanceInAutoScalingGroup', owned],
      ['scheduled-maintenance', 'ec2:DescribeInstanceStatus', here],
    ]);
  });

  it("hears of EC2's scheduled changes on the default bus", () => {
    const rule = stack.all('Events::Rule').find(({ EventPattern }) => EventPattern?.source.includes('aws.health'));
    expect([rule.EventBusName, stack.nameOf(rule.Targets[0].Arn)]).toEqual([undefined, 'scheduled-maintenance']);
    expect(rule.EventPattern.detail).toEqual({ service: ['EC2'], eventTypeCategory: ['scheduledChange'] });
    expect(JSON.stringify(stack.all('SQS::QueuePolicy'))).toContain(`:rule/${rule.Name}"`);
  });

  it('lets Scheduler reach the queue that deadlines go to', () => {
    const { DROVER_SCHEDULER_ROLE: role, DROVER_QUEUE_ARN_PREFIX: prefix } =
      stack.functions.evict.Environment.Variables;
    for (const name of ['evict', 'dead-letters'])
      expect(stack.roleAllows(role, 'sqs:SendMessage', prefix + name)).toBe(true);
  });

  it('puts each role in the group that its RBAC is bound to', () => {
    const entries = stack.all('EKS::AccessEntry').map((each) => [each.PrincipalArn, each.KubernetesGroups]);
    expect(entries).toEqual(Object.entries(ACCESS).map(([name, { group }]) => [stack.functions[name].Role, [group]]));
    expect(namesOf(stack, ({ VpcConfig }) => VpcConfig)).toEqual([]);
  });

  it('alarms and draws only on metrics that exist, and takes no age for a silent watch', () => {
    const alarms = stack.all('CloudWatch::Alarm');
    const [{ DashboardBody }] = stack.all('CloudWatch::Dashboard');
    const drawn = JSON.parse(DashboardBody).widgets.flatMap(({ properties }) => properties.metrics ?? []);
    const used = [...drawn, ...alarms.map(({ Namespace, MetricName }) => [Namespace, MetricName])];
    for (const [, name] of used.filter(([namespace]) => namespace === 'Drover')) expect(METRICS).toHaveProperty(name);
    for (const { AlarmActions } of alarms) expect(AlarmActions).toEqual([expect.stringContaining(`${STACK}-alarms`)]);
    expect(alarms).toContainEqual(
      expect.objectContaining({ MetricName: 'drover_projection_age_seconds', TreatMissingData: 'breaching' }),
    );
  });
});

describe('parameters', () => {
  it('leave out all that the provider aws, chat and alerts need, unless they ask for it', () => {
    const template = packagedTemplate();
    const stack = readStack(template);
    const types = new Set(Object.values(template.Resources).map(({ Type }) => Type.replace('AWS::', '')));
    expect(JSON.stringify([...types].map(stack.all))).not.toMatch(
      /repair-?machine|scheduled-maintenance|aws.health|drover:repairers|chat|alerts|ec2:|autoscaling:/i,
    );
    expect(JSON.parse(stack.all('CloudWatch::Dashboard')[0].DashboardBody).widgets).not.toEqual([]);
  });

  it('let only the function that polls alerts read their secret and their workspace', () => {
    const stack = readStack(packagedTemplate(PRIVATE));
    const allowed = (action, resource) => namesOf(stack, (_, name) => stack.allows(name, action, resource));
    expect(allowed('secretsmanager:GetSecretValue', PRIVATE.alertsSecret)).toEqual(['alerts']);
    expect(allowed('aps:ListAlertManagerAlerts', PRIVATE.alertsWorkspace)).toEqual(['alerts']);
  });

  it('put only the functions that call the cluster or its monitor in a VPC, and give the first the secret', () => {
    const stack = readStack(packagedTemplate(PRIVATE));
    const inVpc = ['alerts', ...CALL_CLUSTER];
    expect(namesOf(stack, ({ VpcConfig }) => VpcConfig)).toEqual(inVpc);
    expect(namesOf(stack, ({ Role }) => stack.role(Role).ManagedPolicyArns)).toEqual(inVpc);
    expect(namesOf(stack, (_, name) => stack.allows(name, 'ec2:DescribeSubnets', '*'))).toEqual(inVpc);
    expect(stack.functions.watch.VpcConfig).toEqual({
      SubnetIds: ['subnet-0a', 'subnet-0b'],
      SecurityGroupIds: ['sg-0c'],
    });
    expect([stack.functions.watch.MemorySize, stack.all('Logs::LogGroup')[0].RetentionInDays]).toEqual([512, 7]);
    const mayRead = (_, name) => stack.allows(name, 'secretsmanager:GetSecretValue', PRIVATE.kubeconfigSecret);
    expect(namesOf(stack, mayRead)).toEqual(CALL_CLUSTER);
    expect([stack.all('EKS::AccessEntry'), stack.all('SNS::Subscription')]).toMatchObject([
      [],
      [{ Protocol: 'email' }],
    ]);
  });

  it.each([
    [['deploy'], 'name the cluster'],
    [['package', '--param=subnet=subnet-0a'], 'unknown parameter "subnet"'],
    [['package', '--param=subnets=subnet-0a'], 'subnets and securityGroups together'],
    [['package', '--param=awsRepair=yes'], 'expected true or false'],
    [['package', '--param=kubeconfigSecret=mine'], "expected the secret's full ARN"],
  ])('refuse %j', (args, complaint) => {
    const { status, output, folder } = osls(...args);
    onTestFinished(() => rmSync(folder, { recursive: true }));
    expect({ status, output }).toEqual({ status: 1, output: expect.stringContaining(complaint) });
  });
});

describe('the check of calls against roles', () => {
  it('names what a role or RBAC would refuse', () => {
    const calls = [
      { fn: 'evict', call: 'cluster.deletePod', args: [] },
      { fn: 'watch', call: 'cluster.deletePod', args: [] },
      { fn: 'reconcile', call: 'queue.send', args: ['evict', [{}]] },
      { fn: 'recount', call: 'queue.send', args: ['evict', [{}]] },
    ];
    expect(refusedCalls(calls)).toEqual(['watch: delete on Pod', `recount: sqs:SendMessage on ${queueArn('evict')}`]);
  });
});
