# One role for each function, with only what it calls. test/support/iam.ts holds every test's calls to these.
# serverless.yml takes only `roles`; `parts` is what they are made of.
parts:
  role: &role
    AssumeRolePolicyDocument:
      Version: "2012-10-17"
      Statement: [{ Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }]
  clusterRole: &cluster-role
    <<: *role
    # Lambda makes a function's network interfaces with the function's role.
    ManagedPolicyArns:
      Fn::If:
        - InVpc
        - [{ Fn::Sub: "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaENIManagementAccess" }]
        - Ref: AWS::NoValue
  statements:
    - &log { Effect: Allow, Action: [logs:CreateLogStream, logs:PutLogEvents] }
    - &use-table
      Effect: Allow
      Action:
        - dynamodb:GetItem
        - dynamodb:BatchGetItem
        - dynamodb:Query
        - dynamodb:PutItem
        - dynamodb:DeleteItem
      Resource: { Fn::GetAtt: [Table, Arn] }
    # Look-ups and the history are written in batches.
    - &batch-write { Effect: Allow, Action: dynamodb:BatchWriteItem, Resource: { Fn::GetAtt: [Table, Arn] } }
    - &publish { Effect: Allow, Action: events:PutEvents, Resource: { Fn::GetAtt: [Bus, Arn] } }
    - &set-aside { Effect: Allow, Action: sqs:SendMessage, Resource: { Fn::GetAtt: [DeadLettersQueue, Arn] } }
    - &queue-evictions
      Effect: Allow
      Action: sqs:SendMessage
      Resource: [{ Fn::GetAtt: [EvictQueue, Arn] }, { Fn::GetAtt: [FanOutQueue, Arn] }]
    - &queue-upgrades { Effect: Allow, Action: sqs:SendMessage, Resource: { Fn::GetAtt: [UpgradeNodeQueue, Arn] } }
    - &queue-recounts { Effect: Allow, Action: sqs:SendMessage, Resource: { Fn::GetAtt: [RecountQueue, Arn] } }
    - &consume { Effect: Allow, Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes] }
    - &schedule
      Effect: Allow
      Action: scheduler:CreateSchedule
      Resource:
        Fn::Sub: arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${ScheduleGroup}/*
    - &pass-scheduler-role
      Effect: Allow
      Action: iam:PassRole
      Resource: { Fn::GetAtt: [SchedulerRole, Arn] }
      Condition: { StringEquals: { iam:PassedToService: scheduler.amazonaws.com } }
    - &find-cluster
      Fn::If:
        - OnEks
        - Effect: Allow
          Action: eks:DescribeCluster
          Resource:
            Fn::Sub: arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${param:cluster}
        - { Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: "${param:kubeconfigSecret}" }
    # Lambda asks for this too, and the managed policy lacks it. EC2 cannot limit it to a resource.
    - &find-subnets
      Fn::If: [InVpc, { Effect: Allow, Action: ec2:DescribeSubnets, Resource: "*" }, { Ref: AWS::NoValue }]
    # Neither service can limit a `Describe` to a resource.
    - &describe
      Effect: Allow
      Resource: "*"
      Condition: { StringEquals: { aws:RequestedRegion: { Ref: AWS::Region } } }
    - &if-owned
      Effect: Allow
      Condition: { StringEquals: "${ownedBy:${param:cluster}}" }

roles:
  WatchRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *cluster-role
      Policies:
        - PolicyName: watch
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [WatchLogGroup, Arn] } }
              - *use-table
              - *batch-write
              - *publish
              - *find-cluster
              - *find-subnets

  SliceTaintedRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *role
      Policies:
        - PolicyName: slice-tainted
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [SliceDashtaintedLogGroup, Arn] } }
              - *use-table
              - *batch-write
              - *publish
              - *set-aside
              - *queue-evictions
              - *schedule
              - *pass-scheduler-role
              - *queue-upgrades
              - *queue-recounts

  ClaimChangedRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *role
      Policies:
        - PolicyName: claim-changed
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [ClaimDashchangedLogGroup, Arn] } }
              - *use-table
              - *batch-write
              - *publish
              - *set-aside
              - *queue-evictions
              - *schedule
              - *pass-scheduler-role

  PodChangedRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *role
      Policies:
        - PolicyName: pod-changed
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [PodDashchangedLogGroup, Arn] } }
              - *use-table
              - *batch-write
              - *publish
              - *set-aside
              - *queue-evictions
              - *schedule
              - *pass-scheduler-role
              - *queue-upgrades
              - *queue-recounts

  NodeLabelChangedRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *role
      Policies:
        - PolicyName: node-label-changed
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [NodeDashlabelDashchangedLogGroup, Arn] } }
              - *use-table
              - *set-aside
              - *queue-upgrades
              - *queue-recounts

  NodeStateChangedRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *role
      Policies:
        - PolicyName: node-state-changed
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [NodeDashstateDashchangedLogGroup, Arn] } }
              - *use-table
              - *set-aside
              - *queue-upgrades
              - *queue-recounts

  DaemonSetGenerationChangedRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *role
      Policies:
        - PolicyName: daemonset-generation-changed
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [DaemonsetDashgenerationDashchangedLogGroup, Arn] } }
              - *use-table
              - *batch-write
              - *publish
              - *set-aside
              - *queue-recounts

  PoolChangedRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *role
      Policies:
        - PolicyName: pool-changed
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [PoolDashchangedLogGroup, Arn] } }
              - *use-table
              - *set-aside
              - *queue-recounts

  EvictRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *cluster-role
      Policies:
        - PolicyName: evict
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [EvictLogGroup, Arn] } }
              - { <<: *consume, Resource: { Fn::GetAtt: [EvictQueue, Arn] } }
              - { <<: *consume, Resource: { Fn::GetAtt: [FanOutQueue, Arn] } }
              - *use-table
              - *batch-write
              - *publish
              - *set-aside
              - *queue-evictions
              - *schedule
              - *pass-scheduler-role
              - *find-cluster
              - *find-subnets

  UpgradeNodeRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *cluster-role
      Policies:
        - PolicyName: upgrade-node
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [UpgradeDashnodeLogGroup, Arn] } }
              - { <<: *consume, Resource: { Fn::GetAtt: [UpgradeNodeQueue, Arn] } }
              - *use-table
              - *batch-write
              - *publish
              - *set-aside
              - *queue-upgrades
              - *queue-recounts
              - Fn::If:
                  - AwsRepair
                  - { Effect: Allow, Action: sqs:SendMessage, Resource: { Fn::GetAtt: [RepairMachineQueue, Arn] } }
                  - Ref: AWS::NoValue
              - *find-cluster
              - *find-subnets

  RepairMachineRole:
    Type: AWS::IAM::Role
    Condition: AwsRepair
    Properties:
      <<: *cluster-role
      Policies:
        - PolicyName: repair-machine
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [RepairDashmachineLogGroup, Arn] } }
              - { <<: *consume, Resource: { Fn::GetAtt: [RepairMachineQueue, Arn] } }
              - *use-table
              - *batch-write
              - *publish
              - *set-aside
              - *queue-upgrades
              - *find-cluster
              - *find-subnets
              - { <<: *describe, Action: [ec2:DescribeInstanceStatus, autoscaling:DescribeAutoScalingInstances] }
              - <<: *if-owned
                Action: ec2:RebootInstances
                Resource:
                  Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - <<: *if-owned
                Action: autoscaling:TerminateInstanceInAutoScalingGroup
                Resource:
                  Fn::Sub: arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*

  ScheduledMaintenanceRole:
    Type: AWS::IAM::Role
    Condition: AwsRepair
    Properties:
      <<: *role
      Policies:
        - PolicyName: scheduled-maintenance
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [ScheduledDashmaintenanceLogGroup, Arn] } }
              - *use-table
              - *set-aside
              - *queue-upgrades
              - { <<: *describe, Action: ec2:DescribeInstanceStatus }

  AlertsRole:
    Type: AWS::IAM::Role
    Condition: ReadsAlerts
    Properties:
      <<: *cluster-role
      Policies:
        - PolicyName: alerts
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [AlertsLogGroup, Arn] } }
              - *use-table
              - *batch-write
              - *queue-upgrades
              - *find-subnets
              - Fn::If:
                  - HasAlertsSecret
                  - { Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: "${param:alertsSecret}" }
                  - Ref: AWS::NoValue
              - Fn::If:
                  - HasAlertsWorkspace
                  - Effect: Allow
                    Action: [aps:ListAlerts, aps:ListAlertManagerAlerts]
                    Resource: ${param:alertsWorkspace}
                  - Ref: AWS::NoValue

  RecountRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *cluster-role
      Policies:
        - PolicyName: recount
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [RecountLogGroup, Arn] } }
              - { <<: *consume, Resource: { Fn::GetAtt: [RecountQueue, Arn] } }
              - *use-table
              - *batch-write
              - *publish
              - *set-aside
              - *queue-upgrades
              - *queue-recounts
              - *find-cluster
              - *find-subnets

  ReconcileRole:
    Type: AWS::IAM::Role
    Properties:
      <<: *role
      Policies:
        - PolicyName: reconcile
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [ReconcileLogGroup, Arn] } }
              - *use-table
              - *batch-write
              - *publish
              - *set-aside
              - *queue-evictions
              - *queue-upgrades
              - *queue-recounts

  ChatRole:
    Type: AWS::IAM::Role
    Condition: HasWebhook
    Properties:
      <<: *role
      Policies:
        - PolicyName: chat
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { <<: *log, Resource: { Fn::GetAtt: [ChatLogGroup, Arn] } }
              - { <<: *consume, Resource: { Fn::GetAtt: [ChatQueue, Arn] } }
              - *use-table
              - *set-aside
              - { Effect: Allow, Action: sqs:SendMessage, Resource: { Fn::GetAtt: [ChatQueue, Arn] } }
              - { Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: "${param:webhookSecret}" }
