"""Turns a reply that is not a success into an error that says what to do."""

import time
from email.utils import parsedate_to_datetime

import httpx
import msgspec

from memory_api_client import errors

CLOCK_DRIFT_SECONDS = 300
LONGEST_WAIT_SECONDS = 6 * 3600
LONGEST_EXPLANATION = 500


def error_for(response: httpx.Response, advice: str) -> errors.RequestFailed:
    """`advice` is what to check if the credential was refused."""
    code = printable(response.headers.get("x-error-code", "")) or _relayers_code(response)
    kind, message = _diagnose(response, code, advice)
    return kind(
        message,
        status=response.status_code,
        code=code,
        request_id=printable(response.headers.get("x-request-id", "")) or None,
        retry_after=_retry_after(response),
    )


def server_time(response: httpx.Response) -> float:
    """By the `Date` header, or failing that by this machine's clock."""
    try:
        return parsedate_to_datetime(response.headers.get("date", "")).timestamp()
    except ValueError:
        return time.time()


def printable(text: str) -> str:
    """With whatever a terminal would obey, or not show, spelled as an escape."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _relayers_code(response: httpx.Response) -> str | None:
    """A relayer sends no codes, but has only one way to refuse each of these requests."""
    url = response.request.url
    if response.status_code == 400 and "updated_after" in url.params:
        return "invalid_cursor"
    if response.status_code == 403 and "/v1/owners/" in url.path and response.content:
        return "owner_mismatch"
    return None


def _diagnose(
    response: httpx.Response, code: str | None, advice: str
) -> tuple[type[errors.RequestFailed], str]:
    status, said = response.status_code, _explanation(response)
    answer = f"The server answered {status}: {said or response.reason_phrase}."
    match status:
        case 401 if "retry-after" in response.headers:
            return errors.Unavailable, "The server cannot check signatures now. Try again later."
        case 401 if _is_clock_skew(response):
            ahead = time.time() - server_time(response)
            side = "ahead of" if ahead > 0 else "behind"
            return errors.ClockSkew, (
                f"This machine's clock is {abs(ahead):.0f} s {side}"
                " the server's, so its signatures are refused. Set the clock, or turn on NTP."
            )
        case 401:
            return errors.CredentialRefused, advice
        case 403 if code == "owner_mismatch":
            return errors.WrongOwner, (
                "The credential is not that owner's, and has no role in a team with that address. "
                "Name no owner, and it finds its own."
            )
        case 403:
            return errors.Forbidden, f"{answer} Use a credential that is allowed to do this."
        case 400 if code == "invalid_cursor":
            return errors.InvalidCursor, (
                f"{answer} A cursor belongs to one owner, route and filter. Start without it."
            )
        case 404 if not said:
            return errors.NotFound, f"{printable(response.url.path)} is not there. Check the URL."
        case 404:
            return errors.NotFound, answer
        case 409:
            return errors.Conflict, answer
        case 429:
            return errors.RateLimited, f"{answer} Try again later, or have the budget raised."
        case _ if status >= 500 or status == 408:
            return errors.Unavailable, f"{answer} Try again later."
        case _ if status < 400:
            return errors.InvalidRequest, (
                f"The server redirects to {printable(response.headers.get('location', '?'))}. "
                "Credentials never follow a redirect: use that URL if you trust it."
            )
    return errors.InvalidRequest, answer


def _is_clock_skew(response: httpx.Response) -> bool:
    # The specification has no such header, so the clocks are compared too.
    return response.headers.get("x-auth-error") == "ERR_TIMESTAMP_OUT_OF_BOUNDS" or (
        "x-signature" in response.request.headers
        and abs(time.time() - server_time(response)) > CLOCK_DRIFT_SECONDS
    )


def _retry_after(response: httpx.Response) -> float | None:
    text = response.headers.get("retry-after", "").strip()
    try:
        if text.isdecimal():
            return min(float(text), LONGEST_WAIT_SECONDS)
        return max(parsedate_to_datetime(text).timestamp() - server_time(response), 0)
    except (ValueError, OverflowError):
        return None


class _Problem(msgspec.Struct):
    loc: list[str | int]
    msg: str


class _Envelope(msgspec.Struct):
    """The read API's `error`, the agent routes' `detail`, or a gateway's `message`."""

    error: str = ""
    detail: str | list[_Problem] = ""
    message: str = ""


def _explanation(response: httpx.Response) -> str:
    try:
        body = msgspec.json.decode(response.content, type=_Envelope)
    except ValueError:
        is_text = response.headers.get("content-type", "").startswith("text/plain")
        body = _Envelope(response.text.strip() if is_text else "")
    detail = body.detail
    if isinstance(detail, list):
        detail = "; ".join(f"{'.'.join(map(str, each.loc))}: {each.msg}" for each in detail)
    return printable((body.error or detail or body.message)[:LONGEST_EXPLANATION]).rstrip(".")
