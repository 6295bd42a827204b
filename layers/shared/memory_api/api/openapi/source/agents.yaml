# The refusals that agent operations share. The operations themselves come from operations.py.
errors:
  AgentBadRequest:
    description: The query cannot be decoded, or a memory's id is not a UUID.
    <<: &error
      headers: [metered, audited]
      content: &either
        application/json: {schema: !schema AgentError}
        application/problem+json: {schema: !schema Problem}
  AgentUnauthenticated:
    description: The credential is missing, wrong, expired, revoked, or of a kind that this route does not take.
    headers: [metered, audited, challenge]
    content: *either
  AgentForbidden:
    description: >-
      The credential lacks the scope or the team role, the space is full, a temporary agent may not do this,
      or `/mcp` was called from an origin that is not allowed.
    headers: [metered, audited, challenge]
    content: *either
  AgentNotFound: {description: This owner has no such thing., <<: *error}
  AgentConflict:
    description: >-
      The idempotency key was used for another request, the version is stale, the memory is superseded,
      the semantic key is taken, or no claim can be answered.
    <<: *error
  AgentStale: {description: The version in `If-Match` is stale., <<: *error}
  AgentTooLarge: {description: The body is too large., <<: *error}
  AgentWrongFields:
    description: Fields are wrong or unknown. Each is listed.
    <<: *error
    content:
      <<: *either
      application/json: {schema: !schema WrongFieldsError}
  ClaimWaiting:
    description: A person has claimed this temporary agent, which must now confirm or deny that.
    <<: *error
    content:
      <<: *either
      application/json: {schema: !schema ClaimWaitingError}
  AgentOverBudget:
    description: A budget is used up, or too many of the owner's requests are running at once.
    headers: [retry, metered, audited]
    content:
      <<: *either
      application/json: {schema: !schema AgentOverBudgetError}
  AgentFailed: {description: The server failed., <<: *error}
  AgentUnavailable:
    description: PostgreSQL or Redis gave no answer. A write may still have happened.
    headers: [retry, metered, audited]
    content: *either

replies:
  AgentError:
    optional: [ok, error]
    properties:
      detail: &detail {type: string, examples: [What went wrong]}
      <<: &for_xmemo
        ok: {type: boolean, const: false, description: On the skill's route.}
        error: {description: "On the skill's route, `code` and `message`. On device login's, the code."}
  WrongField:
    properties:
      loc:
        description: Where it is, starting with `body`, `query`, `path` or `header`.
        items: {type: [string, integer]}
        examples: [[body, content]]
      msg: {type: string, examples: [Field required]}
      type: {type: string, examples: [missing]}
  WrongFieldsError:
    optional: [ok, error]
    properties: {detail: &wrong_fields {items: !schema WrongField, minItems: 1}, <<: *for_xmemo}
  Claim:
    properties:
      errorType: {type: string, const: !value "memory_api.errors:ConfirmationRequired.code"}
      confirmation_token: {type: string}
  ClaimWaitingError:
    optional: [ok, error]
    properties: {detail: !schema Claim, <<: *for_xmemo}
  AgentOverBudgetError:
    optional: [ok, error]
    properties: &over_budget
      <<: *for_xmemo
      detail: {type: string, examples: [Rate limit exceeded]}
      category: {type: string, const: data_plane}
      policy: {type: string, description: The budget that refused., examples: [memory_write]}
      limit: {type: integer, examples: [180]}
      window_seconds: {type: integer, examples: [60]}
      retry_after_seconds: {type: integer, examples: [12]}
  Problem:
    description: >-
      RFC 9457, for a caller whose `Accept` names `application/problem+json`. A 429 adds its budget,
      and a 422 or 428 adds `errors`.
    optional: [ok, error, errors, category, policy, limit, window_seconds, retry_after_seconds]
    properties:
      <<: *over_budget
      detail: *detail
      type: {type: string, pattern: "^urn:xmemo:problem:"}
      title: {type: string}
      status: {type: integer}
      code: {type: string, description: "The cause, for programs. It is also the end of `type`."}
      errors: {oneOf: [{type: array, <<: *wrong_fields}, !schema Claim]}
    examples:
      - type: urn:xmemo:problem:insufficient_scope
        title: Forbidden
        status: 403
        code: insufficient_scope
        detail: write scope required
