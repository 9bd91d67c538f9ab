AWSTemplateFormatVersion: "2010-09-09"
Description: A CloudWatch dashboard for one Cairn stack.

Parameters:
  CairnStack:
    Type: String
    Default: cairn
    AllowedPattern: "[A-Za-z][A-Za-z0-9-]*"
    Description: The Cairn stack, in this account and region.

Resources:
  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      # Dashboards of all regions share one namespace.
      DashboardName: !Sub ${CairnStack}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Progress (waits are not errors)", "region": "${AWS::Region}", "stat": "Sum", "period": 60,
            "metrics": [
              ["Cairn", "Dispatches", "Stack", "${CairnStack}"],
              ["Cairn", "Waits", "Stack", "${CairnStack}"]
            ]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Trouble", "region": "${AWS::Region}", "stat": "Sum", "period": 60,
            "metrics": [
              ["Cairn", "Errors", "Stack", "${CairnStack}"],
              ["Cairn", "Failures", "Stack", "${CairnStack}"],
              ["Cairn", "StalledRuns", "Stack", "${CairnStack}"]
            ]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Messages set aside", "region": "${AWS::Region}", "stat": "Sum", "period": 60,
            "metrics": [
              ["Cairn", "DeadLetters", "Stack", "${CairnStack}"],
              ["Cairn", "StaleTokens", "Stack", "${CairnStack}"],
              ["Cairn", "LostReleases", "Stack", "${CairnStack}"]
            ]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Messages waiting", "region": "${AWS::Region}", "stat": "Maximum", "period": 60,
            "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${CairnStack}-commands"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${CairnStack}-callbacks"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${CairnStack}-work"]
            ]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Oldest message (seconds)", "region": "${AWS::Region}", "stat": "Maximum", "period": 60,
            "metrics": [
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${CairnStack}-commands"],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${CairnStack}-callbacks"],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${CairnStack}-work"]
            ]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Dead letters", "region": "${AWS::Region}", "stat": "Maximum", "period": 60,
            "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${CairnStack}-commands-dlq"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${CairnStack}-callbacks-dlq"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${CairnStack}-work-dlq"]
            ]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "period": 60,
            "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${CairnStack}-commands"],
              ["AWS/Lambda", "Errors", "FunctionName", "${CairnStack}-callbacks"],
              ["AWS/Lambda", "Errors", "FunctionName", "${CairnStack}-worker"],
              ["AWS/Lambda", "Errors", "FunctionName", "${CairnStack}-sweeper"]
            ]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Function throttles", "region": "${AWS::Region}", "stat": "Sum", "period": 60,
            "metrics": [
              ["AWS/Lambda", "Throttles", "FunctionName", "${CairnStack}-commands"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${CairnStack}-callbacks"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${CairnStack}-worker"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${CairnStack}-sweeper"]
            ]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Function duration, p99 (ms)", "region": "${AWS::Region}", "stat": "p99", "period": 60,
            "metrics": [
              ["AWS/Lambda", "Duration", "FunctionName", "${CairnStack}-commands"],
              ["AWS/Lambda", "Duration", "FunctionName", "${CairnStack}-callbacks"],
              ["AWS/Lambda", "Duration", "FunctionName", "${CairnStack}-worker"],
              ["AWS/Lambda", "Duration", "FunctionName", "${CairnStack}-sweeper"]
            ]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Invocations", "region": "${AWS::Region}", "stat": "Sum", "period": 60,
            "metrics": [
              ["AWS/Lambda", "Invocations", "FunctionName", "${CairnStack}-commands"],
              ["AWS/Lambda", "Invocations", "FunctionName", "${CairnStack}-callbacks"],
              ["AWS/Lambda", "Invocations", "FunctionName", "${CairnStack}-worker"],
              ["AWS/Lambda", "Invocations", "FunctionName", "${CairnStack}-sweeper"]
            ]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Table capacity used", "region": "${AWS::Region}", "stat": "Sum", "period": 60,
            "metrics": [
              ["AWS/DynamoDB", "ConsumedReadCapacityUnits", "TableName", "${CairnStack}"],
              ["AWS/DynamoDB", "ConsumedWriteCapacityUnits", "TableName", "${CairnStack}"]
            ]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Table contention", "region": "${AWS::Region}", "stat": "Sum", "period": 60,
            "metrics": [
              ["AWS/DynamoDB", "ReadThrottleEvents", "TableName", "${CairnStack}"],
              ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${CairnStack}"],
              ["AWS/DynamoDB", "TransactionConflict", "TableName", "${CairnStack}"]
            ]}},
          {"type": "log", "width": 24, "height": 8, "properties": {
            "title": "Latest errors", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '/aws/lambda/${CairnStack}-commands' | SOURCE '/aws/lambda/${CairnStack}-callbacks' | SOURCE '/aws/lambda/${CairnStack}-worker' | SOURCE '/aws/lambda/${CairnStack}-sweeper' | filter level = 'ERROR' | fields @timestamp, run, resource, msg, @message | sort @timestamp desc | limit 50"
          }}
        ]}

Outputs:
  DashboardName:
    Description: The dashboard's name in the CloudWatch console.
    Value: !Ref Dashboard
