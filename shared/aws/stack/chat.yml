# Chat exists only with the parameter webhookSecret. Its role stands beside the others.
Conditions:
  HasWebhook: { Fn::Not: [{ Fn::Equals: ["${param:webhookSecret}", ""] }] }

Resources:
  ChatQueue:
    Type: AWS::SQS::Queue
    Condition: HasWebhook
    Properties:
      QueueName: ${self:custom.stack}-chat
      VisibilityTimeout: 180
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: { Fn::GetAtt: [DeadLettersQueue, Arn] }, maxReceiveCount: 5 }

  ChatRule:
    Type: AWS::Events::Rule
    Condition: HasWebhook
    Properties:
      Name: ${self:custom.stack}-chat
      EventBusName: { Ref: Bus }
      EventPattern:
        source: [drover]
        detail-type:
          - PodEvicted
          - BreakerTripped
          - NodeUpgradeFailed
          - ActionRequired
          - RolloutChanged
          - RolloutStalled
          - RepairBlocked
          - RepairStarted
          - RepairHeld
          - RepairFinished
          - ControlChanged
      Targets:
        - Id: chat
          Arn: { Fn::GetAtt: [ChatQueue, Arn] }
          DeadLetterConfig: { Arn: { Fn::GetAtt: [DeadLettersQueue, Arn] } }

  ChatQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: HasWebhook
    Properties:
      Queues: [{ Ref: ChatQueue }]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sqs:SendMessage
            Resource: { Fn::GetAtt: [ChatQueue, Arn] }
            Condition: { ArnEquals: { aws:SourceArn: { Fn::GetAtt: [ChatRule, Arn] } } }
