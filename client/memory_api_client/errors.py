"""What can go wrong. Each message says what to do, and none holds a secret."""


class MemoryApiError(Exception):
    """The base of every error that this library raises."""


class ConfigurationError(MemoryApiError, ValueError):
    """A URL, credential or argument cannot be right. Nothing was sent."""


class UnexpectedReply(MemoryApiError):
    """The server's answer breaks the specification."""


class SyncFileError(MemoryApiError):
    """The file is not ours, is another copy's, is in use, or cannot be written."""


class RequestFailed(MemoryApiError):
    """`status` is None if no reply came. `code` is the server's name for the cause, if it gave
    one. `request_id` finds the request in the server's log."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        code: str | None = None,
        request_id: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message if request_id is None else f"{message} (request {request_id})")
        self.status = status
        self.code = code
        self.request_id = request_id
        self.retry_after = retry_after


class InvalidRequest(RequestFailed):
    """The server refuses what was asked, and would refuse it again."""


class InvalidCursor(InvalidRequest):
    """The cursor is damaged, out of date, or from another owner, route or filter."""


class Conflict(InvalidRequest):
    """What is stored stands in the way, such as a version newer than the one expected."""


class NotFound(RequestFailed):
    pass


class AccessDenied(RequestFailed):
    pass


class CredentialRefused(AccessDenied):
    """Revoked, expired, or meant for another account or deployment."""


class ClockSkew(CredentialRefused):
    """This machine's clock is too far from the server's for a signature to pass."""


class Forbidden(AccessDenied):
    """The credential is good, but lacks a scope or a role."""


class WrongOwner(Forbidden):
    """The credential is good, but not for this owner."""


class TemporaryFailure(RequestFailed):
    """Trying later may work. It is raised only when the client's own retries have run out."""


class RateLimited(TemporaryFailure):
    pass


class Unavailable(TemporaryFailure):
    """The server failed, or its reply was lost."""


class Unreachable(Unavailable):
    """No connection was made, so the request had no effect."""
