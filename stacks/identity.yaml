AWSTemplateFormatVersion: "2010-09-09"
Description: Memory API's secrets, and which functions may read each

Parameters:
  RoleSuffix:
    Type: String
    Description: Keeps the PostgreSQL roles of two stacks on one server apart
  LogGroupArn: {Type: String}
  DatabaseAdminSecretArn: {Type: String}
  DatabaseArn: {Type: String, Default: ""}
  CacheSecretArn: {Type: String, Default: ""}
  SuiSecretArn: {Type: String, Default: ""}
  OidcSecretArn: {Type: String, Default: ""}
  TokenSecretArn: {Type: String, Default: ""}
  CredentialArn: {Type: String, Default: ""}
  EmbeddingModel: {Type: String, Default: none}
  SocketsId: {Type: String}

Conditions:
  UsesBedrock: !Equals [!Ref EmbeddingModel, "amazon.titan-embed-text-v2:0"]
  HasOwnDatabase: !Not [!Equals [!Ref DatabaseArn, ""]]
  HasCacheSecret: !Not [!Equals [!Ref CacheSecretArn, ""]]
  HasSuiSecret: !Not [!Equals [!Ref SuiSecretArn, ""]]
  HasOidcSecret: !Not [!Equals [!Ref OidcSecretArn, ""]]
  MakesTokenSecret: !Equals [!Ref TokenSecretArn, ""]
  MakesCredential: !Equals [!Ref CredentialArn, ""]

Resources:
  ReaderSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Memory API's reader role in PostgreSQL
      GenerateSecretString:
        SecretStringTemplate: !Sub '{"username": "memory_api_reader_${RoleSuffix}"}'
        GenerateStringKey: password
        PasswordLength: 64
        ExcludePunctuation: true
  WriterSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Memory API's writer role in PostgreSQL
      GenerateSecretString:
        SecretStringTemplate: !Sub '{"username": "memory_api_writer_${RoleSuffix}"}'
        GenerateStringKey: password
        PasswordLength: 64
        ExcludePunctuation: true
  MaintenanceSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Memory API's maintenance role in PostgreSQL
      GenerateSecretString:
        SecretStringTemplate: !Sub '{"username": "memory_api_maintenance_${RoleSuffix}"}'
        GenerateStringKey: password
        PasswordLength: 64
        ExcludePunctuation: true
  TokenSecret:
    Type: AWS::SecretsManager::Secret
    Condition: MakesTokenSecret
    Properties:
      Description: Signs Memory API's owner tokens
      GenerateSecretString: {PasswordLength: 64, ExcludePunctuation: true}
  Credential:
    Type: AWS::SecretsManager::Secret
    Condition: MakesCredential
    Properties:
      Description: Lets a console ask Memory API for owner tokens
      GenerateSecretString: {PasswordLength: 64, ExcludePunctuation: true}

  EveryFunction:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !Ref LogGroupArn
          # Lambda needs these, on every resource, to join a VPC.
          - Effect: Allow
            Action:
              - ec2:AssignPrivateIpAddresses
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
          # The functions' own code, whose calls carry this key, does not.
          - Effect: Deny
            Action: ec2:*
            Resource: "*"
            Condition: {ArnLike: {lambda:SourceFunctionArn: !Sub "arn:${AWS::Partition}:lambda:*:*:function:*"}}
          # For a supplied secret under the operator's own key. It opens no secret by itself.
          - Effect: Allow
            Action: kms:Decrypt
            Resource: "*"
            Condition: {StringEquals: {kms:ViaService: !Sub "secretsmanager.${AWS::Region}.amazonaws.com"}}

  ReaderRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: secrets
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref ReaderSecret
                  - !If [HasCacheSecret, !Ref CacheSecretArn, !Ref AWS::NoValue]
                  - !If [HasSuiSecret, !Ref SuiSecretArn, !Ref AWS::NoValue]
                  - !If [MakesTokenSecret, !Ref TokenSecret, !Ref TokenSecretArn]

  AccessRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: secrets
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref ReaderSecret
                  - !If [HasCacheSecret, !Ref CacheSecretArn, !Ref AWS::NoValue]
                  - !If [HasSuiSecret, !Ref SuiSecretArn, !Ref AWS::NoValue]
                  - !If [MakesTokenSecret, !Ref TokenSecret, !Ref TokenSecretArn]
                  - !If [MakesCredential, !Ref Credential, !Ref CredentialArn]

  WriterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: secrets
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref WriterSecret
                  - !If [HasCacheSecret, !Ref CacheSecretArn, !Ref AWS::NoValue]
                  - !If [HasOidcSecret, !Ref OidcSecretArn, !Ref AWS::NoValue]
              - !If
                - UsesBedrock
                - Effect: Allow
                  Action: bedrock:InvokeModel
                  Resource: !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}::foundation-model/${EmbeddingModel}
                - !Ref AWS::NoValue

  ConsoleRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: secrets
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref WriterSecret
                  - !If [HasCacheSecret, !Ref CacheSecretArn, !Ref AWS::NoValue]
                  - !If [HasSuiSecret, !Ref SuiSecretArn, !Ref AWS::NoValue]
                  - !If [MakesTokenSecret, !Ref TokenSecret, !Ref TokenSecretArn]
              - !If
                - UsesBedrock
                - Effect: Allow
                  Action: bedrock:InvokeModel
                  Resource: !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}::foundation-model/${EmbeddingModel}
                - !Ref AWS::NoValue

  MaintenanceRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: secrets
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref MaintenanceSecret
                  - !If [HasSuiSecret, !Ref SuiSecretArn, !Ref AWS::NoValue]

  # It checks each watcher's credential again, as a read function would.
  NotifierRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: secrets
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref MaintenanceSecret
                  - !If [HasCacheSecret, !Ref CacheSecretArn, !Ref AWS::NoValue]
                  - !If [HasSuiSecret, !Ref SuiSecretArn, !Ref AWS::NoValue]
                  - !If [MakesTokenSecret, !Ref TokenSecret, !Ref TokenSecretArn]
              - Effect: Allow
                Action: execute-api:ManageConnections
                Resource: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketsId}/default/*/@connections/*

  IndexerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: secrets
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref MaintenanceSecret]
              - !If
                - UsesBedrock
                - Effect: Allow
                  Action: bedrock:InvokeModel
                  Resource: !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}::foundation-model/${EmbeddingModel}
                - !Ref AWS::NoValue

  AdminRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: secrets
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref DatabaseAdminSecretArn
                  - !Ref ReaderSecret
                  - !Ref WriterSecret
                  - !Ref MaintenanceSecret
                  - !If [HasCacheSecret, !Ref CacheSecretArn, !Ref AWS::NoValue]
                  - !If [HasSuiSecret, !Ref SuiSecretArn, !Ref AWS::NoValue]
                  - !If [MakesTokenSecret, !Ref TokenSecret, !Ref TokenSecretArn]
                  - !If [MakesCredential, !Ref Credential, !Ref CredentialArn]
              # `memory-api rotate`, for the secrets that this stack made.
              - Effect: Allow
                Action: secretsmanager:PutSecretValue
                Resource:
                  - !Ref ReaderSecret
                  - !Ref WriterSecret
                  - !Ref MaintenanceSecret
                  - !If [MakesTokenSecret, !Ref TokenSecret, !Ref AWS::NoValue]
                  - !If [MakesCredential, !Ref Credential, !Ref AWS::NoValue]
              - !If
                - UsesBedrock
                - Effect: Allow
                  Action: bedrock:InvokeModel
                  Resource: !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}::foundation-model/${EmbeddingModel}
                - !Ref AWS::NoValue
              # For its deletion protection.
              - !If
                - HasOwnDatabase
                - {Effect: Allow, Action: rds:ModifyDBInstance, Resource: !Ref DatabaseArn}
                - !Ref AWS::NoValue

Outputs:
  ReaderRoleArn: {Value: !GetAtt ReaderRole.Arn}
  AccessRoleArn: {Value: !GetAtt AccessRole.Arn}
  WriterRoleArn: {Value: !GetAtt WriterRole.Arn}
  ConsoleRoleArn: {Value: !GetAtt ConsoleRole.Arn}
  MaintenanceRoleArn: {Value: !GetAtt MaintenanceRole.Arn}
  NotifierRoleArn: {Value: !GetAtt NotifierRole.Arn}
  IndexerRoleArn: {Value: !GetAtt IndexerRole.Arn}
  AdminRoleArn: {Value: !GetAtt AdminRole.Arn}
  ReaderSecretArn: {Value: !Ref ReaderSecret}
  WriterSecretArn: {Value: !Ref WriterSecret}
  MaintenanceSecretArn: {Value: !Ref MaintenanceSecret}
  TokenSecretArn: {Value: !If [MakesTokenSecret, !Ref TokenSecret, !Ref TokenSecretArn]}
  CredentialArn: {Value: !If [MakesCredential, !Ref Credential, !Ref CredentialArn]}
