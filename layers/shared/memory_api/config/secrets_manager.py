"""Secrets Manager. Imported only when a setting names a secret, since botocore is slow to load.

botocore only signs the one call that we make. Its whole client would add a sixth to a cold start.
"""

import os
import time
from typing import Any, NamedTuple

import msgspec
import urllib3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

from memory_api.config.settings import SettingsError, settings
from memory_api.errors import Unavailable
from memory_api.process import once_per_process

CURRENT = "AWSCURRENT"
PREVIOUS = "AWSPREVIOUS"
# Every function knows a new value this long after it was stored.
REFRESH_SECONDS = 60
# How long a known value is used while Secrets Manager cannot be reached.
STALE_SECONDS = 3600

_GET_SECRET_VALUE = {
    "Content-Type": "application/x-amz-json-1.1",
    "X-Amz-Target": "secretsmanager.GetSecretValue",
}
# Lambda sets these for the function's role.
_CREDENTIAL_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
# Throttling is a 400 here. A request that waits for the secret has no time for Retry-After.
_ONE_RETRY = urllib3.Retry(
    1,
    allowed_methods=None,
    status_forcelist=range(400, 600),
    raise_on_status=False,
    respect_retry_after_header=False,
)


class SecretUnavailable(Unavailable):
    metric = "FailClosedRefusals"

    def __init__(self, reason: str) -> None:
        super().__init__("Service temporarily unavailable", reason=reason)


class Version(NamedTuple):
    text: str
    # A rotation's grace counts from this.
    created: float


class _Credentials(msgspec.Struct):
    """What the signer reads. botocore's own class would load most of its client."""

    access_key: str | None
    secret_key: str | None
    token: str | None


class _Reply(msgspec.Struct, rename="pascal"):
    secret_string: str | None = None
    created_date: float = 0
    error: str = msgspec.field(default="", name="__type")


class _Known(NamedTuple):
    version: Version
    read_at: float
    tried_at: float


class _Provider:
    def __init__(self) -> None:
        self.http = urllib3.PoolManager(timeout=1, retries=_ONE_RETRY)
        self.known: dict[tuple[str, str], _Known] = {}
        self.replaced: dict[str, tuple[Version, Version]] = {}

    def close(self) -> None:
        self.http.clear()


provider = once_per_process(_Provider)


def read(arn: str, stage: str = CURRENT, *, afresh: bool = False) -> Version:
    """A secret that was never rotated has an empty previous version."""
    known, now = None if afresh else provider().known.get((arn, stage)), time.time()
    if known and now - known.tried_at < REFRESH_SECONDS:
        return known.version
    try:
        known = _Known(_fetch(arn, stage), now, now)
    except SecretUnavailable:
        if known is None or now - known.read_at >= STALE_SECONDS:
            raise
        known = known._replace(tried_at=now)
    provider().known[arn, stage] = known
    return known.version


def read_replaced(arn: str, current: Version) -> Version:
    """The version before `current`. One cached before `current` was read may be older still."""
    known = provider().replaced.get(arn)
    if known is None or known[0] != current:
        known = provider().replaced[arn] = (current, read(arn, PREVIOUS, afresh=True))
    return known[1]


def _fetch(arn: str, stage: str) -> Version:
    if (url := settings().secrets_manager_url) is None:
        raise SettingsError("Only a stack's functions can read a setting that ends in _ARN")
    credentials: Any = _Credentials(*map(os.environ.get, _CREDENTIAL_VARIABLES))
    body = msgspec.json.encode({"SecretId": arn, "VersionStage": stage})
    request = AWSRequest("POST", url, _GET_SECRET_VALUE, body)
    SigV4Auth(credentials, "secretsmanager", region_name=arn.split(":")[3]).add_auth(request)
    try:
        answer = provider().http.request("POST", url, body, headers=dict(request.headers))
        reply = msgspec.json.decode(answer.data, type=_Reply)
    except (urllib3.exceptions.HTTPError, msgspec.DecodeError) as error:
        raise SecretUnavailable(f"secret_{type(error).__name__}") from None
    if answer.status != 200:
        code = reply.error.rpartition("#")[2] or answer.status
        if code == "ResourceNotFoundException" and stage == PREVIOUS:
            return Version("", 0)
        raise SecretUnavailable(f"secret_{code}")
    if reply.secret_string is None:
        raise SecretUnavailable("secret_is_binary")
    return Version(reply.secret_string.strip(), reply.created_date)
