# The function that polls alerts exists only with the parameter alerts. Its role stands beside the others.
Conditions:
  ReadsAlerts: { Fn::Equals: ["alerts=${param:alerts}", alerts=true] }
  HasAlertsSecret: { Fn::Not: [{ Fn::Equals: ["${param:alertsSecret}", ""] }] }
  HasAlertsWorkspace: { Fn::Not: [{ Fn::Equals: ["${param:alertsWorkspace}", ""] }] }

Resources:
  UnreadableAlertsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: ReadsAlerts
    Properties:
      AlarmName: ${self:custom.stack}-unreadable-alerts
      AlarmDescription: Drover cannot read Alertmanager or Prometheus, and sees no new alert. "drover status" says why.
      Namespace: Drover
      MetricName: drover_alerts_unreadable
      Dimensions:
        - { Name: service, Value: "${self:custom.stack}" }
        - { Name: cluster, Value: "${param:cluster}" }
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [{ Ref: AlarmTopic }]
      OKActions: [{ Ref: AlarmTopic }]
