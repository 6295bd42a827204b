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
        GetOpenapiJson: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/openapi.json"}}
        GetDocs: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/docs"}}

  DataPlaneFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/data_plane
      Events:
        PostRemember: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/remember"}}
        GetRecall: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/recall"}}
        PostRecallContext: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/recall/context"}}
        GetMemories: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/memories"}}
        GetMemoriesSearch: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/memories/search"}}
        GetMemoriesId: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/memories/{id}"}}
        PatchMemoriesId: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: PATCH, Path: "/v1/memories/{id}"}}
        GetMemoriesIdExplain: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/memories/{id}/explain"}}
        PostMemoriesIdForget: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/memories/{id}/forget"}}
        PostMemoriesIdRestore: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/memories/{id}/restore"}}
        PostProjectsProjectIdContext: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/projects/{project_id}/context"}}
        PostKnowledgeSearch: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/knowledge/search"}}
        GetKnowledgeBases: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/knowledge-bases"}}
        PostKnowledgeBases: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/knowledge-bases"}}
        PostKnowledgeBasesIdItems: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/knowledge-bases/{id}/items"}}
        GetKnowledgeItemsId: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/knowledge-items/{id}"}}
        GetKnowledgeItemsIdRevisionsRevisionId: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/knowledge-items/{id}/revisions/{revision_id}"}}
        GetAuthTokenValidate: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/auth/token/validate"}}
        PostAgentsTemporaryRegister: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/agents/temporary-register"}}
        PostAgentsRegister: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/agents/register"}}
        GetAgentsStatus: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/agents/status"}}
        PostAgentsBindConfirmCurrentUser: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/agents/bind/confirm-current-user"}}
        PostAgentsBindDenyCurrentUser: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/agents/bind/deny-current-user"}}
        PostApiRemember: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/remember"}}
        GetApiRecall: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/api/v1/recall"}}
        PostApiRecallContext: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/recall/context"}}
        GetApiMemories: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/api/v1/memories"}}
        GetApiMemoriesSearch: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/api/v1/memories/search"}}
        GetApiMemoriesId: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/api/v1/memories/{id}"}}
        PatchApiMemoriesId: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: PATCH, Path: "/api/v1/memories/{id}"}}
        GetApiMemoriesIdExplain: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/api/v1/memories/{id}/explain"}}
        PostApiMemoriesIdForget: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/memories/{id}/forget"}}
        PostApiMemoriesIdRestore: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/memories/{id}/restore"}}
        PostApiProjectsProjectIdContext: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/projects/{project_id}/context"}}
        PostApiKnowledgeSearch: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/knowledge/search"}}
        GetApiKnowledgeBases: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/api/v1/knowledge-bases"}}
        PostApiKnowledgeBases: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/knowledge-bases"}}
        PostApiKnowledgeBasesIdItems: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/knowledge-bases/{id}/items"}}
        GetApiKnowledgeItemsId: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/api/v1/knowledge-items/{id}"}}
        GetApiKnowledgeItemsIdRevisionsRevisionId: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/api/v1/knowledge-items/{id}/revisions/{revision_id}"}}
        GetApiAuthTokenValidate: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/api/v1/auth/token/validate"}}
        PostApiAgentsTemporaryRegister: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/agents/temporary-register"}}
        PostApiAgentsRegister: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/agents/register"}}
        GetApiAgentsStatus: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/api/v1/agents/status"}}
        PostApiAgentsBindConfirmCurrentUser: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/agents/bind/confirm-current-user"}}
        PostApiAgentsBindDenyCurrentUser: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/api/v1/agents/bind/deny-current-user"}}
        GetWellKnownXmemoAgentJson: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/.well-known/xmemo-agent.json"}}

  McpServerFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/mcp_server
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
        GetAgentsBind: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/agents/bind"}}
        PostAgentsBind: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/agents/bind"}}
