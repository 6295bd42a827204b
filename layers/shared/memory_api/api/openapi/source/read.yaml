defaults:
  tags: [Read API]
  headers: [metered]
  security:
    - &signed
      {Signature: [], SignatureKey: [], SignatureTime: [], SignatureNonce: [], SignatureAccount: []}
    - OwnerToken: [memories.read]
    - ApiKey: [memories.read]
    - ApiKeyAsBearer: [memories.read]

operations:
  GET /v1/owners/{owner}/memories:
    operationId: syncMemories
    summary: Follow an owner's memories and deletions
    description: |
      No change lands behind a cursor, so a client that follows the cursor misses none.

      1. Start with no `updated_after`.
      2. Store each of `memories` by its id, and remove each of `deleted`.
      3. Keep `next_cursor`, and send it as `updated_after`: at once while `has_more` is true, and
         otherwise at your next poll. A page's length says nothing about the end: pages are empty
         while a large change is being published.
      4. If `must_resync` is true, drop your copy and go on from `next_cursor`.

      Finish a walk at least every 30 days, which is how long deletions are kept.
    parameters:
      - &owner
        name: owner
        in: path
        required: true
        description: >-
          Your address. For an API key it is `owner_id` from `GET /v1/auth/token/validate`, or a team
          in which that owner has a role. For a delegate key it is `owner` from `GET /api/whoami`, and
          for an owner token it is the owner that the token was made for.
        schema: {type: string, pattern: "^(0[xX])?[0-9a-fA-F]{1,64}$"}
      - &updated_after
        name: updated_after
        in: query
        description: A `next_cursor` from this route, for the same owner and filter. It is not a time.
        schema: {type: string}
      - &limit
        name: limit
        in: query
        description: The most entries in the page, deletions included. Over 500 counts as 500.
        schema: {type: integer, minimum: 1, default: !value "memory_api.feed.query:DEFAULT_LIMIT"}
      - &start
        name: start
        in: query
        description: >-
          `now` gives an empty page and a cursor at the end of the feed, to follow only what changes
          from here on. It cannot go with `updated_after`.
        schema: {type: string, enum: [now]}
      - name: namespace
        in: query
        description: Only this namespace. A memory that moves out of it arrives in `deleted`.
        schema: &namespace
          type: string
          description: Exact in letter case and spaces. The limit counts bytes of UTF-8.
          minLength: 1
          maxLength: !value memory_api.feed.query:LONGEST_NAMESPACE_BYTES
    responses:
      200: {description: A page of changes., schema: !schema MemoriesPage}
      400: !error BadRequest
      403: !error Forbidden
      <<: &refusals
        401: !error Unauthenticated
        426: !error NonceMissing
        429: !error OverBudget
        500: !error Failed
        503: !error Unavailable

  GET /v1/owners/{owner}/namespaces:
    operationId: syncNamespaces
    summary: Follow an owner's namespaces and their totals
    description: >-
      Namespaces come in the order of their last change, and are paged and polled as memories are.
      One that was emptied comes with a count of 0. A cursor that is out of date is a 400: start
      again without it.
    parameters: [*owner, *updated_after, *limit, *start]
    responses:
      200: {description: A page of namespaces., schema: !schema NamespacesPage}
      400: !error BadRequest
      403: !error Forbidden
      <<: *refusals

  GET /v1/owners/{owner}/agents:
    operationId: listAgents
    summary: List the delegate keys of an owner's account
    description: >-
      Read from the chain at most 30 seconds ago, and empty if the owner has no account. It costs 2
      of the read budget. On this route, a chain that gives no answer is a 500.
    parameters: [*owner]
    responses:
      200: {description: The account's delegate keys., schema: !schema Agents}
      403: !error Forbidden
      <<: *refusals

  GET /v1/owners/{owner}/browse:
    operationId: browseMemories
    summary: List an owner's memories by age or by expiry
    description: >-
      Gives the metadata of the memories that exist now, both Walrus memories and agents' ones. Each
      page has every change that was committed before it was asked for. Filters combine, and an
      unknown parameter is a 400. To keep a copy, follow `/v1/owners/{owner}/memories` instead.
    parameters:
      - *owner
      - name: order
        in: query
        description: >-
          `newest` and `oldest` go by `created_at`. `expiring` goes by `expires_at`, earliest first,
          and ends with the memories that have none.
        schema: {type: string, enum: [newest, oldest, expiring], default: newest}
      - {name: namespace, in: query, description: Only this namespace., schema: *namespace}
      - name: agent_id
        in: query
        description: Only this writer's memories. `summary` lists each `agent_id`.
        schema: {type: string, minLength: 1}
      - {name: status, in: query, description: Only memories with this status., schema: {type: string, enum: [active, expired]}}
      - name: expires_before
        in: query
        description: >-
          Only memories whose `expires_at` is before this date or time, such as `2030-01-31`. It is
          in UTC unless it has an offset. Add `status=active` to leave out those that have expired.
        schema: {type: string}
      - {<<: *limit, description: The most memories in the page. Over 500 counts as 500.}
      - name: cursor
        in: query
        description: The last page's `next_cursor`. Send the same order and filters with it.
        schema: {type: string}
    responses:
      200: {description: A page of memories., schema: !schema BrowsePage}
      400: !error BadRequest
      403: !error Forbidden
      <<: *refusals

  GET /v1/owners/{owner}/memories/{id}:
    operationId: getMemoryMetadata
    summary: Get one memory's metadata
    description: Gives the same object that a page of memories would hold.
    parameters:
      - *owner
      - {name: id, in: path, required: true, description: The `memory_id`., schema: {type: string, minLength: 1}}
    responses:
      200: {description: The memory., schema: !schema MemoryMetadata}
      400: !error BadRequest
      403: !error Forbidden
      404:
        description: The owner has no such memory, or it was deleted.
        schema: !schema Error
        example: {error: memory not found}
      <<: *refusals

  GET /v1/owners/{owner}/summary:
    operationId: getSummary
    summary: Get an owner's totals, by agent and by month of expiry
    description: >-
      The totals are exact, and count expired memories too. Each list of agents or namespaces holds
      the largest 1,000. While the chain gives no answer, an API key gets no labels for delegate keys.
    parameters:
      - *owner
      - {name: include, in: query, description: Adds each namespace's totals., schema: {type: string, enum: [namespaces]}}
    responses:
      200: {description: The totals., schema: !schema Summary}
      400: !error BadRequest
      403: !error Forbidden
      <<: *refusals

  POST /console/links:
    tags: [Sign-in pages]
    operationId: createConsoleLink
    summary: Get a link that signs a browser in to the console
    description: >-
      The link works once. The session that it opens can do only what this request's credential can,
      and ends with it. `memory-api console` calls this.
    security: [*signed, {OwnerToken: []}, {ApiKey: []}, {ApiKeyAsBearer: []}]
    responses:
      201: {description: The link., schema: !schema ConsoleLink}
      403: !error Forbidden
      <<: *refusals

  POST /api/stats:
    tags: [SDK]
    operationId: getStats
    summary: Count one namespace's memories and bytes
    description: The signer's totals. A namespace that does not exist has zeros.
    security: [*signed]
    requestBody:
      required: true
      schema: {type: object, properties: {namespace: {<<: *namespace, default: default}}}
      example: {namespace: work}
    responses:
      200: {description: The totals., schema: !schema Stats}
      400: !error BadRequest
      413: !error TooLarge
      415: !error NotJson
      422: !error WrongField
      <<: *refusals

  GET /api/whoami:
    tags: [SDK]
    operationId: whoami
    summary: Find the owner and account of a delegate key
    description: Gives the `owner` that the read API's paths need.
    security: [*signed]
    responses:
      200: {description: Whom the key acts for., schema: !schema Identity}
      <<: *refusals

errors:
  BadRequest:
    description: A parameter, cursor or body is not valid. The message says why.
    headers: [metered]
    schema: !schema Error
    example: {error: limit must be positive}
  Unauthenticated:
    description: >-
      The credential is missing, wrong, expired or revoked, or a signed request is a replay or could
      not be checked for one. There is no body; the log has the cause.
    headers: [metered, auth_error, may_retry]
  Forbidden:
    description: The credential is another owner's or lacks the scope, or the account is deactivated.
    headers: [metered]
    schema: !schema Error
    example: {error: owner mismatch}
  TooLarge: {description: The body is too large., headers: [metered], schema: !schema Error}
  NotJson:
    {description: "`Content-Type` is not `application/json`.", headers: [metered], schema: !schema Error}
  WrongField:
    {description: A field is missing or of the wrong type., headers: [metered], schema: !schema Error}
  NonceMissing: {description: A signed request has no `x-nonce`. Upgrade the SDK. There is no body.}
  OverBudget:
    description: A budget is used up. The refused request costs nothing.
    headers: [retry, metered]
    schema: !schema OverBudgetError
  Failed:
    description: The server failed. The message holds the request's id.
    headers: [metered, auth_error, may_retry]
    schema: !schema Error
  Unavailable:
    description: PostgreSQL, Redis or the chain gave no answer, or the service is not yet set up.
    headers: [retry, metered, auth_error]
    schema: !schema Error
    example: {error: Rate limiter temporarily unavailable, retry_after_seconds: 30}

replies:
  MemoriesPage:
    properties:
      memories: {description: New and changed memories., items: !schema MemoryMetadata}
      deleted: {description: Memories that are gone. Some may be unknown to you., items: !schema Tombstone}
      must_resync:
        type: boolean
        description: The cursor is too old, the database has lost something that you were given, or the operator asked for a resync. The arrays are empty.
        examples: [false]
      next_cursor: &next_cursor
        type: [string, "null"]
        description: Null only when a walk with no cursor finds nothing.
        examples: [eyJ1cGRhdGVkX2F0IjoiMjAyNi0wOS0xNFQwODozMDowMFoifQ]
      has_more: &has_more
        {type: boolean, description: Whether this walk has another page., examples: [false]}
      snapshot_version: &snapshot_version
        {type: integer, const: !value "memory_api.feed:SNAPSHOT_VERSION", description: The format's version.}
  MemoryMetadata:
    properties:
      memory_id: &id {type: string, examples: [7d9f3c1e-52b8-4a06-9e41-c08a6b2d5f73]}
      namespace_id: &name {type: string, description: An agent's memory has its bucket here., examples: [work]}
      blob_id:
        type: string
        description: The Walrus blob. Empty for a memory that an agent wrote here.
        examples: [q3Vd8kP1xYw0Lr5nTzB7cHs2GfJ9mAe4UoKi6RbNX_E]
      created_at: &time {type: string, format: date-time, examples: ["2026-09-14T08:30:00Z"]}
      updated_at: {<<: *time, description: When it last changed.}
      size: {type: integer, description: In bytes., examples: [1480]}
      agent_id: &agent_id
        type: [string, "null"]
        description: >-
          The writer. For a Walrus memory it is the delegate key's public key, in hex. For an agent's
          memory it is the name that the agent gave. Null if none was recorded.
        examples: [planner]
      package_id:
        {type: [string, "null"], description: The Move package that it was written under., examples: [null]}
      status: {type: string, enum: [active, expired], description: "`expired` once `expires_at` has passed."}
      end_epoch:
        {type: [integer, "null"], description: "The Walrus epoch at which its storage ends, once known.", examples: [52]}
      expires_at:
        type: [string, "null"]
        format: date-time
        description: For a blob, an estimate from `end_epoch`.
        examples: ["2027-03-01T12:00:00Z"]
      importance: {type: [number, "null"], examples: [0.5]}
  Tombstone:
    properties:
      memory_id: {type: string, examples: [e2a41b90-6c3d-4f87-b5a2-19d07c8e4f36]}
      namespace_id: *name
      deleted_at: *time
  NamespacesPage:
    properties:
      namespaces: {items: !schema Namespace}
      next_cursor: *next_cursor
      has_more: *has_more
      snapshot_version: *snapshot_version
  Namespace:
    properties:
      id: {type: string, description: The same as `name`., examples: [work]}
      name: {type: string, examples: [work]}
      memory_count: &count {type: integer, minimum: 0, examples: [37]}
      storage_used: &bytes {type: integer, description: In bytes., examples: [54760]}
      updated_at: *time
  Agents:
    properties:
      agents:
        items:
          properties:
            label: {type: string, examples: [laptop]}
            sui_address: !schema Address
      snapshot_version: *snapshot_version
  BrowsePage:
    properties:
      memories: {items: !schema MemoryMetadata}
      next_cursor: {<<: *next_cursor, description: Null on the last page.}
      has_more: {<<: *has_more, description: Whether there is another page.}
  Summary:
    optional: [namespaces]
    properties:
      <<: &totals
        memory_count: *count
        storage_used: *bytes
        expired_count: {<<: *count, examples: [2]}
        next_expiry: &time_or_null
          type: [string, "null"]
          format: date-time
          description: The earliest `expires_at` that is still to come.
          examples: ["2027-03-01T12:00:00Z"]
      namespace_count: {<<: *count, description: Namespaces that hold a memory., examples: [1]}
      agents:
        description: Writers, most memories first, and then the account's delegate keys that have none.
        items:
          properties:
            agent_id: *agent_id
            label:
              type: [string, "null"]
              description: A delegate key's label, or an agent's name. Null for a key that was removed.
              examples: [planner]
            sui_address: {type: [string, "null"], description: "A delegate key's address, as in `/agents`.", examples: [null]}
            <<: *totals
            last_written: &last_written {<<: *time_or_null, description: The newest `created_at`.}
      expiries:
        description: How many active memories expire in each month, in UTC. Months with none are left out.
        items:
          properties:
            month: {type: string, examples: ["2027-03"]}
            count: *count
      namespaces:
        description: Only with `include=namespaces`. Most memories first.
        items:
          properties: {name: {type: string, examples: [work]}, <<: *totals, last_written: *last_written}
  ConsoleLink:
    properties:
      url: {type: string, format: uri, description: Open it in a browser. Keep it secret until then.}
      expires_in: {type: integer, description: In seconds., examples: [!value "memory_api.console.sessions:LINK_SECONDS"]}
  Stats:
    properties:
      memory_count: *count
      storage_bytes: *bytes
      namespace: {type: string, examples: [work]}
      owner: !schema Address
  Identity:
    properties: {account_id: !schema Address, owner: !schema Address, package_id: !schema Address}
  Error:
    optional: [retry_after_seconds]
    properties:
      error: {type: string}
      retry_after_seconds: {type: integer, description: Only when Redis is down.}
    examples: [{error: What went wrong}]
  OverBudgetError:
    properties:
      error: {type: string, const: Rate limit exceeded}
      layer: {type: string, description: The budget that refused., examples: [read_delegate_key]}
      limit: {type: string, examples: [200 weighted-requests/min]}
      retry_after_seconds: {type: integer, examples: [60]}
