AWSTemplateFormatVersion: "2010-09-09"
Description: Memory API's alarms and dashboard

Parameters:
  Stack: {Type: String}
  ApiId: {Type: String}
  LogGroup: {Type: String}
  Email: {Type: String, Default: ""}
  AgentApi: {Type: String}
  ProxyName: {Type: String}

Conditions:
  HasAgentApi: !Equals [!Ref AgentApi, "true"]
  HasProxy: !Not [!Equals [!Ref ProxyName, ""]]
  HasEmail: !Not [!Equals [!Ref Email, ""]]

Resources:
  Topic:
    Type: AWS::SNS::Topic
  Subscription:
    Type: AWS::SNS::Subscription
    Condition: HasEmail
    Properties: {TopicArn: !Ref Topic, Protocol: email, Endpoint: !Ref Email}

  ServerErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-ServerErrors
      AlarmDescription: Over 1% of replies are 5xx. See docs/monitoring.md.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref ApiId}]
      Statistic: Average
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 0.01
      Period: 60
      DatapointsToAlarm: 3
      EvaluationPeriods: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  Latency:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-Latency
      AlarmDescription: One request in 100 takes over 2 s. See docs/monitoring.md.
      Namespace: AWS/ApiGateway
      MetricName: Latency
      Dimensions: [{Name: ApiId, Value: !Ref ApiId}]
      ExtendedStatistic: p99
      EvaluateLowSampleCountPercentile: ignore
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 2000
      Period: 300
      DatapointsToAlarm: 3
      EvaluationPeriods: 3
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  FailClosedRefusals:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-FailClosedRefusals
      AlarmDescription: Requests are refused because Redis or Secrets Manager is out of reach. See docs/monitoring.md.
      Namespace: MemoryApi
      MetricName: FailClosedRefusals
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      DatapointsToAlarm: 2
      EvaluationPeriods: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  ChainFailures:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-ChainFailures
      AlarmDescription: Sui gives no usable answer. See docs/monitoring.md.
      Namespace: MemoryApi
      MetricName: ChainFailures
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      DatapointsToAlarm: 3
      EvaluationPeriods: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  FeedBroken:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-FeedBroken
      AlarmDescription: The feed has stopped following the relayer's table. Run memory-api attach.
      Namespace: MemoryApi
      MetricName: FeedBroken
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Maximum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      DatapointsToAlarm: 1
      EvaluationPeriods: 1
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  FeedDiffers:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-FeedDiffers
      AlarmDescription: An owner's feed differs from its sources. See docs/monitoring.md.
      Namespace: MemoryApi
      MetricName: FeedDifferences
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 3600
      DatapointsToAlarm: 1
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  OutboxDeep:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-OutboxDeep
      AlarmDescription: A million changes wait to be published. See docs/monitoring.md.
      Namespace: MemoryApi
      MetricName: OutboxDepth
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Maximum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1000000
      Period: 300
      DatapointsToAlarm: 3
      EvaluationPeriods: 3
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  OutboxStuck:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-OutboxStuck
      AlarmDescription: A change has waited ten minutes to be published. See docs/monitoring.md.
      Namespace: MemoryApi
      MetricName: OutboxAge
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Maximum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 600
      Period: 300
      DatapointsToAlarm: 2
      EvaluationPeriods: 2
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  SignalsLate:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-SignalsLate
      AlarmDescription: A signal has waited 45 seconds for the notifier. See docs/monitoring.md.
      Namespace: MemoryApi
      MetricName: SignalLag
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Maximum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 45
      Period: 60
      DatapointsToAlarm: 3
      EvaluationPeriods: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  BlobsMissing:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-BlobsMissing
      AlarmDescription: Some memories' blobs are not on chain. See docs/monitoring.md.
      Namespace: MemoryApi
      MetricName: BlobsMissing
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 3600
      DatapointsToAlarm: 1
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  ProxyPinned:
    Type: AWS::CloudWatch::Alarm
    Condition: HasProxy
    Properties:
      AlarmName: !Sub ${Stack}-ProxyPinned
      AlarmDescription: RDS Proxy cannot share some connections. See docs/monitoring.md.
      Namespace: AWS/RDS
      MetricName: DatabaseConnectionsCurrentlySessionPinned
      Dimensions: [{Name: ProxyName, Value: !Ref ProxyName}]
      Statistic: Maximum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 300
      DatapointsToAlarm: 3
      EvaluationPeriods: 3
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  SweepStalled:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-SweepStalled
      AlarmDescription: Maintenance is not running, or is far behind. See docs/monitoring.md.
      Namespace: MemoryApi
      MetricName: OldestUncheckedAge
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Maximum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3600
      Period: 300
      DatapointsToAlarm: 3
      EvaluationPeriods: 3
      TreatMissingData: breaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  SweepFailures:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-SweepFailures
      AlarmDescription: Maintenance jobs keep failing. See docs/monitoring.md.
      Namespace: MemoryApi
      MetricName: SweepFailures
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 300
      DatapointsToAlarm: 6
      EvaluationPeriods: 6
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  IndexerBehind:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-IndexerBehind
      AlarmDescription: A text has waited an hour to be embedded, or the indexer is not running. See docs/monitoring.md.
      Namespace: MemoryApi
      MetricName: OldestWaitingTextAge
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Maximum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3600
      Period: 300
      DatapointsToAlarm: 3
      EvaluationPeriods: 3
      TreatMissingData: !If [HasAgentApi, breaching, notBreaching]
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  EmbeddingFailures:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${Stack}-EmbeddingFailures
      AlarmDescription: The model fails, so recall is by words alone. See docs/monitoring.md.
      Namespace: MemoryApi
      MetricName: EmbeddingFailures
      Dimensions: [{Name: Stack, Value: !Ref Stack}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 300
      DatapointsToAlarm: 2
      EvaluationPeriods: 2
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      # Dashboards are global, and one stack name can be used in several Regions.
      DashboardName: !Sub ${Stack}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "alarm", "width": 24, "height": 3, "properties": {"title": "Alarms", "alarms": [
            "${ServerErrors.Arn}",
            "${Latency.Arn}",
            "${FailClosedRefusals.Arn}",
            "${ChainFailures.Arn}",
            "${FeedBroken.Arn}",
            "${FeedDiffers.Arn}",
            "${OutboxDeep.Arn}",
            "${OutboxStuck.Arn}",
            "${BlobsMissing.Arn}",
            "${SweepStalled.Arn}",
            "${SweepFailures.Arn}",
            "${IndexerBehind.Arn}",
            "${EmbeddingFailures.Arn}"]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Requests", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["AWS/ApiGateway", "Count", "ApiId", "${ApiId}"],
            ["AWS/ApiGateway", "4xx", "ApiId", "${ApiId}"],
            ["AWS/ApiGateway", "5xx", "ApiId", "${ApiId}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Latency (ms)", "region": "${AWS::Region}", "stat": "p99", "period": 60, "metrics": [
            ["AWS/ApiGateway", "Latency", "ApiId", "${ApiId}", {"label": "gateway p99"}],
            ["AWS/ApiGateway", "Latency", "ApiId", "${ApiId}", {"label": "gateway p50", "stat": "p50"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Refusals and failures", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["MemoryApi", "RateLimited", "Stack", "${Stack}"],
            ["MemoryApi", "FailClosedRefusals", "Stack", "${Stack}"],
            ["MemoryApi", "ChainFailures", "Stack", "${Stack}"],
            ["MemoryApi", "UnknownLookupsRefused", "Stack", "${Stack}"],
            ["MemoryApi", "InternalErrors", "Stack", "${Stack}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Sweep lag (s)", "region": "${AWS::Region}", "stat": "Maximum", "period": 300, "metrics": [
            ["MemoryApi", "OldestUncheckedAge", "Stack", "${Stack}"],
            ["MemoryApi", "OldestUnresolvedAge", "Stack", "${Stack}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Sweep", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
            ["MemoryApi", "OwnersChecked", "Stack", "${Stack}"],
            ["MemoryApi", "RowsResolved", "Stack", "${Stack}"],
            ["MemoryApi", "BlobsMissing", "Stack", "${Stack}"],
            ["MemoryApi", "SweepFailures", "Stack", "${Stack}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Housekeeping", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
            ["MemoryApi", "BacklogPublished", "Stack", "${Stack}"],
            ["MemoryApi", "TombstonesPurged", "Stack", "${Stack}"],
            ["MemoryApi", "LapsesPublished", "Stack", "${Stack}"]]}},
          {"type": "log", "width": 8, "height": 6, "properties": {
           "title": "Handlers' latency (ms)", "region": "${AWS::Region}", "view": "timeSeries",
           "query": "SOURCE '${LogGroup}' | filter ispresent(Latency) | stats pct(Latency, 99) as p99 by bin(1m)"}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Changes waiting to be published", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
            ["MemoryApi", "OutboxDepth", "Stack", "${Stack}"],
            ["MemoryApi", "OutboxAge", "Stack", "${Stack}", {"yAxis": "right"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Texts waiting to be embedded", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
            ["MemoryApi", "TextsWaiting", "Stack", "${Stack}"],
            ["MemoryApi", "OldestWaitingTextAge", "Stack", "${Stack}", {"yAxis": "right"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Signals", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["MemoryApi", "SignalsSent", "Stack", "${Stack}"],
            ["MemoryApi", "WebhookFailures", "Stack", "${Stack}"],
            ["MemoryApi", "NotifierFailures", "Stack", "${Stack}"],
            ["MemoryApi", "SignalLag", "Stack", "${Stack}", {"yAxis": "right", "stat": "Maximum"}]]}},
          {"type": "log", "width": 24, "height": 6, "properties": {
           "title": "Why requests failed", "region": "${AWS::Region}", "view": "table",
           "query": "SOURCE '${LogGroup}' | filter status >= 400 | stats count(*) as requests by status, route, reason | sort requests desc"}}
        ]}

Outputs:
  TopicArn: {Value: !Ref Topic}
  DashboardName: {Value: !Ref Dashboard}
