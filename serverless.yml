# docs/deploy.md explains the parameters and how to deploy.
service: drover

plugins:
  # Checks the parameters and builds dist/functions.
  - ./.tools/stack-plugin.cjs

# Give these as --param="cluster=NAME", or keep them here under the name of a stage.
params:
  default:
    cluster: unnamed # the EKS cluster's name; packaging works without it, deploying does not
    kubeconfigSecret: "" # for any other cluster: the ARN of a secret that holds its kubeconfig
    subnets: "" # for a private endpoint: IDs, separated by commas
    securityGroups: ""
    awsRepair: "false" # true: add the functions that reboot and replace instances, and follow their maintenance
    webhookSecret: "" # for chat: the ARN of a secret that holds the webhook's address
    alerts: "false" # true: add the function that polls Alertmanager or Prometheus
    alertsSecret: "" # the ARN of a secret that holds their credentials
    alertsWorkspace: "" # for Amazon's managed Prometheus: the ARN of the workspace
    alarmEmail: ""
    logDays: 30
    watchMemory: 256 # MB; `watch` runs all month, so this decides most of the bill

provider:
  name: aws
  runtime: nodejs24.x
  architecture: arm64
  region: ${opt:region, env:AWS_REGION, env:AWS_DEFAULT_REGION, 'us-east-1'}
  memorySize: 512
  versionFunctions: false
  logRetentionInDays: ${param:logDays}
  environment:
    DROVER_STACK: ${self:custom.stack}
    DROVER_CLUSTER: ${param:cluster}
    DROVER_SCHEDULER_ROLE: { Fn::GetAtt: [SchedulerRole, Arn] }
    DROVER_QUEUE_ARN_PREFIX:
      Fn::Sub: arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${self:custom.stack}-
    DROVER_QUEUE_URL_PREFIX:
      Fn::Sub: https://sqs.${AWS::Region}.${AWS::URLSuffix}/${AWS::AccountId}/${self:custom.stack}-

package:
  individually: true
  excludeDevDependencies: false
  patterns: ["!**"]

custom:
  stack: ${self:service}-${sls:stage}

  # An event is only a hint, and `reconcile` has long made up for one that is an hour old.
  rule: &rule
    eventBus: { Ref: Bus }
    retryPolicy: { maximumEventAge: 3600, maximumRetryAttempts: 20 }
    deadLetterQueueArn: { Fn::GetAtt: [DeadLettersQueue, Arn] }

  async: &async
    maximumEventAge: 3600
    maximumRetryAttempts: 2
    destinations:
      onFailure: { type: sqs, arn: { Fn::GetAtt: [DeadLettersQueue, Arn] } }

  callsCluster: &calls-cluster
    environment:
      DROVER_KUBECONFIG_SECRET: ${param:kubeconfigSecret}
      DROVER_AWS_REPAIR: ${param:awsRepair}
      DROVER_STS_HOST: { Fn::Sub: "sts.${AWS::Region}.${AWS::URLSuffix}" }

  # A consumer sends its next step to its own queue, which Lambda would stop after 16 rounds.
  consumer: &consumer
    <<: *calls-cluster
    memorySize: 1024
    recursiveLoop: Allow

# `drover run` and `drover simulate` take their timeouts, routes, schedules and batch sizes from here,
# so those stay literal: no variables and no short-form tags. A new function needs a role in roles.yml.
functions:
  watch:
    <<: *calls-cluster
    handler: dist/functions/watch.handler
    package: { patterns: [dist/functions/watch.mjs] }
    role: WatchRole
    memorySize: ${param:watchMemory}
    timeout: 150
    # The next minute's invocation is the retry, so a lost one is no dead letter. Many raise `silent-watch`.
    maximumEventAge: 60
    maximumRetryAttempts: 0
    events:
      - schedule: rate(1 minute)

  slice-tainted:
    <<: *async
    handler: dist/functions/slice-tainted.handler
    package: { patterns: [dist/functions/slice-tainted.mjs] }
    role: SliceTaintedRole
    timeout: 30
    events:
      - eventBridge:
          <<: *rule
          pattern: { source: [drover.cluster], detail-type: [SliceTainted] }

  claim-changed:
    <<: *async
    handler: dist/functions/claim-changed.handler
    package: { patterns: [dist/functions/claim-changed.mjs] }
    role: ClaimChangedRole
    timeout: 30
    events:
      - eventBridge:
          <<: *rule
          pattern: { source: [drover.cluster], detail-type: [ClaimChanged] }

  pod-changed:
    <<: *async
    handler: dist/functions/pod-changed.handler
    package: { patterns: [dist/functions/pod-changed.mjs] }
    role: PodChangedRole
    timeout: 30
    events:
      - eventBridge:
          <<: *rule
          pattern: { source: [drover.cluster], detail-type: [PodChanged] }

  node-label-changed:
    <<: *async
    handler: dist/functions/node-label-changed.handler
    package: { patterns: [dist/functions/node-label-changed.mjs] }
    role: NodeLabelChangedRole
    timeout: 30
    events:
      - eventBridge:
          <<: *rule
          pattern: { source: [drover.cluster], detail-type: [NodeLabelChanged] }

  node-state-changed:
    <<: *async
    handler: dist/functions/node-state-changed.handler
    package: { patterns: [dist/functions/node-state-changed.mjs] }
    role: NodeStateChangedRole
    timeout: 30
    events:
      - eventBridge:
          <<: *rule
          pattern: { source: [drover.cluster], detail-type: [NodeStateChanged] }

  daemonset-generation-changed:
    <<: *async
    handler: dist/functions/daemonset-generation-changed.handler
    package: { patterns: [dist/functions/daemonset-generation-changed.mjs] }
    role: DaemonSetGenerationChangedRole
    timeout: 30
    events:
      - eventBridge:
          <<: *rule
          pattern: { source: [drover.cluster], detail-type: [DaemonSetGenerationChanged] }

  pool-changed:
    <<: *async
    handler: dist/functions/pool-changed.handler
    package: { patterns: [dist/functions/pool-changed.mjs] }
    role: PoolChangedRole
    timeout: 30
    events:
      - eventBridge:
          <<: *rule
          pattern: { source: [drover.cluster], detail-type: [PoolChanged] }

  evict:
    <<: *consumer
    handler: dist/functions/evict.handler
    package: { patterns: [dist/functions/evict.mjs] }
    role: EvictRole
    timeout: 60
    events:
      - sqs:
          arn: { Fn::GetAtt: [EvictQueue, Arn] }
          batchSize: 1
          maximumConcurrency: 8
          functionResponseType: ReportBatchItemFailures
      # Wide work has a queue of its own, so that no eviction which is due waits behind it.
      - sqs:
          arn: { Fn::GetAtt: [FanOutQueue, Arn] }
          batchSize: 1
          maximumConcurrency: 4
          functionResponseType: ReportBatchItemFailures

  upgrade-node:
    <<: *consumer
    handler: dist/functions/upgrade-node.handler
    package: { patterns: [dist/functions/upgrade-node.mjs] }
    role: UpgradeNodeRole
    timeout: 60
    events:
      - sqs:
          arn: { Fn::GetAtt: [UpgradeNodeQueue, Arn] }
          batchSize: 1
          maximumConcurrency: 8
          functionResponseType: ReportBatchItemFailures

  repair-machine:
    <<: *consumer
    handler: dist/functions/repair-machine.handler
    package: { patterns: [dist/functions/repair-machine.mjs] }
    condition: AwsRepair
    role: RepairMachineRole
    timeout: 60
    events:
      - sqs:
          arn: { Fn::GetAtt: [RepairMachineQueue, Arn] }
          batchSize: 1
          maximumConcurrency: 2
          functionResponseType: ReportBatchItemFailures

  scheduled-maintenance:
    <<: *async
    handler: dist/functions/scheduled-maintenance.handler
    package: { patterns: [dist/functions/scheduled-maintenance.mjs] }
    condition: AwsRepair
    role: ScheduledMaintenanceRole
    timeout: 60
    events:
      - schedule: rate(15 minutes)
      # On the default bus.
      - eventBridge:
          name: ${self:custom.stack}-aws-health
          retryPolicy: { maximumEventAge: 900, maximumRetryAttempts: 20 }
          deadLetterQueueArn: { Fn::GetAtt: [DeadLettersQueue, Arn] }
          pattern:
            source: [aws.health]
            detail-type: [AWS Health Event]
            detail: { service: [EC2], eventTypeCategory: [scheduledChange] }

  alerts:
    handler: dist/functions/alerts.handler
    package: { patterns: [dist/functions/alerts.mjs] }
    condition: ReadsAlerts
    role: AlertsRole
    memorySize: 256
    timeout: 90
    # The next minute's invocation is the retry.
    maximumEventAge: 60
    maximumRetryAttempts: 0
    environment:
      DROVER_ALERTS_SECRET: ${param:alertsSecret}
    events:
      - schedule: rate(1 minute)

  recount:
    <<: *consumer
    handler: dist/functions/recount.handler
    package: { patterns: [dist/functions/recount.mjs] }
    role: RecountRole
    timeout: 120
    events:
      - sqs:
          arn: { Fn::GetAtt: [RecountQueue, Arn] }
          batchSize: 1
          maximumConcurrency: 4
          functionResponseType: ReportBatchItemFailures

  chat:
    handler: dist/functions/chat.handler
    package: { patterns: [dist/functions/chat.mjs] }
    condition: HasWebhook
    role: ChatRole
    timeout: 30
    recursiveLoop: Allow
    environment:
      DROVER_WEBHOOK_SECRET: ${param:webhookSecret}
    events:
      - sqs:
          arn: { Fn::GetAtt: [ChatQueue, Arn] }
          batchSize: 1
          maximumConcurrency: 8
          functionResponseType: ReportBatchItemFailures

  reconcile:
    <<: *async
    handler: dist/functions/reconcile.handler
    package: { patterns: [dist/functions/reconcile.mjs] }
    role: ReconcileRole
    timeout: 110
    maximumRetryAttempts: 1
    events:
      - schedule: rate(2 minutes)
      - eventBridge:
          <<: *rule
          pattern: { source: [drover.cluster], detail-type: [PolicyChanged] }

resources:
  - ${file(shared/aws/stack/table.yml)}
  - ${file(shared/aws/stack/messaging.yml)}
  - Resources: ${file(shared/aws/stack/roles.yml):roles}
  - ${file(shared/aws/stack/cluster-access.yml)}
  - ${file(shared/aws/stack/aws-provider.yml)}
  - ${file(shared/aws/stack/chat.yml)}
  - ${file(shared/aws/stack/alerts.yml)}
  - ${file(shared/aws/stack/alarms.yml)}
  - ${file(shared/aws/stack/dashboard.yml)}
