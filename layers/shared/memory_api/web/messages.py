"""A request as API Gateway's payload 2.0 delivers it, and the response to it."""

import base64
import re
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from memory_api.config.settings import settings
from memory_api.errors import BadRequest, TooLarge

Event = dict[str, Any]

_REQUEST_ID = re.compile(r"[A-Za-z0-9_.:-]{1,128}")
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_MOST_PARAMETERS = 100


class Request:
    """Reads the event directly: Powertools' `path` drops the stage, which signatures cover."""

    def __init__(self, event: Event) -> None:
        self.event = event
        # API Gateway lower-cases header names, but `sam local` does not.
        self.headers: dict[str, str] = {
            name.lower(): value.strip() for name, value in (event.get("headers") or {}).items()
        }
        self.id = self._caller_request_id() or str(uuid.uuid4())
        # Filled while the request is handled, and used whether it succeeds or fails.
        self.reply_headers = {"x-request-id": self.id}
        self.log: dict[str, Any] = {"request_id": self.id, "route": self.route}
        if _TRACEPARENT.fullmatch(trace := self.headers.get("traceparent", "").lower()):
            self.log["traceparent"] = trace

    @cached_property
    def audit_id(self) -> str:
        """Names the request in the audit trail. Unlike `id`, a caller cannot choose it."""
        self.log["audit_id"] = made = str(uuid.uuid4())
        return made

    @property
    def route(self) -> str:
        return str(self.event.get("routeKey"))

    @property
    def method(self) -> str:
        return str(self.event["requestContext"]["http"]["method"])

    @property
    def path(self) -> str:
        return str(self.event["rawPath"])

    @property
    def query_string(self) -> str:
        return str(self.event.get("rawQueryString") or "")

    @property
    def client_address(self) -> str:
        """The caller's IP address. A caller can add to X-Forwarded-For only on the left."""
        peer: str = self.event["requestContext"]["http"].get("sourceIp", "")
        hops = settings().trusted_proxy_hops
        if not hops:
            return peer
        chain = [hop.strip() for hop in self.headers.get("x-forwarded-for", "").split(",")]
        if chain[-1] == peer:
            chain.pop()
        return chain[-hops] if len(chain) >= hops and chain[-hops] else peer

    @property
    def origin(self) -> str:
        """This API's own origin, for links. The gateway vouches for its domain name."""
        domain = self.event["requestContext"].get("domainName")
        public = (settings().public_url or f"https://{domain}").rstrip("/").lower()
        # People write either name for their own machine, and OAuth needs the one that they wrote.
        by_name = public.replace("http://127.0.0.1:", "http://localhost:")
        return by_name if by_name == f"http://{domain}".lower() else public

    def path_parameter(self, name: str) -> str:
        return str(self.event["pathParameters"][name])

    def query(self) -> list[tuple[str, str]]:
        """Parameters in order. The gateway's own map hides repeats by joining them."""
        try:
            return parse_qsl(
                self.query_string,
                keep_blank_values=True,
                errors="strict",
                max_num_fields=_MOST_PARAMETERS,
            )
        except ValueError:
            raise BadRequest("invalid query parameters") from None

    def body(self, most_bytes: int) -> bytes:
        text: str = self.event.get("body") or ""
        if self.event.get("isBase64Encoded"):
            body = base64.b64decode(text)
        else:
            body = text.encode(errors="surrogatepass")
        if len(body) > most_bytes:
            raise TooLarge(f"request body exceeds {most_bytes} bytes")
        return body

    def _caller_request_id(self) -> str | None:
        for name in ("x-request-id", "x-correlation-id"):
            if (value := self.headers.get(name)) and _REQUEST_ID.fullmatch(value):
                return value
        return None


@dataclass(slots=True)
class Response:
    body: str = ""
    status: int = 200
    content_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)


def json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value).decode(), status)
