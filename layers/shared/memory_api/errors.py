"""Every way in which a request is refused. `web/error_replies.py` turns them into responses."""

from collections.abc import Mapping, Sequence
from typing import ClassVar


class ApiError(Exception):
    """`message` and `code` are for the caller, `reason` for the log. None holds users' text."""

    status = 500
    code = "internal_error"
    headers: Mapping[str, str] = {}
    metric: ClassVar[str | None] = None

    def __init__(self, message: str, *, code: str | None = None, reason: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.reason = reason or self.code


class InternalError(ApiError):
    metric = "InternalErrors"


class BadRequest(ApiError):
    status = 400
    code = "invalid_request"


class InvalidCursor(BadRequest):
    code = "invalid_cursor"


class Unauthenticated(ApiError):
    status = 401
    code = "invalid_token"

    def __init__(self, reason: str) -> None:
        super().__init__("invalid_token", reason=reason)


class SignatureRefused(Unauthenticated):
    """Answered after a fixed time, so that timing does not tell the causes apart."""


class StaleTimestamp(SignatureRefused):
    headers: Mapping[str, str] = {"x-auth-error": "ERR_TIMESTAMP_OUT_OF_BOUNDS"}


class NonceUnchecked(SignatureRefused):
    headers: Mapping[str, str] = {"retry-after": "30"}
    metric = "FailClosedRefusals"


class UpgradeRequired(ApiError):
    status = 426
    code = "missing_nonce"


class Forbidden(ApiError):
    status = 403
    code = "forbidden"


class InsufficientScope(Forbidden):
    def __init__(self, scope: str) -> None:
        code = (
            "knowledge_scope_required" if scope.startswith("knowledge:") else "insufficient_scope"
        )
        super().__init__(f"{scope.removeprefix('memory:')} scope required", code=code)
        self.scope = scope


class NotFound(ApiError):
    status = 404
    code = "not_found"


class Conflict(ApiError):
    status = 409
    code = "conflict"


class PreconditionFailed(ApiError):
    status = 412
    code = "version_conflict"


class TooLarge(ApiError):
    status = 413
    code = "payload_too_large"


class UnsupportedMediaType(ApiError):
    status = 415
    code = "unsupported_media_type"


class ConfirmationRequired(ApiError):
    """A person has claimed a temporary agent, which must now confirm or deny that."""

    status = 428
    code = "binding_confirmation_required"

    def __init__(self, confirmation_token: str) -> None:
        super().__init__("confirm or deny the claim on this agent")
        self.confirmation_token = confirmation_token


class Unprocessable(ApiError):
    """`problems` are `{loc, msg, type}` entries, one for each field that is wrong."""

    status = 422
    code = "validation_error"

    def __init__(self, message: str, problems: Sequence[Mapping[str, object]] = ()) -> None:
        super().__init__(message)
        self.problems = problems


class OverBudget(ApiError):
    status = 429
    code = "rate_limited"
    metric = "RateLimited"

    def __init__(self, policy: str, limit: int, window_seconds: int, retry_after: int) -> None:
        super().__init__("Rate limit exceeded", reason=policy)
        self.policy = policy
        self.limit = limit
        self.window_seconds = window_seconds
        self.retry_after = retry_after
        self.headers = {"retry-after": str(retry_after)}


class Unavailable(ApiError):
    status = 503
    code = "unavailable"
    headers: Mapping[str, str] = {"retry-after": "5"}


class Unfinished(Unavailable):
    """Not a success, which a caller would take for all of it. A retry gets further."""

    code = "unfinished"
    headers: Mapping[str, str] = {"retry-after": "1"}


class RedisDown(Unavailable):
    headers: Mapping[str, str] = {"retry-after": "30"}
    metric = "FailClosedRefusals"

    def __init__(self, reason: str) -> None:
        super().__init__("Rate limiter temporarily unavailable", reason=reason)


class DatabaseDown(Unavailable):
    metric = "InternalErrors"

    def __init__(self, reason: str) -> None:
        super().__init__(
            "The database gave no answer. A write may still have been stored, so retry it with the"
            " same idempotency key",
            reason=reason,
        )


class ChainUnavailable(Unavailable):
    """The chain gave no usable answer, which is never evidence of a revocation."""

    headers: Mapping[str, str] = {"retry-after": "5", "x-auth-error": "AUTH_UPSTREAM_UNAVAILABLE"}
    metric: ClassVar[str | None] = "ChainFailures"

    def __init__(self, reason: str) -> None:
        super().__init__("Upstream temporarily unavailable", reason=reason)


class TooManyLookups(ChainUnavailable):
    """The chain was not asked, so this says nothing about its health."""

    metric = "UnknownLookupsRefused"
