"""Requests to one server with one credential: each attempt signed afresh, failures retried."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TypeVar
from urllib.parse import quote, urlencode

import httpx
import msgspec
import tenacity

from memory_api_client import errors
from memory_api_client.refusals import error_for
from memory_api_client.waiting import Waiting
from memory_api_common import VERSION

T = TypeVar("T")
OnRetry = Callable[[errors.TemporaryFailure, float], None]

TIMEOUT_SECONDS = 35.0
PATIENCE_SECONDS = 300.0
# For failures with no Retry-After, such as a mistyped host.
BLIND_ATTEMPTS = 5

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_backoff = tenacity.wait_exponential(multiplier=0.25, max=30) + tenacity.wait_random(0, 0.1)


class Credential(ABC):
    # The environment variable that holds this kind.
    variable: str

    @abstractmethod
    async def headers(self, request: httpx.Request, connection: "Connection") -> dict[str, str]:
        """Called for every attempt."""

    @abstractmethod
    async def find_owner(self, connection: "Connection") -> str: ...

    @abstractmethod
    def advice(self) -> str:
        """What to check after a 401, which never gives its cause."""

    def renew(self) -> bool:
        """Called after a 401. True if another attempt could now pass."""
        return False


def checked_url(text: str) -> str:
    """A server's URL in its canonical form, so that two can be compared."""
    try:
        url = httpx.URL(text.strip())
    except (httpx.InvalidURL, UnicodeError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or " " in text.strip():
        raise errors.ConfigurationError("The URL must look like https://memory.example.com.")
    if url.userinfo or url.query or url.fragment or not 0 < (url.port or 1) < 65536:
        raise errors.ConfigurationError(
            "The URL must have no password, query or fragment, and no port above 65535."
        )
    return str(url.copy_with(query=None, fragment=None)).rstrip("/")


def is_loopback(url: str) -> bool:
    return httpx.URL(url).host in _LOOPBACK


class Connection:
    def __init__(
        self,
        url: str,
        credential: Credential,
        waiting: type[Waiting],
        timeout: float = TIMEOUT_SECONDS,
        patience: float = PATIENCE_SECONDS,
        on_retry: OnRetry | None = None,
        transport: object = None,
    ) -> None:
        if not isinstance(credential, Credential):
            raise errors.ConfigurationError("Wrap the credential in its class, as in ApiKey(key).")
        self.url = checked_url(url)
        self.credential = credential
        # Whether the last reply said that under a quarter of the rate limit was left.
        self.is_short_of_budget = False
        self._patience = patience
        self._on_retry = on_retry
        self.waiting = waiting(
            headers={"user-agent": f"memory-api-client/{VERSION}"},
            timeout=timeout,
            transport=transport,
            # A proxy from the environment would carry a local credential off this machine.
            trust_env=not is_loopback(self.url),
        )

    async def call(
        self,
        reply: type[T],
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
    ) -> T:
        request = self.build(method, path, query=query, body=body)
        return self.decode(reply, await self.send(request))

    def build(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
    ) -> httpx.Request:
        """A request with no credential yet. `path` begins with a slash. None means absent."""
        try:
            if given := _present(query or {}):
                path += f"?{_query_string(given)}"
            if body is None:
                return self.waiting.http.build_request(method, self.url + path)
            return self.waiting.http.build_request(
                method,
                self.url + path,
                content=msgspec.json.encode(_present(body)),
                headers={"content-type": "application/json"},
            )
        except UnicodeError:
            raise errors.ConfigurationError("An argument is not valid Unicode text.") from None
        except httpx.InvalidURL as error:
            raise errors.ConfigurationError(f"That makes no valid URL: {error}") from None

    async def send(self, request: httpx.Request) -> httpx.Response:
        retrying = tenacity.AsyncRetrying(
            sleep=self.waiting.sleep,
            retry=tenacity.retry_if_exception_type(errors.TemporaryFailure),
            wait=lambda state: max(_failure(state).retry_after or 0, _backoff(state)),
            stop=self._gives_up,
            before_sleep=self._announce,
            reraise=True,
        )
        return await retrying(self._checked_attempt, request)

    async def _checked_attempt(self, request: httpx.Request) -> httpx.Response:
        return self.checked(await self.attempt(request))

    async def attempt(self, request: httpx.Request) -> httpx.Response:
        """Send with the credential, and give the reply whatever its status."""
        request.headers.update(await self.credential.headers(request, self))
        response = await self.exchange(request)
        if response.status_code == 401 and self.credential.renew():
            request.headers.update(await self.credential.headers(request, self))
            response = await self.exchange(request)
        return response

    async def exchange(self, request: httpx.Request) -> httpx.Response:
        try:
            response = await self.waiting.send(request)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise errors.Unreachable(
                f"Cannot connect to {self.url}: {error}. Check the URL, and that the server is up."
            ) from error
        except httpx.RequestError as error:
            raise errors.Unavailable(
                f"No whole reply came from {self.url} ({type(error).__name__}). Try again later."
            ) from error
        left, limit = (response.headers.get(f"x-ratelimit-{n}", "") for n in ("remaining", "limit"))
        self.is_short_of_budget = (
            left.isdecimal() and limit.isdecimal() and 4 * int(left) < int(limit)
        )
        return response

    def checked(self, response: httpx.Response) -> httpx.Response:
        if not response.is_success:
            raise error_for(response, self.credential.advice())
        return response

    def decode(self, reply: type[T], response: httpx.Response) -> T:
        try:
            return msgspec.json.decode(response.content, type=reply)
        except (ValueError, RecursionError) as error:
            raise errors.UnexpectedReply(
                f"The reply is not a Memory API's ({error}). Check the URL, {self.url}."
            ) from None

    def _gives_up(self, state: tenacity.RetryCallState) -> bool:
        failure = _failure(state)
        is_blind = failure.retry_after is None and not isinstance(failure, errors.RateLimited)
        return (is_blind and state.attempt_number >= BLIND_ATTEMPTS) or (
            max(state.seconds_since_start or 0, state.idle_for) + state.upcoming_sleep
            > self._patience
        )

    def _announce(self, state: tenacity.RetryCallState) -> None:
        if self._on_retry:
            self._on_retry(_failure(state), state.upcoming_sleep)


def _present(values: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def _query_string(values: Mapping[str, object]) -> str:
    plain = msgspec.to_builtins(values)
    for name, value in plain.items():
        # It would be sent as its text, and match nothing.
        if isinstance(value, list | tuple):
            raise errors.ConfigurationError(f"{name} takes one value, and not a list.")
    return urlencode(plain, quote_via=quote)


def _failure(state: tenacity.RetryCallState) -> errors.TemporaryFailure:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, errors.TemporaryFailure)
    return error
