"""Small JSON request bodies, refused with the statuses that the relayer uses."""

from typing import TypeVar

import msgspec

from memory_api.errors import BadRequest, Unprocessable, UnsupportedMediaType
from memory_api.web.messages import Request

T = TypeVar("T")

MOST_BYTES = 4096


def json_body(request: Request, shape: type[T]) -> T:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json":
        raise UnsupportedMediaType("the request must have Content-Type: application/json")
    try:
        return msgspec.json.decode(request.body(MOST_BYTES), type=shape)
    except msgspec.ValidationError as error:
        raise Unprocessable(f"invalid request body: {error}") from None
    except (ValueError, RecursionError):
        raise BadRequest("the request body is not valid JSON") from None
