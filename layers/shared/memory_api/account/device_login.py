"""Signing a command-line program in from a browser (RFC 8628). It gets a key of its own.

A login lasts minutes, so it lives in Redis. If that is lost, the person starts again.
"""

import re
import secrets
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from memory_api.account import families
from memory_api.auth import opaque_tokens, scopes
from memory_api.auth.audit import on_behalf_of
from memory_api.auth.caller import Caller
from memory_api.db import redis_store
from memory_api.db.connection import database
from memory_api.declarations import fields
from memory_api.declarations.operation import public
from memory_api.declarations.requests import Input, about
from memory_api.errors import BadRequest, Conflict, Forbidden, NotFound, OverBudget, Unavailable
from memory_api.limits import budgets, limiter
from memory_api.web.messages import Request
from memory_api_common.replies.fields import Address, Count, Reply

LIFE_SECONDS = 900
POLL_SECONDS = 2
# No vowels, so that a code spells nothing, and no digits to mistake for letters.
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


class Login(msgspec.Struct):
    user_code: str
    device_hash: str
    client_name: str
    scopes: list[str]


class Decision(msgspec.Struct, frozen=True):
    """A refusal has no key."""

    key_id: str | None = None
    owner: str = ""
    scopes: tuple[str, ...] = ()
    key_hash: bytes | None = None


def waiting(typed_code: str) -> Login:
    user_code = re.sub("[^A-Z]", "", typed_code.upper())[:20]
    if stored := redis_store.command("GET", f"device:code:{user_code}"):
        return msgspec.json.decode(stored, type=Login)
    raise NotFound("That code is not valid, or has expired. Check it, or run the login again.")


def decision_on(login: Login) -> Decision | None:
    stored = redis_store.command("GET", f"device:decision:{login.device_hash}")
    return msgspec.json.decode(stored, type=Decision) if stored else None


def approve(login: Login, person: Caller, granted: list[str]) -> None:
    """The first decision stands, so the same person may send their form twice."""
    if decision_on(login) is None:
        with database().for_a_request() as connection:
            families.require_room(connection, person.owner)
        _keep(login, Decision(person.key_id, person.owner, tuple(granted), person.key_hash), "NX")
    if (decision := decision_on(login)) and decision.key_id not in (None, person.key_id):
        raise Conflict("Another key has approved this login. Run the login again.")


def deny(login: Login) -> bool:
    """It undoes an approval too, unless the program has come for its key."""
    earlier = decision_on(login)
    _keep(login, Decision())
    is_waiting = redis_store.command("EXISTS", f"device:login:{login.device_hash}")
    if is_late := bool(earlier and earlier.key_id and not is_waiting):
        _keep(login, earlier)
    return not is_late


def _keep(login: Login, decision: Decision | None, *condition: str) -> None:
    key, value = f"device:decision:{login.device_hash}", msgspec.json.encode(decision)
    redis_store.command("SET", key, value, *condition, "EX", LIFE_SECONDS)


class StartLogin(Input):
    client_id: fields.Name = about("The name that the person sees.", "an unnamed program")
    scopes: list[fields.Name] = about(
        "What it asks for. Unknown scopes are dropped. With none, it asks to read and write.",
        [],
        max_length=50,
    )

    # Each client sends extra fields of its own, and ignoring one here gives it nothing more.
    model_config = Input.model_config | {"extra": "ignore"}


class LoginStarted(Reply):
    device_code: str
    user_code: Annotated[str, Meta(examples=["WDJB-MJHT"])]
    verification_uri: str
    verification_uri_complete: str
    expires_in: Count
    interval: Count


@public(
    {"POST /auth/device/start": "startDeviceLogin"},
    errors=[OverBudget],
    example={"client_id": "xmemo-cli", "scopes": ["memory:read", "memory:write"]},
)
def start_login(http: Request, request: StartLogin) -> LoginStarted:
    """Start signing a program in.

    Show the person `verification_uri_complete` and `user_code`, and poll for the key.
    """
    limiter.meter(http, [budgets.oauth_registration(http.client_address)])
    device_code = opaque_tokens.new("mod_")
    asked = scopes.askable(" ".join(request.scopes)) or list(scopes.USUAL)
    digest = opaque_tokens.digest(device_code).hex()
    while True:
        code = "".join(secrets.choice(_LETTERS) for _ in range(8))
        user_code = f"{code[:4]}-{code[4:]}"
        login = msgspec.json.encode(Login(user_code, digest, request.client_id, asked))
        if redis_store.command("SET", f"device:code:{code}", login, "NX", "EX", LIFE_SECONDS):
            break
    redis_store.command("SET", f"device:login:{digest}", login, "EX", LIFE_SECONDS)
    page = f"{http.origin}/device"
    return LoginStarted(
        device_code, user_code, page, f"{page}?code={user_code}", LIFE_SECONDS, POLL_SECONDS
    )


class CollectKey(Input):
    device_code: fields.Name = about("From the start of the login.")
    grant_type: fields.Name | None = about("RFC 8628's. It is not checked.", None)
    client_id: fields.Name | None = about("It is not checked.", None)


class SignedInUser(Reply):
    user_id: Address
    display_name: str


class SignedIn(Reply):
    access_token: Annotated[str, Meta(description="An API key, shown only here.")]
    token_type: Literal["Bearer"]
    scope: str
    user: SignedInUser


@public(
    {"POST /auth/device/token": "collectDeviceKey"},
    errors=[Forbidden, OverBudget],
    example={"device_code": "the code from the start"},
)
def collect_key(http: Request, request: CollectKey) -> SignedIn:
    """Collect the program's key, once the person has approved.

    Until then it is a 400 whose `error` is `authorization_pending`. It can also be `access_denied`
    or `expired_token`. The key is given once, and ends with the key that approved it.
    """
    limiter.meter(http, [budgets.sign_in(http.client_address)])
    key = f"device:login:{opaque_tokens.digest(request.device_code).hex()}"
    over = BadRequest("this login is over: start another", code="expired_token")
    if not (stored := redis_store.command("GET", key)):
        raise over
    login = msgspec.json.decode(stored, type=Login)
    if (decision := decision_on(login)) is None:
        raise BadRequest("the person has not approved yet", code="authorization_pending")
    if decision.key_id is not None and not redis_store.command("DEL", key):
        raise over
    # Read again, since a denial may have come between.
    if decision.key_id is None or decision_on(login) != decision:
        raise BadRequest("the person denied this login", code="access_denied")
    try:
        made = families.issue(
            on_behalf_of(http.audit_id, decision.owner, decision.key_id),
            decision.key_id,
            decision.key_hash,
            decision.scopes,
            login.client_name,
        )
    except Unavailable:
        redis_store.command("SET", key, stored, "EX", LIFE_SECONDS)
        raise
    user = SignedInUser(decision.owner, decision.owner)
    return SignedIn(made, "Bearer", " ".join(decision.scopes), user)
