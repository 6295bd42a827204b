"""The pages on which a person lets a program in, and the link into the console."""

from functools import partial

from memory_api.api.openapi import headers, refusals, security
from memory_api.api.openapi.declaration import Answer, Route, Tag, form, query, text
from memory_api.auth.replies import ConsoleLink

_page = partial(Route, headers=headers.METERED)
_PAGE = {200: Answer("The page.", refusals.HTML, headers.PAGE | headers.COOKIE)}
_PAGE |= refusals.pages(400, 413, 429, 500, 503)
_DONE = {303: Answer("On to the page that says so.", headers=headers.REDIRECT | headers.COOKIE)}

_AUTHORIZATION = [
    query("client_id", "From registration, or the HTTPS URL of its metadata.", required=True),
    query("response_type", "The only flow.", required=True, enum=["code"]),
    query("code_challenge", "RFC 7636.", required=True, pattern="^[A-Za-z0-9_-]{43}$"),
    query("code_challenge_method", "The only method.", enum=["S256"]),
    query("redirect_uri", "A registered one, with any port if it is on loopback.", format="uri"),
    query("scope", "Unknown ones are dropped. Without any, those that it registered count."),
    query("state", "Comes back unchanged."),
    query("resource", "The URL of `/mcp`.", format="uri"),
]
_CLAIM_CODE = [query("code", "The agent's `claim_code`.", required=True)]
_USER_CODE = [query("code", "The login's `user_code`.")]
_SIGN_IN = {
    "form_token": text("From the page."),
    "api_key": text("The person's key, which also signs the browser in.", format="password"),
    "signed_in_with": text("From the page, in place of `api_key`, if the browser is signed in."),
}
_DECISION = {
    "decision": text(enum=["approve", "deny"]),
    "scope": {"type": "array", "items": text(), "description": "The scopes that are ticked."},
}

AUTHORIZE = _page(
    "GET /oauth/authorize",
    "authorize",
    "Ask a person for access",
    "RFC 6749, section 4.1.1. Send the person's browser here. They sign in, and"
    " choose among the scopes.",
    _PAGE | {302: Answer("An approved client is told what is wrong.", headers=headers.REDIRECT)},
    parameters=_AUTHORIZATION,
    aliases=["GET /oauth/consent"],
)
_ROUTES = [
    _page(
        "POST /oauth/consent",
        "submitConsent",
        "Approve or deny a client",
        "The consent page's form posts here, with its cookie and the same query. It leads back to"
        " the page if the key cannot give all that is ticked.",
        {303: Answer("On to the client.", headers=headers.REDIRECT | headers.COOKIE)}
        | _PAGE
        | refusals.pages(403),
        parameters=_AUTHORIZATION,
        body=form(_SIGN_IN | _DECISION, required=["form_token"]),
    ),
    _page(
        "GET /agents/bind",
        "showClaim",
        "Show the page that claims a temporary agent",
        "This is an agent's `bind_url`. A claimed agent's page says so.",
        _PAGE | refusals.pages(404),
        parameters=_CLAIM_CODE,
    ),
    _page(
        "POST /agents/bind",
        "submitClaim",
        "Claim a temporary agent",
        "The page's form posts here. It takes a personal key with `memory:read` and `memory:write`."
        " The claim then waits for the agent to confirm it.",
        _DONE | _PAGE | refusals.pages(403, 404, 409),
        parameters=_CLAIM_CODE,
        body=form(_SIGN_IN, required=["form_token"]),
    ),
    _page(
        "GET /device",
        "showDeviceLogin",
        "Show the page that approves a program's login",
        "This is a device login's `verification_uri`. Without a code, it asks for one.",
        _PAGE | refusals.pages(404),
        parameters=_USER_CODE,
    ),
    _page(
        "POST /device",
        "submitDeviceLogin",
        "Approve or deny a program's login",
        "The page's form posts here. A denial undoes an approval, until the program has its key.",
        _DONE | _PAGE | refusals.pages(403, 404, 409),
        parameters=_USER_CODE,
        body=form(_SIGN_IN | _DECISION, required=["form_token"]),
    ),
    _page(
        "POST /console/links",
        "createConsoleLink",
        "Get a link that signs a browser in to the console",
        "The link works once. The session that it opens can do only what this request's credential"
        " can, and ends with it. `memory-api console` calls this.",
        {201: Answer("The link.", ConsoleLink)} | refusals.read_api(401, 403, 426, 429, 500, 503),
        security=security.any_reader(),
    ),
]

PAGES = Tag(
    "Sign-in pages",
    "Where a person approves an assistant, claims an agent or enters the console",
    _ROUTES,
)
