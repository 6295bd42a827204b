"""Secrets Manager. Imported only when a setting names a secret, since boto3 is slow to load."""

import time
from typing import Any, NamedTuple, cast

import boto3
from aws_lambda_powertools.utilities.parameters import GetParameterError, SecretsProvider
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from memory_api.errors import Unavailable
from memory_api.process import once_per_process

CURRENT = "AWSCURRENT"
PREVIOUS = "AWSPREVIOUS"
# Every function knows a new value this long after it was stored.
REFRESH_SECONDS = 60
# How long a known value is used while Secrets Manager cannot be reached.
STALE_SECONDS = 3600

_CLIENT = Config(
    connect_timeout=1, read_timeout=1, retries={"mode": "standard", "total_max_attempts": 2}
)


class SecretUnavailable(Unavailable):
    metric = "FailClosedRefusals"

    def __init__(self, reason: str) -> None:
        super().__init__("Service temporarily unavailable", reason=reason)


class Version(NamedTuple):
    text: str
    created: float


class _Versions(SecretsProvider):
    """Powertools' cache, of values with their dates: a rotation's grace counts from the date."""

    def __init__(self) -> None:
        super().__init__(boto3_client=boto3.Session().client("secretsmanager", config=_CLIENT))
        self.replaced: dict[str, tuple[Version, Version]] = {}
        self.last_read: dict[tuple[str, str], tuple[float, Version]] = {}

    def _get(self, name: str, **options: Any) -> Any:
        key = (name, options["VersionStage"])
        try:
            reply = self.client.get_secret_value(SecretId=name, **options)
        except (BotoCoreError, ClientError) as error:
            code = error.response["Error"]["Code"] if isinstance(error, ClientError) else None
            if code == "ResourceNotFoundException" and options["VersionStage"] == PREVIOUS:
                return Version("", 0)
            read_at, version = self.last_read.get(key, (0, None))
            if time.time() - read_at < STALE_SECONDS:
                return version
            raise LookupError(code or type(error).__name__) from None
        version = Version(reply["SecretString"].strip(), reply["CreatedDate"].timestamp())
        self.last_read[key] = (time.time(), version)
        return version

    def close(self) -> None:
        self.client.close()


@once_per_process
def provider() -> _Versions:
    return _Versions()


def read(arn: str, stage: str = CURRENT, *, afresh: bool = False) -> Version:
    """A secret that was never rotated has an empty previous version."""
    if afresh:
        # Whoever asks for this must not be given an old value.
        provider().last_read.pop((arn, stage), None)
    try:
        version = provider().get(arn, REFRESH_SECONDS, force_fetch=afresh, VersionStage=stage)
    except GetParameterError as error:
        raise SecretUnavailable(f"secret_{error}") from None
    return cast(Version, version)


def read_replaced(arn: str, current: Version) -> Version:
    """The version before `current`. One cached before `current` was read may be older still."""
    known = provider().replaced.get(arn)
    if known is None or known[0] != current:
        known = provider().replaced[arn] = (current, read(arn, PREVIOUS, afresh=True))
    return known[1]
