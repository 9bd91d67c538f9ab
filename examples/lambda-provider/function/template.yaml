AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: A Cairn provider that manages SSM parameters, with its queue.

Parameters:
  CairnStack:
    Type: String
    Default: cairn
    Description: The Cairn stack, in this account and region.

Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${CairnStack}-provider-parameters.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      # Six times the function's timeout.
      VisibilityTimeout: 180
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 10

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${CairnStack}-provider-parameters-dlq.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  Function:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../../../bin/parameters
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [arm64]
      Timeout: 30
      # Request, report, next request is a cycle, which Lambda would stop after about 16 trips.
      RecursiveLoop: Allow
      Events:
        Requests:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            FunctionResponseTypes: [ReportBatchItemFailures]
      # SAM adds the rights to read the queue and to write logs.
      Policies:
        - Statement:
            - Effect: Allow
              Action: [sqs:SendMessage]
              Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${CairnStack}-callbacks
            - Effect: Allow
              Action: [ssm:PutParameter, ssm:DeleteParameter]
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/parameters/*
