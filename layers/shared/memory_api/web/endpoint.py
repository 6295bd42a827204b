"""Turns a route into a Lambda handler: the one place where errors become responses."""

import base64
import time
from collections.abc import Callable, Mapping

import msgspec

from memory_api import telemetry
from memory_api.config.settings import SettingsError, settings
from memory_api.errors import ApiError, DatabaseDown, InternalError, NotFound, SignatureRefused
from memory_api.web import compression, cors
from memory_api.web.error_replies import walrus_error
from memory_api.web.messages import Event, Request, Response

Route = Callable[[Request], Response]
ErrorReply = Callable[[ApiError, Request], Response]
Handler = Callable[[Event, object], Event]

REFUSAL_SECONDS = 0.1
# Lambda drops a larger reply, and the caller gets the gateway's bare 500.
MOST_REPLY_BYTES = 6 * 1024 * 1024
# The runtime writes a space after each of the envelope's commas and colons.
_SPACES = 1024
# JSON takes at most six bytes for a character, so a shorter body need not be measured.
_ALWAYS_FITS = 1_000_000


def endpoint(route: Route, error_reply: ErrorReply = walrus_error) -> Handler:
    # A bad setting must stop the function from starting, not fail its requests one by one.
    settings()

    def handler(event: Event, context: object) -> Event:
        started = time.perf_counter()
        request = Request(event)
        metrics: dict[str, float] = {}

        def refusal(exception: Exception) -> Event:
            error = _as_api_error(exception, request)
            response = error_reply(error, request)
            response.headers.update(error.headers)
            if response.body:
                response.headers["x-error-code"] = error.code
            if error.metric:
                metrics[error.metric] = 1
            if isinstance(error, SignatureRefused):
                time.sleep(max(started + REFUSAL_SECONDS - time.perf_counter(), 0))
            return _gateway_reply(request, response)

        try:
            reply = _gateway_reply(request, route(request))
        except Exception as exception:  # noqa: BLE001 - nothing may reach the runtime
            reply = refusal(exception)
        if _is_too_large(reply):
            message = "The reply would be over 6 MiB. Ask for less, as with a smaller limit"
            reply = refusal(InternalError(message, code="reply_too_large"))
        request.log["status"] = reply["statusCode"]
        request.log["lambda_request_id"] = getattr(context, "aws_request_id", None)
        request.log["Latency"] = round((time.perf_counter() - started) * 1000, 3)
        telemetry.report("request", request.log, metrics)
        return reply

    return handler


def not_found(request: Request) -> Response:
    raise NotFound("not found")


def by_route(routes: Mapping[str, Route], otherwise: Route = not_found) -> Route:
    """For a function with several routes. The gateway has already matched one by its key."""
    return lambda request: routes.get(request.route, otherwise)(request)


def fits_lambda(reply: object) -> bool:
    """Lambda counts the whole reply as JSON, with the body's escapes or its base64."""
    return len(msgspec.json.encode(reply)) <= MOST_REPLY_BYTES - _SPACES


def _is_too_large(reply: Event) -> bool:
    return len(reply["body"]) > _ALWAYS_FITS and not fits_lambda(reply)


def _as_api_error(exception: Exception, request: Request) -> ApiError:
    if isinstance(exception, ApiError):
        error = exception
        if isinstance(error, DatabaseDown) and error.__cause__:
            request.log["error"] = telemetry.describe(error.__cause__)
    else:
        reason = str(exception) if isinstance(exception, SettingsError) else None
        error = InternalError("Internal server error", reason=reason)
        request.log["error"] = telemetry.describe(exception)
    request.log["reason"] = error.reason
    return error


def _gateway_reply(request: Request, response: Response) -> Event:
    headers = {
        "cache-control": "no-store",
        "vary": "origin, accept-encoding",
        "x-content-type-options": "nosniff",
        **request.reply_headers,
        **cors.grant(request),
        **response.headers,
    }
    if response.body:
        headers["content-type"] = response.content_type
    compressed = compression.gzipped(response.body, request.headers.get("accept-encoding", ""))
    if compressed:
        headers["content-encoding"] = "gzip"
    reply = {
        "statusCode": response.status,
        "headers": headers,
        "body": compressed or response.body,
        "isBase64Encoded": compressed is not None,
    }
    if not compressed and _is_too_large(reply):
        # Escapes can double a body, where base64 adds a third. The gateway decodes it.
        reply |= {
            "body": base64.b64encode(response.body.encode()).decode(),
            "isBase64Encoded": True,
        }
    return reply
