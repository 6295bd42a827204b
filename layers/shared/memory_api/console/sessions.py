"""Sessions and one-time links. Each stands for a credential, which is checked at every use.

Redis holds the credential sealed under a secret that only the browser has.
"""

import time
from typing import NamedTuple, TypeVar

import msgspec
from nacl.secret import SecretBox

from memory_api.account import sign_ins
from memory_api.auth import api_keys, delegate_keys, opaque_tokens, owner_tokens, scopes
from memory_api.auth.caller import Caller, Surface
from memory_api.console import cookies
from memory_api.db import redis_store
from memory_api.errors import Unauthenticated
from memory_api.web.messages import Request

T = TypeVar("T")

IDLE_SECONDS = 30 * 60
LONGEST_SECONDS = 8 * 3600
LINK_SECONDS = 120
DOUBLE_CLICK_SECONDS = 10

_METADATA = frozenset({scopes.READ_METADATA})


class Credential(msgspec.Struct, frozen=True):
    """An API key or an owner token, the public half of a delegate key, or a sign-in's key."""

    token: str = ""
    public_key: bytes = b""
    account_id: str = ""
    key_hash: bytes = b""

    @property
    def is_api_key(self) -> bool:
        return self.token.startswith("mos_") or bool(self.key_hash)

    def identify(self, request: Request) -> Caller:
        if self.public_key:
            account = delegate_keys.resolve(
                self.public_key, self.account_id, request.client_address
            )
            budget_key = self.public_key.hex()
            caller = Caller(account.owner, _METADATA, Surface.READ_API, budget_key, account)
        elif self.key_hash:
            caller = api_keys.by_digest(self.key_hash, afresh=request.method == "POST")
        elif self.is_api_key:
            # A key that has just ended must not use its last seconds to change anything.
            caller = api_keys.identify(self.token, afresh=request.method == "POST")
        else:
            caller = owner_tokens.identify(self.token)
        request.log.update(owner=caller.owner, key_id=caller.key_id)
        return caller


class Session(NamedTuple):
    secret: str
    caller: Caller
    # Whether they signed in through the OpenID provider, and not with a key.
    is_by_provider: bool

    def email(self) -> str | None:
        return sign_ins.email_of(self.caller) if self.is_by_provider else None


class _Record(msgspec.Struct):
    credential: Credential
    ends_at: float


def start(request: Request, credential: Credential) -> None:
    """Always under a new secret, so that no one can have planted it."""
    end(request)
    cookies.give(request, "session", _keep("session", credential, IDLE_SECONDS, LONGEST_SECONDS))


def current(request: Request, *, keys_only: bool = False) -> Session | None:
    if (secret := cookies.read(request, "session")) is None:
        return None
    # A page that polls by itself does not keep its session alive.
    is_poll = request.method == "GET" and "hx-request" in request.headers
    renewal = () if is_poll else ("EX", IDLE_SECONDS)
    record = _opened(secret, redis_store.command("GETEX", _key("session", secret), *renewal))
    if record is None or (keys_only and not record.credential.is_api_key):
        return None
    try:
        caller = record.credential.identify(request)
        return Session(secret, caller, is_by_provider=bool(record.credential.key_hash))
    except Unauthenticated as refusal:
        request.log["reason"] = refusal.reason
        end(request)
        return None


def exists(secret: str) -> bool:
    return bool(redis_store.command("EXISTS", _key("session", secret)))


def go_on_with(session: Session, key: str) -> None:
    """Keeps a person signed in after they have replaced the secret of their session's key."""
    name = _key("session", session.secret)
    if record := _opened(session.secret, redis_store.command("GET", name)):
        by_hash = Credential(key_hash=opaque_tokens.digest(key))
        record.credential = by_hash if session.is_by_provider else Credential(key)
        redis_store.command("SET", name, seal(session.secret, record), "XX", "KEEPTTL")


def end(request: Request) -> None:
    if secret := cookies.read(request, "session"):
        redis_store.command("DEL", _key("session", secret))


def new_link(origin: str, credential: Credential, seconds: int = LINK_SECONDS) -> str:
    return f"{origin}/console/enter?code={_keep('link', credential, seconds, seconds)}"


def behind_link(code: str) -> Credential | None:
    record = _opened(code, redis_store.command("GET", _key("link", code)))
    return record.credential if record else None


def use_link(code: str, browser: str | None) -> Credential | None:
    """A double click drops the first reply, so the same browser may briefly use it again."""
    mark = opaque_tokens.digest(browser or opaque_tokens.new())
    if (credential := behind_link(code)) is None:
        return None
    first = redis_store.command("SET", _key("used", code), mark, "NX", "GET", "EX", LONGEST_SECONDS)
    redis_store.command("EXPIRE", _key("link", code), DOUBLE_CLICK_SECONDS if browser else 0, "LT")
    return credential if first in (None, mark) else None


def _keep(kind: str, credential: Credential, idle_seconds: int, longest_seconds: int) -> str:
    secret = opaque_tokens.new()
    sealed = seal(secret, _Record(credential, time.time() + longest_seconds))
    redis_store.command("SET", _key(kind, secret), sealed, "EX", idle_seconds)
    return secret


def seal(secret: str, value: object) -> bytes:
    return bytes(_box(secret).encrypt(msgspec.json.encode(value)))


def unseal(secret: str, sealed: bytes, shape: type[T]) -> T:
    return msgspec.json.decode(_box(secret).decrypt(sealed), type=shape)


def _opened(secret: str, sealed: bytes | None) -> _Record | None:
    record = unseal(secret, sealed, _Record) if sealed else None
    return record if record and time.time() < record.ends_at else None


def _key(kind: str, secret: str) -> str:
    return f"console:{kind}:{opaque_tokens.digest(secret).hex()}"


def _box(secret: str) -> SecretBox:
    return SecretBox(opaque_tokens.digest(f"sealing {secret}"))
