"""The read API's routes, and those that a reader needs first."""

from functools import partial

from memory_api.api.openapi import headers, refusals, security
from memory_api.api.openapi.declaration import Answer, Route, Tag, json_body, path, query, text
from memory_api.auth.replies import Identity, OwnerToken, TokenProbe
from memory_api.auth.scopes import READ_METADATA
from memory_api.feed.query import DEFAULT_LIMIT, LARGEST_LIMIT, LONGEST_NAMESPACE_BYTES
from memory_api.web.replies import Compatibility
from memory_api_common.replies import feed as replies

_OWNER = path(
    "owner",
    "Your address. For an API key it is `owner_id` from `GET /v1/auth/token/validate`, or a team in"
    " which that owner has a role. For a delegate key it is `owner` from `GET /api/whoami`, and for"
    " an owner token it is the owner that the token was made for.",
    pattern="^(0[xX])?[0-9a-fA-F]{1,64}$",
)
_LIMIT = query(
    "limit",
    f"The most entries in the page. Over {LARGEST_LIMIT} counts as {LARGEST_LIMIT}.",
    type="integer",
    minimum=1,
    default=DEFAULT_LIMIT,
)
_FEED = [
    _OWNER,
    query("updated_after", "A `next_cursor` of this route, owner and filter. It is not a time."),
    _LIMIT,
    query(
        "start",
        "`now` gives an empty page and a cursor at the end of the feed, to follow only what changes"
        " from here on. It cannot go with `updated_after`.",
        enum=["now"],
    ),
]
_NAMESPACE = text(
    "Exact in letter case and spaces. The limit counts bytes of UTF-8.",
    minLength=1,
    maxLength=LONGEST_NAMESPACE_BYTES,
)
_IN_NAMESPACE = query("namespace", "Only this namespace.") | {"schema": _NAMESPACE}
_PERMISSION = text("The one permission that there is, and the default.", const=READ_METADATA)

_NOT_ADMITTED = refusals.read_api(401, 426, 429, 500, 503)
_REFUSED = _NOT_ADMITTED | refusals.read_api(400, 403)
_WRONG_BODY = refusals.read_api(400, 413, 415, 422)

_read = partial(Route, security=security.any_reader(READ_METADATA), headers=headers.METERED)

_FOLLOWING = """\
No change lands behind a cursor, so a client that follows the cursor misses none.

1. Start with no `updated_after`.
2. Store each of `memories` by its id, and remove each of `deleted`. With `namespace`, a memory that
   moves out of it arrives in `deleted`.
3. Keep `next_cursor`, and send it as `updated_after`: at once while `has_more` is true, and
   otherwise at your next poll. A page's length says nothing about the end: pages are empty
   while a large change is being published.
4. If `must_resync` is true, drop your copy and go on from `next_cursor`. Your cursor was too old,
   the database lost something that you were given, or the operator asked for it.

Finish a walk at least every 30 days, which is how long deletions are kept."""

_READS = [
    _read(
        "GET /v1/owners/{owner}/memories",
        "syncMemories",
        "Follow an owner's memories and deletions",
        _FOLLOWING,
        {200: Answer("A page of changes.", replies.MemoriesPage)} | _REFUSED,
        parameters=[*_FEED, _IN_NAMESPACE],
    ),
    _read(
        "GET /v1/owners/{owner}/namespaces",
        "syncNamespaces",
        "Follow an owner's namespaces and their totals",
        "Namespaces come in the order of their last change, and are paged and polled as memories"
        " are. One that was emptied comes with a count of 0. A cursor that is out of date is a 400:"
        " start again without it.",
        {200: Answer("A page of namespaces.", replies.NamespacesPage)} | _REFUSED,
        parameters=_FEED,
    ),
    _read(
        "GET /v1/owners/{owner}/watch",
        "watchFeed",
        "Get a WebSocket that says when to poll",
        'Connect to `url` within a minute, with no headers, and poll. Poll again at each `{"type":'
        ' "changed"}`, and every five minutes regardless. Send nothing. When the socket closes, ask'
        " for another.",
        {200: Answer("Where to connect.", replies.Watch)} | _REFUSED,
        parameters=[_OWNER],
    ),
    _read(
        "GET /v1/owners/{owner}/agents",
        "listAgents",
        "List the delegate keys of an owner's account",
        "Read from the chain at most 30 seconds ago, and empty if the owner has no account. It"
        " costs 2 of the read budget. On this route, a chain that gives no answer is a 500.",
        {200: Answer("The keys.", replies.Agents)} | _NOT_ADMITTED | refusals.read_api(403),
        parameters=[_OWNER],
    ),
    _read(
        "GET /v1/owners/{owner}/browse",
        "browseMemories",
        "List an owner's memories by age or by expiry",
        "Gives the metadata of the memories that exist now, both Walrus memories and agents' ones."
        " Each page has every change that was committed before it was asked for. Filters combine."
        " To keep a copy, follow `/v1/owners/{owner}/memories` instead.",
        {200: Answer("A page of memories.", replies.BrowsePage)} | _REFUSED,
        parameters=[
            _OWNER,
            query(
                "order",
                "`newest` and `oldest` go by `created_at`. `expiring` goes by `expires_at`,"
                " earliest first, and ends with the memories that have none.",
                enum=["newest", "oldest", "expiring"],
                default="newest",
            ),
            _IN_NAMESPACE,
            query("agent_id", "Only this writer's memories. `summary` lists them.", minLength=1),
            query("status", "Only memories with this status.", enum=["active", "expired"]),
            query(
                "expires_before",
                "A date or a time, such as `2030-01-31`, in UTC unless it has an offset. Add"
                " `status=active` to leave out the memories that have expired.",
            ),
            _LIMIT,
            query("cursor", "The last page's `next_cursor`, with the same order and filters."),
        ],
    ),
    _read(
        "GET /v1/owners/{owner}/memories/{id}",
        "getMemoryMetadata",
        "Get one memory's metadata",
        "Gives the same object that a page of memories would hold.",
        {200: Answer("The memory.", replies.MemoryMetadata)} | _REFUSED | refusals.read_api(404),
        parameters=[_OWNER, path("id", "The `memory_id`.", minLength=1)],
    ),
    _read(
        "GET /v1/owners/{owner}/summary",
        "getSummary",
        "Get an owner's totals, by agent and by month of expiry",
        "The totals are exact, and count expired memories too. `agents` ends with the delegate keys"
        " that wrote nothing. While the chain gives no answer, an API key gets no keys' labels.",
        {200: Answer("The totals.", replies.Summary)} | _REFUSED,
        parameters=[_OWNER, query("include", "Adds each namespace's totals.", enum=["namespaces"])],
    ),
]
_TOKENS = [
    _read(
        "POST /v1/owner-tokens",
        "mintOwnerToken",
        "Mint a token that reads one owner's metadata",
        "For a console's server, once it has made sure that its user is this owner. The owner's"
        " account must be active on chain, now and at each read; having none is a 400. Minting has"
        " budgets for each IP address, credential and owner, so keep a token until it expires.",
        {200: Answer("The token.", OwnerToken)}
        | refusals.read_api(401, 403, 429, 500, 503)
        | _WRONG_BODY,
        security=[{"ServiceCredential": []}],
        body=json_body(
            {
                "owner": text("All 64 digits.", pattern="^(0[xX])?[0-9a-fA-F]{64}$"),
                "permissions": {
                    "items": _PERMISSION,
                    "type": "array",
                    "minItems": 1,
                    "maxItems": 1,
                },
                "scope": _PERMISSION,
            },
            required=["owner"],
            example={"owner": "0x" + "5f" * 32},
        ),
    ),
    Route(
        "GET /v1/owners/{owner}/_token_probe",
        "probeOwnerToken",
        "Check an owner token",
        "Checks the token alone. It costs no budget, and does not ask if the account is active.",
        {
            200: Answer("The token is good for this owner.", TokenProbe),
            403: Answer("The token is another owner's or lacks the permission. There is no body."),
            **refusals.read_api(401, 500, 503),
        },
        security=[{"OwnerToken": [READ_METADATA]}],
        parameters=[_OWNER],
    ),
]
_FOR_SDKS = [
    Route(
        "GET /version",
        "getVersion",
        "Check that an SDK is compatible",
        "The SDKs ask this before anything else.",
        {200: Answer("Versions and features.", Compatibility)},
    ),
    _read(
        "GET /api/whoami",
        "whoami",
        "Find the owner and account of a delegate key",
        "Gives the `owner` that the read API's paths need.",
        {200: Answer("Whom the key acts for.", Identity)} | _NOT_ADMITTED,
        security=[security.SIGNED],
    ),
    _read(
        "POST /api/stats",
        "getStats",
        "Count one namespace's memories and bytes",
        "The signer's totals. A namespace that does not exist has zeros.",
        {200: Answer("The totals.", replies.Stats)} | _NOT_ADMITTED | _WRONG_BODY,
        security=[security.SIGNED],
        body=json_body(
            {"namespace": _NAMESPACE | {"default": "default"}},
            required=[],
            example={"namespace": "work"},
        ),
    ),
]

READS = Tag("Read API", "An owner's memory metadata and its changes, never its content", _READS)
TOKENS = Tag("Owner tokens", "Short-lived read access for a console that holds no key", _TOKENS)
SDK = Tag("SDK", "What the Walrus Memory SDKs ask", _FOR_SDKS)
