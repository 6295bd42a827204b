AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Memory API

Metadata:
  # The lint splits ExistingSubnetIds' empty default, which Rules keep from ever being used.
  cfn-lint: {config: {ignore_checks: [W1033]}}

# Every default works. docs/deploy.md explains the choices.
Parameters:
  Environment:
    Type: String
    Description: >-
      prod spans two zones, with failover and RDS Proxy. auto is prod for a stack named memory-api-prod, and dev for any other
    Default: auto
    AllowedValues: [auto, dev, prod]
  AlarmEmail:
    Type: String
    Description: Who is told of alarms
    Default: ""
    AllowedPattern: '|[^@\s]+@[^@\s]+'
  AllowedOrigins:
    Type: String
    Description: Origins that browsers may call from, separated by commas
    Default: ""
  PublicUrl:
    Type: String
    Description: The API's address, if it has a custom domain
    Default: ""
    AllowedPattern: '|https://[^\s/?#]+/?'
  TrustedProxyHops:
    Type: Number
    Description: How many proxies of your own stand in front of the API and add to X-Forwarded-For
    Default: 0
    MinValue: 0
    MaxValue: 32
  AgentApi:
    Type: String
    Description: With false there is only the read API, and no agents' routes, MCP, OAuth, console or indexer
    Default: "true"
    AllowedValues: ["true", "false"]
  TemporaryAgents:
    Type: String
    Description: Whether anyone may register a temporary agent, with no credential
    Default: "false"
    AllowedValues: ["true", "false"]
  RequestsPerSecond:
    Type: String
    Description: The gateway's throttle, for each route
    Default: auto
    AllowedPattern: auto|[1-9][0-9]*
    ConstraintDescription: must be auto, or a whole number above 0
  EmbeddingModel:
    Type: String
    Description: none, amazon.titan-embed-text-v2:0, or the ONNX model that sam build had in EMBEDDING_MODEL
    Default: Xenova/all-MiniLM-L6-v2
  Settings:
    Type: String
    Description: Any of docs/settings.md that has no parameter, as NAME=value,NAME=value
    Default: ""
    # Migration checks the rest. What may be secret is refused here, before anything stores it.
    AllowedPattern: '|(?!(.*,)?(OWNER_TOKEN_SECRET|OWNER_TOKEN_SERVICE_CREDENTIAL|OIDC_CLIENT_SECRET|SUI_GRAPHQL_HEADER|DATABASE_URL|REDIS_URL)=)\w+=(\S*[^\s,])?'
    ConstraintDescription: >-
      must be NAME=value,NAME=value with no spaces. OWNER_TOKEN_SECRET, OWNER_TOKEN_SERVICE_CREDENTIAL,
      OIDC_CLIENT_SECRET, SUI_GRAPHQL_HEADER, DATABASE_URL and REDIS_URL hold secrets, and have parameters of their own

  SuiNetwork:
    Type: String
    Description: With none, only API keys work
    Default: none
    AllowedValues: [none, mainnet, testnet]
  SuiProviderSecretArn:
    Type: String
    Description: A Sui provider's url and header, in place of the public service
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:.+-[A-Za-z0-9]{6}"
    ConstraintDescription: must be a secret's whole ARN
  OidcClientSecretArn:
    Type: String
    Description: The client secret for signing people in. Put OIDC_ISSUER and OIDC_CLIENT_ID in Settings
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:.+-[A-Za-z0-9]{6}"
    ConstraintDescription: must be a secret's whole ARN
  OwnerTokenSecretArn:
    Type: String
    Description: The relayer's OWNER_TOKEN_SECRET, in place of a generated one
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:.+-[A-Za-z0-9]{6}"
    ConstraintDescription: must be a secret's whole ARN
  ServiceCredentialArn:
    Type: String
    Description: The relayer's OWNER_TOKEN_SERVICE_CREDENTIAL, in place of a generated one
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:.+-[A-Za-z0-9]{6}"
    ConstraintDescription: must be a secret's whole ARN

  DatabaseClass: {Type: String, Default: auto}
  DatabaseVersion: {Type: String, Default: "17.11"}
  BackupDays:
    Type: String
    Description: An account on the free plan allows only 1
    Default: auto
    AllowedPattern: auto|[1-9]|[12][0-9]|3[0-5]
    ConstraintDescription: must be auto, or from 1 to 35
  CacheNodeType: {Type: String, Default: cache.t4g.micro}

  ExistingVpcId:
    Type: String
    Description: Use this VPC, and make none
    Default: ""
    AllowedPattern: "|vpc-[0-9a-f]+"
  ExistingSubnetIds:
    Type: String
    Description: Its private subnets, in two zones or more, with a route to a NAT gateway
    Default: ""
    AllowedPattern: "|subnet-[0-9a-f]+(,subnet-[0-9a-f]+)+"
    ConstraintDescription: must be two or more subnet ids, with commas and no spaces between them
  ExistingClientGroupId:
    Type: String
    Description: A security group that the existing database and cache let in, for the functions to join
    Default: ""
    AllowedPattern: "|sg-[0-9a-f]+"
  ExistingDatabaseUrl:
    Type: String
    Description: Use this database, and make none
    Default: ""
    AllowedPattern: '|postgres(ql)?://(?!.*password=)(?![^/]*-pooler\.[^/]*neon\.tech)[^@/\s]+/[^@\s]+'
    ConstraintDescription: must be postgresql://host:port/name, with no user or password. On Neon, take -pooler out of the host
  ExistingDatabaseSecretArn:
    Type: String
    Description: The username and password of a role that can make a schema and roles there
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:.+-[A-Za-z0-9]{6}"
    ConstraintDescription: must be a secret's whole ARN
  ExistingDatabasePercent:
    Type: Number
    Description: The share of its connections that the read functions may hold. Agents get half as many
    Default: 25
    MinValue: 1
    MaxValue: 100
  ExistingCacheUrl:
    Type: String
    Description: Use this Redis or Valkey, and make none
    Default: ""
    AllowedPattern: '|rediss?://(?!.*password=)[^@\s]+'
    ConstraintDescription: must be rediss://host:port, with no user or password
  ExistingCacheSecretArn:
    Type: String
    Description: Its password, if it has one
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:.+-[A-Za-z0-9]{6}"
    ConstraintDescription: must be a secret's whole ARN
  ExistingCacheClusterMode: {Type: String, Default: "false", AllowedValues: ["true", "false"]}

# These refuse a deploy in seconds that would otherwise fail after the database is made.
Rules:
  VpcAndSubnets:
    RuleCondition: !Not [!Equals [!Ref ExistingVpcId, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref ExistingSubnetIds, ""]]
        AssertDescription: ExistingVpcId needs ExistingSubnetIds
  NothingOfAnotherVpc:
    RuleCondition: !Equals [!Ref ExistingVpcId, ""]
    Assertions:
      - Assert: !And [!Equals [!Ref ExistingSubnetIds, ""], !Equals [!Ref ExistingClientGroupId, ""]]
        AssertDescription: ExistingSubnetIds and ExistingClientGroupId need ExistingVpcId
  DatabaseAndSecret:
    Assertions:
      - Assert: !Or
          - !And [!Equals [!Ref ExistingDatabaseUrl, ""], !Equals [!Ref ExistingDatabaseSecretArn, ""]]
          - !And [!Not [!Equals [!Ref ExistingDatabaseUrl, ""]], !Not [!Equals [!Ref ExistingDatabaseSecretArn, ""]]]
        AssertDescription: ExistingDatabaseUrl and ExistingDatabaseSecretArn go together
  NothingOfAnotherCache:
    RuleCondition: !Equals [!Ref ExistingCacheUrl, ""]
    Assertions:
      - Assert: !And [!Equals [!Ref ExistingCacheSecretArn, ""], !Equals [!Ref ExistingCacheClusterMode, "false"]]
        AssertDescription: ExistingCacheSecretArn and ExistingCacheClusterMode need ExistingCacheUrl
  ProviderAndNetwork:
    RuleCondition: !Equals [!Ref SuiNetwork, none]
    Assertions:
      - Assert: !Equals [!Ref SuiProviderSecretArn, ""]
        AssertDescription: SuiProviderSecretArn needs SuiNetwork
  RegionHasRoots:
    RuleCondition: !Equals [!Ref ExistingDatabaseUrl, ""]
    Assertions:
      - Assert: !Contains
          # make rds-roots writes this list.
          - [af-south-1, ap-east-1, ap-northeast-1, ap-northeast-2, ap-northeast-3, ap-south-1, ap-south-2,
             ap-southeast-1, ap-southeast-2, ap-southeast-3, ap-southeast-4, ca-central-1, eu-central-1,
             eu-central-2, eu-north-1, eu-south-1, eu-south-2, eu-west-1, eu-west-2, eu-west-3, me-central-1,
             me-south-1, sa-east-1, us-east-1, us-east-2, us-west-1, us-west-2]
          - !Ref AWS::Region
        AssertDescription: This build has no RDS certificates for this Region. Run make rds-roots, then sam build
  RegionHasCacheNode:
    RuleCondition: !And [!Equals [!Ref ExistingCacheUrl, ""], !Equals [!Ref CacheNodeType, cache.t4g.micro]]
    Assertions:
      - Assert: !Not [!Contains [[me-central-1, me-south-1], !Ref AWS::Region]]
        AssertDescription: This Region has no cache.t4g.micro. Add CacheNodeType=cache.t3.micro
  RegionHasDatabaseClass:
    RuleCondition: !And
      - !Equals [!Ref ExistingDatabaseUrl, ""]
      - !Or
        - !Equals [!Ref DatabaseClass, db.t4g.micro]
        - !And [!Equals [!Ref DatabaseClass, auto], !Not [!Equals [!Ref Environment, prod]]]
    Assertions:
      - Assert: !Not [!Equals [!Ref AWS::Region, ca-west-1]]
        AssertDescription: This Region has no db.t4g.micro. Add DatabaseClass=db.t3.micro for dev, or else Environment=prod

Conditions:
  # By its name too, since --parameter-overrides replaces the Environment that samconfig.toml gives.
  IsProd: !Or
    - !Equals [!Ref Environment, prod]
    - !And [!Equals [!Ref Environment, auto], !Equals [!Ref AWS::StackName, memory-api-prod]]
  AutoClass: !Equals [!Ref DatabaseClass, auto]
  AutoBackups: !Equals [!Ref BackupDays, auto]
  AutoThrottle: !Equals [!Ref RequestsPerSecond, auto]
  HasAgentApi: !Equals [!Ref AgentApi, "true"]
  HasChain: !Not [!Equals [!Ref SuiNetwork, none]]
  HasPublicUrl: !Not [!Equals [!Ref PublicUrl, ""]]
  MakesNetwork: !Equals [!Ref ExistingVpcId, ""]
  MakesDatabase: !Equals [!Ref ExistingDatabaseUrl, ""]
  MakesCache: !Equals [!Ref ExistingCacheUrl, ""]
  MakesProxy: !And [!Condition IsProd, !Condition MakesDatabase]
  JoinsClientGroup: !Not [!Equals [!Ref ExistingClientGroupId, ""]]

# Each Handler leads to the copy of its CodeUri that the build puts in the shared layer. An update
# sets a function's layers and handler in one step and its code in another, so code that ran from
# CodeUri would meet another release's layer.
Globals:
  Function:
    Runtime: python3.13
    Architectures: [arm64]
    MemorySize: 1024
    Timeout: 15
    Layers: [!Ref SharedLayer]
    # Text passes our JSON lines through as they are, which their embedded metrics need.
    LoggingConfig: {LogFormat: Text, LogGroup: !Ref FunctionLogs}
    VpcConfig:
      SubnetIds: !Split [",", !If [MakesNetwork, !GetAtt Network.Outputs.FunctionSubnetIds, !Ref ExistingSubnetIds]]
      SecurityGroupIds:
        - !GetAtt FunctionGroup.GroupId
        - !If [JoinsClientGroup, !Ref ExistingClientGroupId, !Ref AWS::NoValue]
    Environment:
      Variables:
        STACK_NAME: !Ref AWS::StackName
        SECRETS_MANAGER_URL: !Sub https://secretsmanager.${AWS::Region}.${AWS::URLSuffix}
        DATABASE_URL: !If
          - MakesProxy
          - !GetAtt Proxy.Outputs.Url
          - !If [MakesDatabase, !GetAtt Database.Outputs.Url, !Ref ExistingDatabaseUrl]
        DATABASE_SECRET_ARN: !GetAtt Identity.Outputs.ReaderSecretArn
        REDIS_URL: !If [MakesCache, !GetAtt Cache.Outputs.Url, !Ref ExistingCacheUrl]
        REDIS_SECRET_ARN: !If [MakesCache, !GetAtt Cache.Outputs.SecretArn, !Ref ExistingCacheSecretArn]
        REDIS_CLUSTER_MODE: !Ref ExistingCacheClusterMode
        OWNER_TOKEN_SECRET_ARN: !GetAtt Identity.Outputs.TokenSecretArn
        SUI_NETWORK: !If [HasChain, !Ref SuiNetwork, ""]
        SUI_GRAPHQL_SECRET_ARN: !Ref SuiProviderSecretArn
        ALLOWED_ORIGINS: !Ref AllowedOrigins
        PUBLIC_URL: !Ref PublicUrl
        TRUSTED_PROXY_HOPS: !Ref TrustedProxyHops
        AGENT_API: !Ref AgentApi
        TEMPORARY_AGENTS_ENABLED: !Ref TemporaryAgents
        EMBEDDING_MODEL: !Ref EmbeddingModel
        STACK_SETTINGS: !Ref Settings
        # Leave these empty. They are declared because `sam local` passes on no others.
        OWNER_TOKEN_SECRET: ""
        OWNER_TOKEN_SERVICE_CREDENTIAL: ""

Resources:
  Network:
    Type: AWS::Serverless::Application
    Condition: MakesNetwork
    Properties:
      Location: stacks/network.yaml
      Parameters:
        MultiAz: !If [IsProd, "true", "false"]

  FunctionGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Memory API functions
      VpcId: !If [MakesNetwork, !GetAtt Network.Outputs.VpcId, !Ref ExistingVpcId]

  Database:
    Type: AWS::Serverless::Application
    Condition: MakesDatabase
    # RDS takes no final snapshot of a database that is half made, so a failure elsewhere at that
    # time could not be rolled back. All else is made before it or after it.
    DependsOn: [FunctionLogs, AccessLogs, SharedLayer, McpLayer, ModelLayer, SocketsDefaultStage]
    Properties:
      Location: stacks/database.yaml
      Parameters:
        VpcId: !If [MakesNetwork, !GetAtt Network.Outputs.VpcId, !Ref ExistingVpcId]
        SubnetIds: !If [MakesNetwork, !GetAtt Network.Outputs.StoreSubnetIds, !Ref ExistingSubnetIds]
        ClientGroupId: !GetAtt FunctionGroup.GroupId
        MultiAz: !If [IsProd, "true", "false"]
        InstanceClass: !If [AutoClass, !If [IsProd, db.t4g.medium, db.t4g.micro], !Ref DatabaseClass]
        Version: !Ref DatabaseVersion
        BackupDays: !If [AutoBackups, !If [IsProd, "14", "1"], !Ref BackupDays]
        # DependsOn cannot name what may not exist.
        After: !If [MakesCache, !Ref Cache, ""]

  Proxy:
    Type: AWS::Serverless::Application
    Condition: MakesProxy
    # Its target is healthy only once the roles exist.
    DependsOn: Migration
    Properties:
      Location: stacks/proxy.yaml
      Parameters:
        VpcId: !If [MakesNetwork, !GetAtt Network.Outputs.VpcId, !Ref ExistingVpcId]
        SubnetIds: !If [MakesNetwork, !GetAtt Network.Outputs.StoreSubnetIds, !Ref ExistingSubnetIds]
        ClientGroupId: !GetAtt FunctionGroup.GroupId
        DatabaseGroupId: !GetAtt Database.Outputs.GroupId
        InstanceId: !GetAtt Database.Outputs.InstanceId
        ReaderSecretArn: !GetAtt Identity.Outputs.ReaderSecretArn
        WriterSecretArn: !GetAtt Identity.Outputs.WriterSecretArn

  Cache:
    Type: AWS::Serverless::Application
    Condition: MakesCache
    Properties:
      Location: stacks/cache.yaml
      Parameters:
        VpcId: !If [MakesNetwork, !GetAtt Network.Outputs.VpcId, !Ref ExistingVpcId]
        SubnetIds: !If [MakesNetwork, !GetAtt Network.Outputs.StoreSubnetIds, !Ref ExistingSubnetIds]
        ClientGroupId: !GetAtt FunctionGroup.GroupId
        MultiAz: !If [IsProd, "true", "false"]
        NodeType: !Ref CacheNodeType

  Identity:
    Type: AWS::Serverless::Application
    Properties:
      Location: stacks/identity.yaml
      Parameters:
        RoleSuffix: !Select [4, !Split ["-", !Select [2, !Split ["/", !Ref AWS::StackId]]]]
        LogGroupArn: !GetAtt FunctionLogs.Arn
        DatabaseAdminSecretArn: !If [MakesDatabase, !GetAtt Database.Outputs.AdminSecretArn, !Ref ExistingDatabaseSecretArn]
        DatabaseArn: !If [MakesDatabase, !GetAtt Database.Outputs.Arn, ""]
        CacheSecretArn: !If [MakesCache, !GetAtt Cache.Outputs.SecretArn, !Ref ExistingCacheSecretArn]
        SuiSecretArn: !Ref SuiProviderSecretArn
        OidcSecretArn: !Ref OidcClientSecretArn
        TokenSecretArn: !Ref OwnerTokenSecretArn
        CredentialArn: !Ref ServiceCredentialArn
        EmbeddingModel: !Ref EmbeddingModel
        SocketsId: !Ref Sockets

  Monitoring:
    Type: AWS::Serverless::Application
    Properties:
      Location: stacks/monitoring.yaml
      Parameters:
        Stack: !Ref AWS::StackName
        ApiId: !Ref Api
        LogGroup: !Ref FunctionLogs
        Email: !Ref AlarmEmail
        AgentApi: !Ref AgentApi
        ProxyName: !If [MakesProxy, !GetAtt Proxy.Outputs.Name, ""]

  FunctionLogs:
    Type: AWS::Logs::LogGroup
    # It explains a deploy that failed and was rolled back. Its lines still expire.
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties: {RetentionInDays: 30}
  AccessLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      # One resource policy covers this prefix. Other names each add to a policy of limited size.
      LogGroupName: !Sub /aws/vendedlogs/${AWS::StackName}/access
      RetentionInDays: 30

  # Signatures cover the path as sent, so the stage must be $default, which adds nothing to it.
  # The handlers do CORS (web/cors.py): a configuration here would replace their headers.
  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      # The handlers authenticate. Without this, `sam deploy --guided` asks about every route.
      Auth: {EnableIamAuthorizer: false}
      DefaultRouteSettings:
        ThrottlingRateLimit: !If [AutoThrottle, !If [IsProd, "1000", "100"], !Ref RequestsPerSecond]
        ThrottlingBurstLimit: !If [AutoThrottle, !If [IsProd, "1000", "100"], !Ref RequestsPerSecond]
      AccessLogSettings:
        DestinationArn: !GetAtt AccessLogs.Arn
        Format: >-
          {"time":"$context.requestTime","gateway_request_id":"$context.requestId",
          "lambda_request_id":"$context.integration.requestId","ip":"$context.identity.sourceIp",
          "route":"$context.routeKey","status":"$context.status","ms":"$context.responseLatency",
          "bytes":"$context.responseLength","error":"$context.integrationErrorMessage"}

  # A socket's address holds a ticket, which $connect checks. Clients send nothing.
  Sockets:
    Type: AWS::Serverless::WebSocketApi
    Properties:
      Name: !Sub ${AWS::StackName}-sockets
      RouteSelectionExpression: $request.body.type
      DefaultRouteSettings:
        ThrottlingRateLimit: !If [AutoThrottle, !If [IsProd, "1000", "100"], !Ref RequestsPerSecond]
        ThrottlingBurstLimit: !If [AutoThrottle, !If [IsProd, "1000", "100"], !Ref RequestsPerSecond]
      Routes:
        $connect: {FunctionArn: !GetAtt WatchingFunction.Arn}
        $disconnect: {FunctionArn: !GetAtt WatchingFunction.Arn}

  # make/sam.mk builds the layers.
  SharedLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: arm64, ContextPath: ., WorkingDirectory: .}
    Properties:
      LayerName: !Sub ${AWS::StackName}-shared
      ContentUri: layers/shared
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete
  McpLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: arm64, ContextPath: ., WorkingDirectory: .}
    Properties:
      LayerName: !Sub ${AWS::StackName}-mcp
      ContentUri: requirements
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete
  ModelLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: arm64, ContextPath: ., WorkingDirectory: .}
    Properties:
      LayerName: !Sub ${AWS::StackName}-model
      ContentUri: requirements
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete

  AdminFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/admin
      Handler: functions.handlers.admin
      Role: !GetAtt Identity.Outputs.AdminRoleArn
      # For `memory-api check`.
      Layers: [!Ref ModelLayer]
      Timeout: 900
      Environment:
        Variables:
          DATABASE_URL: !If [MakesDatabase, !GetAtt Database.Outputs.Url, !Ref ExistingDatabaseUrl]
          DATABASE_SECRET_ARN: !If [MakesDatabase, !GetAtt Database.Outputs.AdminSecretArn, !Ref ExistingDatabaseSecretArn]
          DATABASE_CONNECTION_PERCENT: !If [MakesDatabase, "100", !Ref ExistingDatabasePercent]
          DATABASE_READER_SECRET_ARN: !GetAtt Identity.Outputs.ReaderSecretArn
          DATABASE_WRITER_SECRET_ARN: !GetAtt Identity.Outputs.WriterSecretArn
          DATABASE_MAINTENANCE_SECRET_ARN: !GetAtt Identity.Outputs.MaintenanceSecretArn
          OWNER_TOKEN_SERVICE_CREDENTIAL_ARN: !GetAtt Identity.Outputs.CredentialArn

  # Every other function waits for this, so new code never meets an old schema or a bad setting.
  Migration:
    Type: Custom::Migration
    Properties:
      ServiceToken: !GetAtt AdminFunction.Arn
      ServiceTimeout: 900
      # It runs again when one of these changes.
      Code: !Ref SharedLayer
      Connections: !Ref ExistingDatabasePercent
      Settings: [!Ref Settings, !Ref AllowedOrigins, !Ref SuiNetwork, !Ref TrustedProxyHops]
      Database: !If [MakesDatabase, !GetAtt Database.Outputs.Url, !Ref ExistingDatabaseUrl]

  # Turns on the database's deletion protection in prod. It comes last, because a first deploy that
  # fails cannot roll back a protected database.
  Protection:
    Type: Custom::Protection
    Condition: MakesDatabase
    DependsOn:
      - Monitoring
      - ApiApiGatewayDefaultStage
      - MaintenanceFunctionEveryMinute
      - MaintenanceFunctionEventInvokeConfig
      - NotifierFunctionEveryMinute
      - NotifierFunctionEventInvokeConfig
      - NotifierStart
      - SocketsDefaultStage
      - SocketsConnectRoute
      - SocketsDisconnectRoute
    Properties:
      ServiceToken: !GetAtt AdminFunction.Arn
      ServiceTimeout: 900
      Instance: !GetAtt Database.Outputs.InstanceId
      Protected: !If [IsProd, "true", "false"]
      # It runs again whenever the database may have been changed.
      After: [!Ref SharedLayer, !Ref DatabaseClass, !Ref DatabaseVersion, !Ref BackupDays]
      # DependsOn cannot name what may not exist.
      AfterTheIndexer: !If [HasAgentApi, [!Ref IndexerFunctionEveryMinute, !Ref IndexerFunctionEventInvokeConfig], ""]

  NamespacesFunction:
    Type: AWS::Serverless::Function
    DependsOn: Migration
    Properties:
      CodeUri: functions/namespaces
      Handler: functions.handlers.namespaces
      Role: !GetAtt Identity.Outputs.ReaderRoleArn
      Events:
        List: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/namespaces"}}
        Summary: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/summary"}}

  MemoriesFunction:
    Type: AWS::Serverless::Function
    DependsOn: Migration
    Properties:
      CodeUri: functions/memories
      Handler: functions.handlers.memories
      Role: !GetAtt Identity.Outputs.ReaderRoleArn
      Events:
        List: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/memories"}}
        One: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/memories/{id}"}}
        Browse: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/browse"}}

  AgentsFunction:
    Type: AWS::Serverless::Function
    DependsOn: Migration
    Properties:
      CodeUri: functions/agents
      Handler: functions.handlers.agents
      Role: !GetAtt Identity.Outputs.ReaderRoleArn
      Events:
        List: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/agents"}}

  WatchingFunction:
    Type: AWS::Serverless::Function
    DependsOn: Migration
    Properties:
      CodeUri: functions/watching
      Handler: functions.handlers.watching
      Role: !GetAtt Identity.Outputs.ReaderRoleArn
      Environment:
        Variables:
          SOCKETS_URL: !Sub wss://${Sockets}.execute-api.${AWS::Region}.${AWS::URLSuffix}/default
          NOTIFIER_FUNCTION: !Ref NotifierFunction
      Events:
        Ticket: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/watch"}}

  NotifierFunction:
    Type: AWS::Serverless::Function
    DependsOn: Migration
    Properties:
      CodeUri: functions/notifier
      Handler: functions.handlers.notifier
      Role: !GetAtt Identity.Outputs.NotifierRoleArn
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Environment:
        Variables:
          DATABASE_URL: !If [MakesDatabase, !GetAtt Database.Outputs.Url, !Ref ExistingDatabaseUrl]
          DATABASE_SECRET_ARN: !GetAtt Identity.Outputs.MaintenanceSecretArn
          SOCKETS_URL: !Sub wss://${Sockets}.execute-api.${AWS::Region}.${AWS::URLSuffix}/default
      Timeout: 150
      Events:
        EveryMinute: {Type: Schedule, Properties: {Schedule: rate(1 minute)}}
  # The first socket starts it. This is not in the role, which must exist before the function does.
  NotifierStart:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref NotifierFunction
      Action: lambda:InvokeFunction
      Principal: !GetAtt Identity.Outputs.ReaderRoleArn

  MaintenanceFunction:
    Type: AWS::Serverless::Function
    DependsOn: Migration
    Properties:
      CodeUri: functions/maintenance
      Handler: functions.handlers.maintenance
      Role: !GetAtt Identity.Outputs.MaintenanceRoleArn
      MemorySize: 512
      # The next round is the retry.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Environment:
        Variables:
          DATABASE_URL: !If [MakesDatabase, !GetAtt Database.Outputs.Url, !Ref ExistingDatabaseUrl]
          DATABASE_SECRET_ARN: !GetAtt Identity.Outputs.MaintenanceSecretArn
          REDIS_SECRET_ARN: ""
          OWNER_TOKEN_SECRET_ARN: ""
      Timeout: 120
      Events:
        EveryMinute: {Type: Schedule, Properties: {Schedule: rate(1 minute)}}

  IndexerFunction:
    Type: AWS::Serverless::Function
    Condition: HasAgentApi
    DependsOn: Migration
    Properties:
      CodeUri: functions/indexer
      Handler: functions.handlers.indexer
      Role: !GetAtt Identity.Outputs.IndexerRoleArn
      Layers: [!Ref ModelLayer]
      # The least that gives a whole core.
      MemorySize: 1769
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Environment:
        Variables:
          DATABASE_URL: !If [MakesDatabase, !GetAtt Database.Outputs.Url, !Ref ExistingDatabaseUrl]
          DATABASE_SECRET_ARN: !GetAtt Identity.Outputs.MaintenanceSecretArn
          REDIS_SECRET_ARN: ""
          OWNER_TOKEN_SECRET_ARN: ""
          SUI_GRAPHQL_SECRET_ARN: ""
      Timeout: 120
      Events:
        EveryMinute: {Type: Schedule, Properties: {Schedule: rate(1 minute)}}

  AccessFunction:
    Type: AWS::Serverless::Function
    DependsOn: Migration
    Properties:
      CodeUri: functions/access
      Handler: functions.handlers.access
      Role: !GetAtt Identity.Outputs.AccessRoleArn
      Environment:
        Variables:
          OWNER_TOKEN_SERVICE_CREDENTIAL_ARN: !GetAtt Identity.Outputs.CredentialArn
      Events:
        Version: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /version}}
        Health: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /health}}
        Ready: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/ready"}}
        Stats: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /api/stats}}
        Whoami: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /api/whoami}}
        OwnerTokens: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/owner-tokens}}
        TokenProbe: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/_token_probe"}}
        # The read API's preflights and unknown paths, which would otherwise go to the data plane.
        OtherOwnerRoutes: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: ANY, Path: "/v1/owners/{proxy+}"}}
        AnythingElse: {Type: HttpApi, Properties: {ApiId: !Ref Api}}
        GetOpenapiJson: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/openapi.json"}}
        GetDocs: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/docs"}}

  DataPlaneFunction:
    Type: AWS::Serverless::Function
    Condition: HasAgentApi
    DependsOn: Migration
    Properties:
      CodeUri: functions/data_plane
      Handler: functions.handlers.data_plane
      Role: !GetAtt Identity.Outputs.WriterRoleArn
      Layers: [!Ref ModelLayer]
      Environment:
        Variables:
          DATABASE_SECRET_ARN: !GetAtt Identity.Outputs.WriterSecretArn
          OIDC_CLIENT_SECRET_ARN: !Ref OidcClientSecretArn
          OWNER_TOKEN_SECRET_ARN: ""
          SUI_GRAPHQL_SECRET_ARN: ""
      Events:
        # The function finds the operation. The gateway prefers any more specific route to these.
        V1: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: ANY, Path: "/v1/{proxy+}"}}
        ApiV1: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: ANY, Path: "/api/v1/{proxy+}"}}
        Mem0: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: ANY, Path: "/mem0/{proxy+}"}}
        GetWellKnownMemoryOsJson: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/.well-known/memory-os.json"}}
        GetWellKnownAgentDiscoveryJson: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/.well-known/agent-discovery.json"}}
        GetWellKnownXmemoAgentJson: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/.well-known/xmemo-agent.json"}}

  McpServerFunction:
    Type: AWS::Serverless::Function
    Condition: HasAgentApi
    DependsOn: Migration
    Properties:
      CodeUri: functions/mcp_server
      Handler: functions.handlers.mcp_server
      Role: !GetAtt Identity.Outputs.WriterRoleArn
      Layers: [!Ref McpLayer, !Ref ModelLayer]
      Environment:
        Variables:
          DATABASE_SECRET_ARN: !GetAtt Identity.Outputs.WriterSecretArn
          OIDC_CLIENT_SECRET_ARN: !Ref OidcClientSecretArn
          OWNER_TOKEN_SECRET_ARN: ""
          SUI_GRAPHQL_SECRET_ARN: ""
      Events:
        PostMcp: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/mcp"}}
        GetMcp: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/mcp"}}
        DeleteMcp: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/mcp"}}
        GetWellKnownOauthProtectedResource: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/.well-known/oauth-protected-resource"}}
        GetWellKnownOauthProtectedResourceMcp: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/.well-known/oauth-protected-resource/mcp"}}
        GetWellKnownOauthAuthorizationServer: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/.well-known/oauth-authorization-server"}}
        GetOauthAuthorize: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/oauth/authorize"}}
        PostOauthToken: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/oauth/token"}}
        PostOauthRegister: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/oauth/register"}}
        PostOauthRevoke: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/oauth/revoke"}}
        GetOauthConsent: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/oauth/consent"}}
        PostOauthConsent: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/oauth/consent"}}
        GetOauthSignIn: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/oauth/sign-in"}}
        GetOauthSignedIn: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/oauth/signed-in"}}
        McpWithASlash: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: ANY, Path: "/mcp/{proxy+}"}}

  ConsoleFunction:
    Type: AWS::Serverless::Function
    Condition: HasAgentApi
    DependsOn: Migration
    Properties:
      CodeUri: functions/console
      Handler: functions.handlers.console
      Role: !GetAtt Identity.Outputs.ConsoleRoleArn
      Layers: [!Ref ModelLayer]
      # An import or an export takes as long as the gateway allows.
      Timeout: 29
      Environment:
        Variables:
          DATABASE_SECRET_ARN: !GetAtt Identity.Outputs.WriterSecretArn
      Events:
        Root: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/"}}
        Home: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/console"}}
        Pages: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: ANY, Path: "/console/{proxy+}"}}
        GetDevice: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/device"}}
        PostDevice: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/device"}}
        GetAgentsBind: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/agents/bind"}}
        PostAgentsBind: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/agents/bind"}}

Outputs:
  ApiUrl:
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  PublicUrl:
    Description: The address that callers use, and that `memory-api check` tests
    Value: !If [HasPublicUrl, !Ref PublicUrl, !Sub "https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}"]
  AdminFunctionName:
    Description: What `memory-api --stack` invokes. Whoever may invoke it is an operator
    Value: !Ref AdminFunction
  ServiceCredentialArn:
    Description: The secret that a console presents to get owner tokens
    Value: !GetAtt Identity.Outputs.CredentialArn
  FunctionLogGroup:
    Value: !Ref FunctionLogs
  AlarmTopicArn:
    Value: !GetAtt Monitoring.Outputs.TopicArn
  DashboardUrl:
    Value: !Sub https://console.aws.amazon.com/cloudwatch/home?region=${AWS::Region}#dashboards:name=${Monitoring.Outputs.DashboardName}
