# Types, limits, defaults and statuses come from the code: see agent_routes.py.
defaults:
  tags: [Memories]
  headers: [metered, audited]

second_prefix_tag: Under api

operation_errors:
  <<: &refusals
    401: !error AgentUnauthenticated
    429: !error AgentOverBudget
    500: !error AgentFailed
    503: !error AgentUnavailable
  400: !error AgentBadRequest
  403: !error AgentForbidden
  413: !error AgentTooLarge
  422: !error AgentWrongFields
sandbox_errors:
  428: !error ClaimWaiting

attribution_headers:
  - name: X-Memory-OS-Agent-ID
    in: header
    description: Sets `agent_id`, and wins over the body.
    schema: {type: string}
  - name: X-Memory-OS-Agent-Instance-ID
    in: header
    description: Sets `agent_instance_id`, and wins over the body.
    schema: {type: string}
idempotency_headers:
  - {name: Idempotency-Key, in: header, description: Sets `idempotency_key`., schema: {type: string}}
  - {name: X-Idempotency-Key, in: header, description: The same., schema: {type: string}}

fields:
  team_id: A team's address, to use its space and not your own. It needs an active role there.
  source: The program or channel that it came from.
  agent_id: Who wrote it. This is recorded, and grants nothing.
  agent_instance_id: Which running copy of the agent wrote it.
  content: The text, kept exactly. Its limit counts bytes of UTF-8.
  path: Only this path, or those that start with it if it ends with `%` or `*`.
  path_prefix: Only paths that start with exactly this. It cannot go with `path`.
  bucket: Only this bucket. `%` or `*` means any.
  scope: Only this scope label. `%` or `*` means any.
  memory_type: Only this type. `auto`, `%` and `*` mean any.
  status: Whether to take live memories, soft-deleted ones, or both. Only a list gives expired ones.
  importance: Stored and returned. It does not affect ranking.
  confidence: Stored and returned. It does not affect ranking.
  metadata: Any JSON object, within 65,536 bytes and 32 levels.
  provenance: Any JSON about where it came from, within the limits of `metadata`.
  expires_at: With an offset. After it, no search gives the memory. In an update, `never` removes it.
  semantic_key: Names one memory in its bucket and scope. Writing it again makes the next version.
  dedupe: >-
    Gives the memory with the same content, path, bucket, scope and expiry, if there is one. It has
    no effect for a credential that cannot read.
  idempotency_key: For 30 days, a repeat gives the first request's memory and writes nothing.
  merge_metadata: Whether `metadata` is merged with the old at its top level, or replaces it.
  since:
    format: null
    description: From this RFC 3339 time or date. With no offset, it is in `owner_timezone` or else UTC.
  until: {format: null, description: "Up to but not including this time, written as `since` is."}
  time_order: Puts the results in order of time.
  owner_timezone: An IANA name, such as `Asia/Tokyo`.
  temporal_axis_mode: Which of a memory's times filters and orders.
  prefer_working: Favours memories of the type `working`.
  query: {description: The words to look for. `*` lists the newest., examples: ["Which tea does Ana prefer?"]}
  hypothetical_answer: More words to look for, at half weight.
  query_mode: "`activity_log` gives everything between `since` and `until`, and needs both."
  reference_time: What "now" is. With it or `owner_timezone`, words such as "yesterday" select by time.
  threshold: The least `score`.
  limit: The most results.
  offset: How many to skip. Send the last reply's `next_offset`.
  cursor: The last reply's `next_cursor`.
  explain: Adds the query's words that each result has.
  max_items: The most items in the context.
  max_tokens: The most tokens in the context, each counted as three bytes of UTF-8.
  include_knowledge: Searches knowledge too, which also needs `knowledge:read`.
  project_id: The project. Its memories have the scope label `tenant:project:{project_id}`.
  durable_query: Up to two thirds of the budget goes to the memories that answer this.
  memory_id: {format: uuid, description: The memory's id.}
  include_embedding: Adds `embedding`, which is always null, since ranking is by words.
  reason: Why. It is kept as `status_reason`, except by `redact` and `hard_delete`.
  mode: How to forget. `redact` and `hard_delete` cannot be undone.
  replacement_content: With `redact` only, the text that stays. `[redacted]` if absent.
  name: The base's name.
  description: What the base holds.
  include_archived: Has no effect, since a base cannot be archived.
  knowledge_base_id: The knowledge base's id.
  knowledge_item_id: The item's id.
  revision_id: The item's `current_revision_id`, or a citation's `revision_id`.
  title: The item's title, which is searched with its text.
  limit_chars: The most characters to give.
  client_name: The name that a person sees when claiming the agent.
  confirmation_token: From `GET /v1/agents/status`, or from a 428.

operations:
  POST /remember:
    operationId: remember
    summary: Store a memory
    description: >-
      It can be recalled as soon as this returns. To retry safely, give an `idempotency_key`.
    scope: memory:write
    fields: &labels
      path: Where it is filed, such as `people/ana`. Its words are not searched.
      bucket: A label, which is its namespace in the read API. Its limit counts bytes of UTF-8.
      scope: A label, unrelated to a key's scopes. A project's is `tenant:project:{project_id}`.
      memory_type: The kind of memory. A new one with `auto` is `semantic`.
    example: {content: Ana prefers green tea, path: people/ana}
    success: {description: A new memory., schema: !schema Remembered}
    responses:
      200: {description: "A memory that was already there, as `outcome` says.", schema: !schema Remembered}
      409: !error AgentConflict

  GET /recall: &recall
    operationId: recall
    summary: Find the memories that answer a question
    description: Ranks by words (BM25), not by meaning. The best comes first.
    scope: memory:read
    success: {description: The matches., schema: !schema Recalled}

  GET /memories/search:
    <<: *recall
    operationId: searchMemories
    summary: Search memories, exactly as recall does

  POST /recall/context:
    operationId: recallContext
    summary: Pack what answers a question into text for a prompt
    description: A memory that does not fit is quoted where it best matches, and marked `truncated`.
    scope: memory:read
    fields: {limit: "Another name for `max_items`. Given both, the smaller counts."}
    example: {query: "Which tea does Ana prefer?", max_tokens: 500}
    success: {description: The context., schema: !schema Context}

  POST /projects/{project_id}/context:
    operationId: projectContext
    summary: Pack a project's relevant and latest memories
    description: Both parts share one budget, and no memory is in both.
    scope: memory:read
    example: {durable_query: release checklist}
    success: {description: The project's context., schema: !schema ProjectContext}

  GET /memories:
    operationId: listMemories
    summary: List memories, newest first
    description: A page may be shorter than `limit`. Go on until `next_offset` is null.
    scope: memory:read
    success: {description: A page of memories., schema: !schema MemoryList}

  GET /memories/{id}:
    operationId: getMemory
    summary: Read a memory
    description: An expired memory is still given. One that is deleted, or fails a filter, is a 404.
    scope: memory:read
    success: {description: The memory., schema: !schema Memory}
    responses: &missing {404: !error AgentNotFound}

  PATCH /memories/{id}:
    operationId: updateMemory
    summary: Change a memory
    description: Only the given fields change. A request that changes nothing makes no new version.
    scope: memory:update
    fields:
      <<: *labels
      status: Deletes or restores it, which needs `memory:delete` or `memory:restore`.
    example: {content: Ana prefers jasmine tea}
    success: &changed {description: The memory as it now is., schema: !schema Changed}
    responses: *missing

  GET /memories/{id}/explain:
    operationId: explainMemory
    summary: Show which of a query's words a memory has
    description: Without a `query`, it gives the memory alone.
    scope: memory:read
    fields: {query: The query to compare it with.}
    success: {description: The memory and its matches., schema: !schema Explained}
    responses: *missing

  POST /memories/{id}/forget:
    operationId: forgetMemory
    summary: Delete, redact or erase a memory
    description: >-
      `soft_delete` hides it until it is restored. `redact` replaces its text and clears its
      metadata, and `hard_delete` removes it: these two need `memory:redact` and
      `memory:hard_delete` in place of the scope below.
    scope: memory:delete
    example: {mode: soft_delete, reason: No longer true}
    success: {description: A receipt., schema: !schema Forgotten}
    responses: *missing

  POST /memories/{id}/restore:
    operationId: restoreMemory
    summary: Bring back a soft-deleted memory
    description: Any other memory is a 404.
    scope: memory:restore
    example: {reason: Deleted by mistake}
    success: *changed
    responses: *missing

  POST /knowledge-bases:
    tags: [Knowledge]
    operationId: createKnowledgeBase
    summary: Create a knowledge base
    description: Knowledge is not part of the read API's feed.
    scope: knowledge:write
    example: {name: Handbook, description: How the team works}
    success: {description: The new base., schema: !schema KnowledgeBase}

  GET /knowledge-bases:
    tags: [Knowledge]
    operationId: listKnowledgeBases
    summary: List knowledge bases
    description: The oldest comes first.
    scope: knowledge:read
    success: {description: A page of bases., schema: !schema KnowledgeBases}

  POST /knowledge-bases/{id}/items:
    tags: [Knowledge]
    operationId: createKnowledgeItem
    summary: Add a document to a base
    description: An item cannot be edited or deleted afterwards.
    scope: knowledge:write
    fields: {content: The document's text., status: Only a published item is searched.}
    example: {title: Tea breaks, content: The kitchen has green tea and coffee.}
    success: {description: The new item., schema: !schema KnowledgeItem}
    responses: *missing

  POST /knowledge/search:
    tags: [Knowledge]
    operationId: searchKnowledge
    summary: Search published documents
    description: Gives each matching item once, by its best passage.
    scope: knowledge:read
    fields: {query: The words to look for., knowledge_base_id: Only this base.}
    example: {query: green tea}
    success: {description: "A page of passages, best first.", schema: !schema Passages}
    responses: *missing

  GET /knowledge-items/{id}:
    tags: [Knowledge]
    operationId: getKnowledgeItem
    summary: Read an item's details
    description: Its text is in its revision.
    scope: knowledge:read
    success: {description: The item., schema: !schema KnowledgeItem}
    responses: *missing

  GET /knowledge-items/{id}/revisions/{revision_id}:
    tags: [Knowledge]
    operationId: getKnowledgeRevision
    summary: Read an item's text
    description: A citation's `offset` and `length`, sent as `offset` and `limit_chars`, give its passage.
    scope: knowledge:read
    fields: {offset: "The first character to give, from 0."}
    success: {description: "The text, or a part of it.", schema: !schema KnowledgeRevision}
    responses: *missing

  GET /auth/token/validate:
    tags: [Agent credentials]
    operationId: validateKey
    summary: Check an API key, and find its owner
    description: It needs no scope. `owner_id` is the `owner` in the read API's paths.
    security: [{ApiKey: []}, {ApiKeyAsBearer: []}]
    responses:
      200: {description: The key is valid., schema: !schema KeyDetails}
      403: !error AgentForbidden
      <<: *refusals

  POST /agents/register: &register
    tags: [Agent credentials]
    operationId: registerAgent
    summary: Start as a temporary agent
    description: >-
      Gives a small space with no sign-in, if the operator has turned this on; otherwise a 403.
      Show `bind_url` to a person, who can claim the agent and keep its memories. No credential is
      needed, but a bad one is refused. Each IP address has a daily budget.
    security: []
    shape: !value memory_api.rest.credentials:Register
    fields:
      metadata: Why the agent has no key.
      team_id: &unused Has no effect here.
    example: {client_name: Trip planner}
    responses:
      201: {description: The agent and its token., schema: !schema Registration}
      400: !error AgentBadRequest
      403: !error AgentForbidden
      413: !error AgentTooLarge
      422: !error AgentWrongFields
      428: !error ClaimWaiting
      <<: *refusals

  POST /agents/temporary-register:
    <<: *register
    operationId: registerTemporaryAgent
    summary: Start as a temporary agent, exactly as register does

  GET /agents/status:
    tags: [Agent credentials]
    operationId: getAgentStatus
    summary: See whether a person has claimed this agent
    description: The first call after a claim is confirmed gives the agent's own API key, once.
    security: &temporary [{TemporaryToken: []}]
    responses:
      200: {description: Where the claim stands., schema: !schema AgentStatus}
      <<: *refusals

  POST /agents/bind/confirm-current-user:
    tags: [Agent credentials]
    operationId: confirmClaim
    summary: Accept a claim
    description: The agent's memories move to the person. Then collect its key from `/v1/agents/status`.
    security: *temporary
    shape: !value memory_api.rest.credentials:ConfirmClaim
    fields: {team_id: *unused}
    example: {confirmation_token: the token from the status}
    responses:
      200: {description: The agent is claimed., schema: !schema AgentStatus}
      400: !error AgentBadRequest
      403: !error AgentForbidden
      409: !error AgentConflict
      413: !error AgentTooLarge
      422: !error AgentWrongFields
      <<: *refusals

  POST /agents/bind/deny-current-user:
    tags: [Agent credentials]
    operationId: denyClaim
    summary: Refuse a claim
    description: The agent keeps its space, and can be claimed again.
    security: *temporary
    responses:
      200: {description: The agent is unclaimed again., schema: !schema AgentStatus}
      409: !error AgentConflict
      <<: *refusals

  GET /.well-known/xmemo-agent.json:
    tags: [Agent credentials]
    operationId: getTemporaryLimits
    summary: See whether temporary agents are on, and their limits
    description: An agent can ask this before it registers.
    security: []
    headers: [audited]
    responses:
      200: {description: The limits., schema: !schema TemporaryLimits}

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
      The credential lacks the scope or the team role, a temporary agent is full or may not do this,
      or `/mcp` was called from an origin that is not allowed.
    headers: [metered, audited, challenge]
    content: *either
  AgentNotFound: {description: This owner has no such thing., <<: *error}
  AgentConflict:
    description: The idempotency key was used for another request, or no claim can be answered.
    <<: *error
  AgentTooLarge: {description: The body is too large., <<: *error}
  AgentWrongFields:
    description: Fields are wrong, or a filter is one that this route cannot apply. Each is listed.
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
    description: A budget is used up. The refused request costs nothing.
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
  Memory:
    properties: &memory
      id: &id {type: string, format: uuid, examples: [7d9f3c1e-52b8-4a06-9e41-c08a6b2d5f73]}
      memory_id: &same_id {<<: *id, description: The same as `id`.}
      content: &content {type: string, examples: [Ana prefers green tea]}
      path: &path {type: string, examples: [people/ana]}
      bucket: &bucket {type: string, examples: [default]}
      scope: &text {type: [string, "null"], examples: [null]}
      memory_type: &type {type: string, enum: [semantic, episodic, procedural, working, identity]}
      status: {type: string, enum: [active, expired, deleted]}
      status_reason: {<<: *text, description: The reason given when it was last deleted or restored.}
      metadata: {type: object, examples: [{}]}
      provenance: {description: Any JSON., examples: [null]}
      importance: &fraction {type: [number, "null"], minimum: 0, maximum: 1, examples: [0.5]}
      confidence: *fraction
      semantic_key: *text
      source: *text
      agent_id: *text
      agent_instance_id: *text
      version: &version {type: integer, minimum: 1, description: Rises with each change.}
      created_at: &time {type: string, format: date-time, examples: ["2026-09-14T08:30:00Z"]}
      updated_at: *time
      expires_at: &maybe_time {type: [string, "null"], format: date-time, examples: [null]}
      redacted_at: *maybe_time
  Receipt:
    description: All that a key without `memory:read` is told of a memory that it changed.
    properties: &receipt
      id: *id
      memory_id: *same_id
      status: &any_status {type: string, enum: [active, expired, deleted, erased]}
      version: *version
  Changed: {oneOf: [!schema Memory, !schema Receipt]}
  Remembered: {oneOf: [!schema RememberedMemory, !schema RememberedReceipt]}
  RememberedMemory:
    properties:
      <<: *memory
      outcome: &outcome {type: string, enum: [created, updated, unchanged, replayed]}
  RememberedReceipt:
    description: For a key without `memory:read`, or a replay whose memory has been erased.
    optional: [version]
    properties: {<<: *receipt, path: *path, outcome: *outcome}
  Forgotten:
    optional: [version]
    properties:
      <<: *receipt
      status: {<<: *any_status, examples: [deleted]}
      mode: {type: string, enum: [soft_delete, redact, hard_delete]}
  Match:
    optional: [explanation]
    properties:
      <<: *memory
      score: &score {type: number, minimum: 0, maximum: 1, description: How well it matches., examples: [0.9]}
      similarity: &similarity {<<: *score, description: The same as `score`.}
      explanation: !schema Explanation
  Explanation:
    properties:
      matched_words: {items: {type: string}, examples: [[ana, tea]]}
  Explained:
    optional: [explanation, embedding]
    properties: {memory: !schema Memory, explanation: !schema Explanation, embedding: {type: "null"}}
  TimeWindow:
    type: [object, "null"]
    description: The period that the query was taken to name, if any.
    properties: {since: *time, until: *time}
    examples: [null]
  Recalled:
    properties:
      results: {items: !schema Match}
      truncated: &truncated {type: boolean, description: Whether anything was cut to fit., examples: [false]}
      time_window: !schema TimeWindow
  MemoryList:
    properties:
      memories: {items: !schema Memory}
      total: {type: integer, minimum: 0, description: How many pass the filters., examples: [1]}
      next_offset: &next_offset {type: [integer, "null"], description: Null at the end., examples: [null]}
  Context:
    properties:
      context_text: &context_text
        {type: string, examples: ["- [2026-09-14 people/ana] Ana prefers green tea"]}
      items: {items: {oneOf: [!schema ContextMemory, !schema ContextPassage]}}
      budget: !schema ContextBudget
      time_window: !schema TimeWindow
  ContextMemory:
    properties:
      id: *id
      memory_id: *same_id
      content: *content
      path: *path
      bucket: *bucket
      scope: *text
      memory_type: *type
      importance: *fraction
      agent_id: *text
      created_at: *time
      updated_at: *time
      score: *score
      similarity: *similarity
      truncated: *truncated
  ContextBudget:
    properties:
      used_tokens: &count {type: integer, minimum: 0}
      max_tokens: *count
      used_items: *count
      max_items: *count
      truncated: *truncated
  ProjectContext:
    properties:
      durable_context:
        properties: {context_text: *context_text, items: {items: !schema ContextMemory}}
      recent_memories: {items: !schema ContextMemory}
      budget: !schema ContextBudget
      project_scope:
        properties:
          project_id: {type: string, examples: [atlas]}
          owner_id: !schema Address
          scope_key: {type: string, examples: ["tenant:project:atlas"]}
          team_id: &team {oneOf: [{type: "null"}, !schema Address]}
          organization_id: {type: "null"}
          workspace_id: {type: "null"}
  KnowledgeBase:
    properties:
      knowledge_base_id: *id
      name: {type: string, examples: [Handbook]}
      description: *text
      created_at: *time
  KnowledgeBases:
    properties:
      items: {items: !schema KnowledgeBase}
      next_cursor: &next_cursor {<<: *text, description: Null at the end.}
  KnowledgeItem:
    properties:
      knowledge_item_id: *id
      knowledge_base_id: *id
      current_revision_id: *id
      version: {type: integer, const: 1}
      status: {type: string, enum: [published, draft]}
      title: &title {type: string, examples: [Tea breaks]}
      source: *text
      agent_id: *text
      agent_instance_id: *text
      created_at: *time
  KnowledgeRevision:
    properties:
      knowledge_item_id: *id
      revision_id: *id
      version: {type: integer, const: 1}
      title: *title
      canonical_content: &document {type: string, examples: [The kitchen has green tea and coffee.]}
      offset: *count
      total_chars: *count
      next_offset: *next_offset
  Passage:
    properties: &passage
      knowledge_item_id: *id
      knowledge_base_id: *id
      title: *title
      content: *document
      score: *score
      citation:
        description: Where the passage is in the item's text, in characters.
        properties: {knowledge_item_id: *id, revision_id: *id, offset: *count, length: *count}
  ContextPassage:
    properties: {<<: *passage, truncated: *truncated}
  Passages:
    properties: {items: {items: !schema Passage}, next_cursor: *next_cursor}
  KeyDetails:
    properties:
      status: {type: string, const: valid}
      scopes:
        description: The key's scopes, and all that they imply.
        items: {type: string}
        examples: [[memories.read, "memory:read"]]
      setup_state: {type: string, const: ready}
      owner_id: !schema Address
      team_id: {<<: *team, description: "The team that the key is bound to, if any."}
  Registration:
    properties:
      agent_id: *id
      temporary_token: {type: string, pattern: ^mot_, description: Shown only here.}
      claim_code: {type: string}
      bind_url: {type: string, format: uri, description: The page where a person claims the agent.}
      status: {type: string, const: unclaimed}
  AgentStatus:
    optional: [confirmation_token, formal_token]
    properties:
      agent_id: *id
      status: {type: string, enum: [unclaimed, pending_bind_confirmation, claimed]}
      confirmation_token: {type: string, description: While a claim is waiting.}
      formal_token: {type: string, description: "The claimed agent's API key, given once."}
    examples: [{agent_id: 3b8e5a27-d1f4-4c90-a6e3-72f0c9b4d815, status: unclaimed}]
  TemporaryLimits:
    properties:
      temporary_token:
        properties:
          enabled: {type: boolean}
          limits:
            properties:
              max_items: {type: integer, examples: [!value "memory_api.auth.sandboxes:MOST_MEMORIES"]}
              ttl_seconds: {type: integer, description: How long an idle agent lasts.}
              max_lifetime_seconds: {type: integer, description: How long any lasts.}
  AgentError:
    properties: {detail: &detail {type: string, examples: [What went wrong]}}
  WrongField:
    properties:
      loc:
        description: Where it is, starting with `body`, `query`, `path` or `header`.
        items: {type: [string, integer]}
        examples: [[body, content]]
      msg: {type: string, examples: [Field required]}
      type: {type: string, examples: [missing]}
  WrongFieldsError:
    properties: {detail: &wrong_fields {items: !schema WrongField, minItems: 1}}
  Claim:
    properties:
      errorType: {type: string, const: !value "memory_api.errors:ConfirmationRequired.code"}
      confirmation_token: {type: string}
  ClaimWaitingError:
    properties: {detail: !schema Claim}
  AgentOverBudgetError:
    properties: &over_budget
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
    optional: [errors, category, policy, limit, window_seconds, retry_after_seconds]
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
