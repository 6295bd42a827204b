AWSTemplateFormatVersion: "2010-09-09"
Description: RDS Proxy, which lets many functions share few connections

Parameters:
  VpcId: {Type: String}
  SubnetIds: {Type: CommaDelimitedList}
  ClientGroupId: {Type: String}
  DatabaseGroupId: {Type: String}
  InstanceId: {Type: String}
  ReaderSecretArn: {Type: String}
  WriterSecretArn: {Type: String}

Resources:
  Proxy:
    Type: AWS::RDS::DBProxy
    Properties:
      # The end of the stack's id. Its name may be too long, or hold characters that RDS refuses.
      DBProxyName: !Sub
        - memory-api-${Id}
        - Id: !Select [4, !Split ["-", !Select [2, !Split ["/", !Ref AWS::StackId]]]]
      EngineFamily: POSTGRESQL
      RequireTLS: true
      IdleClientTimeout: 300
      RoleArn: !GetAtt Role.Arn
      Auth:
        - AuthScheme: SECRETS
          SecretArn: !Ref ReaderSecretArn
          IAMAuth: DISABLED
          ClientPasswordAuthType: POSTGRES_SCRAM_SHA_256
        - AuthScheme: SECRETS
          SecretArn: !Ref WriterSecretArn
          IAMAuth: DISABLED
          ClientPasswordAuthType: POSTGRES_SCRAM_SHA_256
      VpcSubnetIds: !Ref SubnetIds
      VpcSecurityGroupIds: [!GetAtt Group.GroupId]

  Target:
    Type: AWS::RDS::DBProxyTargetGroup
    DependsOn: ToDatabase
    Properties:
      DBProxyName: !Ref Proxy
      TargetGroupName: default
      DBInstanceIdentifiers: [!Ref InstanceId]
      ConnectionPoolConfigurationInfo:
        # The rest are for the maintenance and admin functions, which connect directly.
        MaxConnectionsPercent: 80
        MaxIdleConnectionsPercent: 40
        # A request gives up before 3 s.
        ConnectionBorrowTimeout: 3

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: rds.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: secrets
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref ReaderSecretArn, !Ref WriterSecretArn]

  Group:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Memory API database proxy
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - {SourceSecurityGroupId: !Ref ClientGroupId, IpProtocol: tcp, FromPort: 5432, ToPort: 5432}
  ToDatabase:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: !Ref DatabaseGroupId
      SourceSecurityGroupId: !GetAtt Group.GroupId
      IpProtocol: tcp
      FromPort: 5432
      ToPort: 5432

Outputs:
  Url: {Value: !Sub "postgresql://${Proxy.Endpoint}:5432/memory"}
  Name: {Value: !Ref Proxy}
