"""The four ways to prove who is asking. Each knows its headers, its owner and why it is refused."""

import os
import re
import time
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime

import bech32
import httpx
import msgspec
from nacl.signing import SigningKey

from memory_api_client.connection import Connection, Credential
from memory_api_client.errors import ConfigurationError, NotFound, UnexpectedReply
from memory_api_common import base64url
from memory_api_common.addresses import parse_address
from memory_api_common.signing import canonical_string

URL_VARIABLE = "MEMORY_API_URL"
OWNER_VARIABLE = "MEMORY_API_OWNER"
ACCOUNT_VARIABLE = "MEMWAL_ACCOUNT_ID"


class DelegateKey(Credential):
    """An Ed25519 key, as hex or `suiprivkey…`, and the id of the account that lists it."""

    variable = "MEMWAL_PRIVATE_KEY"

    def __init__(self, private_key: str, account_id: str) -> None:
        self._key = SigningKey(_seed(private_key))
        self.public_key = bytes(self._key.verify_key).hex()
        self.account_id = checked_address(account_id, f"The account id ({ACCOUNT_VARIABLE})")

    def sign(
        self,
        method: str,
        target: str,
        body: bytes = b"",
        *,
        timestamp: int | None = None,
        nonce: str | None = None,
    ) -> tuple[str, dict[str, str]]:
        """The canonical string and the five headers. `target` is the path and query as sent."""
        seconds = str(int(time.time()) if timestamp is None else timestamp)
        nonce = nonce or str(uuid.uuid4())
        text = canonical_string(seconds, method, target, body, nonce, self.account_id)
        return text, {
            "x-public-key": self.public_key,
            "x-signature": self._key.sign(text.encode()).signature.hex(),
            "x-timestamp": seconds,
            "x-nonce": nonce,
            "x-account-id": self.account_id,
        }

    async def headers(self, request: httpx.Request, connection: Connection) -> dict[str, str]:
        return self.sign(request.method, request.url.raw_path.decode(), request.content)[1]

    async def find_owner(self, connection: Connection) -> str:
        # Every relayer has this route, because the official SDKs find their owner by it.
        stats = await connection.call(_Stats, "POST", "/api/stats", body={"namespace": "default"})
        return stats.owner

    def advice(self) -> str:
        return (
            f"The server does not accept the key {self.public_key} for the account "
            f"{self.account_id}. If it used to, the key was revoked or the account deactivated: "
            f"use another key. If it never did, check that {ACCOUNT_VARIABLE} is the id of the "
            "account object (not its owner's address), on the network that this server reads."
        )


class OwnerToken(Credential):
    """A token from `POST /v1/owner-tokens`. It cannot be renewed; `ServiceCredential` can."""

    variable = "MEMORY_API_OWNER_TOKEN"

    def __init__(self, token: str) -> None:
        self._token = _bearer_value(token, f"The owner token ({self.variable})")
        try:
            payload, _signature = self._token.split(".")
            claims = msgspec.json.decode(base64url.decode(payload), type=_Claims)
            self.expires_at = datetime.fromtimestamp(claims.expires_at, UTC)
        except (ValueError, OverflowError, OSError):
            raise ConfigurationError(
                f"The owner token ({self.variable}) is cut off, or is not an owner token."
            ) from None
        self.owner = claims.owner_address
        self.lifetime = claims.expires_at - claims.issued_at

    async def headers(self, request: httpx.Request, connection: Connection) -> dict[str, str]:
        return {"authorization": f"Bearer {self._token}"}

    async def find_owner(self, connection: Connection) -> str:
        return self.owner

    def advice(self) -> str:
        if self.expires_at.timestamp() <= time.time():
            return (
                f"The owner token expired at {self.expires_at:%Y-%m-%d %H:%M:%S} UTC. "
                "Get a new one, or use a service credential, which renews its own."
            )
        return (
            "The server does not accept the owner token. It is from another deployment, the "
            "token secret has changed, or the account was deactivated. Get a new one."
        )


class ServiceCredential(Credential):
    """A console's secret. It mints tokens for one owner, and renews them before they expire."""

    variable = "MEMORY_API_SERVICE_CREDENTIAL"

    def __init__(self, credential: str, owner: str) -> None:
        self._credential = _header_value(credential, f"The service credential ({self.variable})")
        self.owner = checked_address(owner, "The owner")
        self._token: OwnerToken | None = None
        self._renew_at = 0.0

    async def headers(self, request: httpx.Request, connection: Connection) -> dict[str, str]:
        async with connection.waiting.alone():
            if (token := self._token) is None or time.time() >= self._renew_at:
                token = self._token = await self._mint(connection)
                # Counted from now, so that this machine's clock need not agree with the server's.
                self._renew_at = time.time() + 0.9 * token.lifetime
        return await token.headers(request, connection)

    async def _mint(self, connection: Connection) -> OwnerToken:
        request = connection.build("POST", "/v1/owner-tokens", body={"owner": self.owner})
        request.headers["x-service-credential"] = self._credential
        minted = connection.decode(_Minted, connection.checked(await connection.exchange(request)))
        try:
            return OwnerToken(minted.token)
        except ConfigurationError:
            raise UnexpectedReply("The server minted something that is not a token.") from None

    def renew(self) -> bool:
        refused, self._token = self._token, None
        return refused is not None

    async def find_owner(self, connection: Connection) -> str:
        return self.owner

    def advice(self) -> str:
        return (
            f"The server does not accept the service credential. Check that {self.variable} "
            "equals this deployment's OWNER_TOKEN_SERVICE_CREDENTIAL."
        )


class ApiKey(Credential):
    """A key from `memory-api keys create`: the only credential that reaches memories' text."""

    variable = "MEMORY_API_KEY"

    def __init__(self, key: str) -> None:
        self._key = _bearer_value(key, f"The API key ({self.variable})")

    async def headers(self, request: httpx.Request, connection: Connection) -> dict[str, str]:
        return {"authorization": f"Bearer {self._key}"}

    async def find_owner(self, connection: Connection) -> str:
        try:
            holder = await connection.call(_KeyHolder, "GET", "/v1/auth/token/validate")
        except NotFound as error:
            advice = f"If it serves only the read API, name the key's owner in {OWNER_VARIABLE}."
            error.args = (f"{error} {advice}",)
            raise
        return holder.team_id or holder.owner_id

    def advice(self) -> str:
        if self._key.startswith("mou_"):
            return (
                "The server does not accept the user token. It has expired, its key has ended, or"
                " the call is to the read API, which no user token can use."
            )
        return (
            "The server does not accept the API key. It is revoked, expired, cut off, or from "
            "another deployment. `memory-api keys list` shows which; `keys create` makes another."
        )


def credential_from_environment(
    owner: str | None = None, environment: Mapping[str, str] = os.environ
) -> Credential | None:
    """The one credential that is set, if any. Only a service credential needs `owner`."""
    kinds = (DelegateKey, ApiKey, OwnerToken, ServiceCredential)
    found = [kind.variable for kind in kinds if environment.get(kind.variable, "").strip()]
    if not found:
        return None
    if len(found) > 1:
        raise ConfigurationError(
            f"{' and '.join(found)} are set, and may belong to different owners. Keep only one."
        )
    secret = environment[found[0]]
    match found[0]:
        case DelegateKey.variable:
            if not environment.get(ACCOUNT_VARIABLE, "").strip():
                raise ConfigurationError(f"{DelegateKey.variable} needs {ACCOUNT_VARIABLE} too.")
            return DelegateKey(secret, environment[ACCOUNT_VARIABLE])
        case ServiceCredential.variable:
            if owner is None:
                raise ConfigurationError(
                    f"A service credential can read any owner. Name one in {OWNER_VARIABLE}."
                )
            return ServiceCredential(secret, owner)
        case OwnerToken.variable:
            return OwnerToken(secret)
    return ApiKey(secret)


def no_credential() -> ConfigurationError:
    return ConfigurationError(
        f"No credential is set. Set {DelegateKey.variable} with {ACCOUNT_VARIABLE}, or one of "
        f"{ApiKey.variable}, {OwnerToken.variable} and {ServiceCredential.variable}."
    )


def checked_address(text: str, what: str) -> str:
    address = parse_address(text)
    if address is None:
        # The text is left out: it may be a secret in the wrong variable.
        raise ConfigurationError(f"{what} is not an address: 0x and up to 64 hex digits.")
    return address


def _seed(private_key: str) -> bytes:
    text = private_key.strip().lower()
    what = f"The delegate key ({DelegateKey.variable})"
    if digits := re.fullmatch(r"(?:0x)?([0-9a-f]{64})", text):
        return bytes.fromhex(digits[1])
    if not text.startswith("suiprivkey"):
        raise ConfigurationError(f"{what} must be 64 hex digits, or begin with suiprivkey.")
    prefix, groups = bech32.bech32_decode(text)
    payload = bech32.convertbits(groups or [], 5, 8, pad=False) or []
    if prefix != "suiprivkey" or len(payload) != 33:
        raise ConfigurationError(f"{what} fails its checksum: it is cut off or mistyped.")
    if payload[0] != 0:
        raise ConfigurationError(f"{what} is not an Ed25519 key, which delegate keys must be.")
    return bytes(payload[1:])


def _header_value(secret: str, what: str) -> str:
    # Checked here, because the HTTP library's own complaint would quote the secret.
    if not re.fullmatch(r"[ -~]+", secret.strip()):
        raise ConfigurationError(f"{what} is empty, or holds a line break or non-ASCII character.")
    return secret.strip()


def _bearer_value(secret: str, what: str) -> str:
    return re.sub(r"(?i)^bearer +", "", _header_value(secret, what))


class _Stats(msgspec.Struct):
    owner: str


class _Claims(msgspec.Struct):
    owner_address: str
    issued_at: int
    expires_at: int


class _Minted(msgspec.Struct):
    token: str


class _KeyHolder(msgspec.Struct):
    owner_id: str
    team_id: str | None = None
