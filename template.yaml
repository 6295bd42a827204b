AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Memory API

Globals:
  Function:
    Runtime: python3.13
    Architectures: [arm64]
    Handler: app.handler
    MemorySize: 512
    Timeout: 10
    Layers: [!Ref SharedLayer]

Resources:
  # Signatures cover the path as sent, so the stage must be $default, which adds nothing to it.
  Api:
    Type: AWS::Serverless::HttpApi

  SharedLayer:
    Type: AWS::Serverless::LayerVersion
    Properties:
      ContentUri: layers/shared
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]

  NamespacesFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/namespaces
      Events:
        List: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/namespaces"}}

  MemoriesFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/memories
      Events:
        List: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/memories"}}

  AgentsFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/agents
      Events:
        List: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/agents"}}

  MaintenanceFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/maintenance
      Timeout: 290
      Events:
        EveryFiveMinutes: {Type: Schedule, Properties: {Schedule: rate(5 minutes)}}

  AccessFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/access
      Events:
        Version: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /version}}
        Health: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /health}}
        Stats: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /api/stats}}
        Whoami: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /api/whoami}}
        OwnerTokens: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/owner-tokens}}
        TokenProbe: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/owners/{owner}/_token_probe"}}
        AnythingElse: {Type: HttpApi, Properties: {ApiId: !Ref Api}}
