defaults:
  tags: [Service]
  security: []

operations:
  GET /version:
    tags: [SDK]
    operationId: getVersion
    summary: Check that an SDK is compatible
    description: The SDKs ask this before anything else.
    responses:
      200: {description: Versions and features., schema: !schema Compatibility}

  GET /health: &health
    operationId: getHealth
    summary: Check PostgreSQL, Redis and the feed
    description: Also gives everything that `/version` does.
    responses:
      200: {description: All three work., schema: !schema Health}
      503: {description: One of them does not., schema: !schema Health}

  GET /ready:
    <<: *health
    operationId: getReadiness
    summary: The same, for XMemo's CLI

  GET /openapi.json:
    operationId: getDescription
    summary: Get this description
    description: Any origin may read it. It shares a budget for each IP address with `/docs`.
    headers: [metered]
    responses:
      200:
        description: An OpenAPI 3.1 document.
        schema: {type: object, required: [openapi, info, paths]}
      <<: &refusals {429: !error OverBudget, 503: !error Unavailable}

  GET /docs:
    operationId: getDocs
    summary: Browse this description
    description: The page loads nothing from any other host.
    headers: [metered]
    responses:
      200: {description: The page., headers: [page], content: {text/html: {schema: {type: string}}}}
      <<: *refusals

replies:
  Compatibility:
    properties: &compatibility
      relayerVersion: &version {type: string, examples: [!value "memory_api:VERSION"]}
      apiVersion: {type: string, description: The version of the relayer's API that is served.}
      minSupportedSdk:
        properties: {typescript: {type: string}, python: {type: string}, mcp: {type: string}}
      featureFlags: {type: object, additionalProperties: {type: boolean}}
      deprecations: {type: array, maxItems: 0}
      build:
        description: Empty if the code was built with no git history.
        optional: [commit, buildTimestamp]
        properties:
          commit: {type: string, description: "The git commit, with `-dirty` after it if a tracked file was edited."}
          buildTimestamp: {type: string, format: date-time, description: When that commit was made.}
  Health:
    properties:
      <<: *compatibility
      status: {type: string, enum: [ok, unavailable]}
      version: *version
      checks:
        properties:
          postgres: &check {type: string, enum: [ok, down]}
          redis: *check
          feed: {<<: *check, description: Down once it has stopped following the relayer's table.}
