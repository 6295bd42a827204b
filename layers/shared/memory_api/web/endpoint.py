"""Turns a route into a Lambda handler: the one place where errors become responses."""

import time
from collections.abc import Callable, Mapping

from memory_api import telemetry
from memory_api.config import secrets
from memory_api.config.settings import SettingsError, settings
from memory_api.errors import ApiError, DatabaseDown, InternalError, NotFound, SignatureRefused
from memory_api.web import compression, cors
from memory_api.web.error_replies import walrus_error
from memory_api.web.messages import Event, Request, Response

Route = Callable[[Request], Response]
ErrorReply = Callable[[ApiError, Request], Response]
Handler = Callable[[Event, object], Event]

REFUSAL_SECONDS = 0.1


def endpoint(route: Route, error_reply: ErrorReply = walrus_error) -> Handler:
    # A bad setting must stop the function from starting, not fail its requests one by one.
    settings()
    secrets.prefetch()

    def handler(event: Event, context: object) -> Event:
        started = time.perf_counter()
        request = Request(event)
        metrics: dict[str, float] = {}
        try:
            response = route(request)
        except Exception as exception:  # noqa: BLE001 - nothing may reach the runtime
            error = _as_api_error(exception, request)
            response = error_reply(error, request)
            response.headers.update(error.headers)
            if response.body:
                response.headers["x-error-code"] = error.code
            if error.metric:
                metrics[error.metric] = 1
            if isinstance(error, SignatureRefused):
                time.sleep(max(started + REFUSAL_SECONDS - time.perf_counter(), 0))

        reply = _gateway_reply(request, response)
        request.log["status"] = response.status
        request.log["lambda_request_id"] = getattr(context, "aws_request_id", None)
        metrics["Latency"] = round((time.perf_counter() - started) * 1000, 3)
        telemetry.report("request", request.log, metrics)
        return reply

    return handler


def not_found(request: Request) -> Response:
    raise NotFound("not found")


def by_route(routes: Mapping[str, Route], otherwise: Route = not_found) -> Route:
    """For a function with several routes. The gateway has already matched one by its key."""
    return lambda request: routes.get(request.route, otherwise)(request)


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
    return {
        "statusCode": response.status,
        "headers": headers,
        "body": compressed or response.body,
        "isBase64Encoded": compressed is not None,
    }
