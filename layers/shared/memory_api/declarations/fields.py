"""The values that requests are made of, with their limits."""

import math
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import msgspec
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)
from pydantic_core import PydanticCustomError

from memory_api.auth import scopes
from memory_api.feed.query import LONGEST_NAMESPACE_BYTES

MOST_CONTENT_BYTES = 524_288
MOST_METADATA_BYTES = 65_536
# PostgreSQL merges metadata, and counts a space after each comma and colon.
MOST_MERGED_METADATA_BYTES = MOST_METADATA_BYTES * 3 // 2
DEEPEST_METADATA = 32
MOST_QUERY_CHARACTERS = 32_768

MemoryTypeName = Literal["auto", "semantic", "episodic", "procedural", "working", "identity"]
ANY = ("%", "*")

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# In a query string, an offset's unescaped "+" arrives as a space.
_SPACE_FOR_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (\d\d:\d\d)$")


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise PydanticCustomError("string_nul", "Text must not contain the NUL character")
    return text


def _not_blank(text: str) -> str:
    if text.isspace():
        raise PydanticCustomError("string_blank", "Text must not be blank")
    return text


def _within_bytes(most: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(text.encode()) > most:
            raise PydanticCustomError("string_too_long", f"Text must be at most {most} bytes")
        return text

    return AfterValidator(check)


def _not_a_wildcard(label: str) -> str:
    if label in ANY:
        raise PydanticCustomError(
            "wildcard", "A wildcard selects memories, and cannot be stored as a label"
        )
    return label


def _or_never(value: object, as_moment: ValidatorFunctionWrapHandler) -> object:
    return "never" if _lower_case(value) == "never" else as_moment(value)


def storable_json(value: Any, most_bytes: int = MOST_METADATA_BYTES) -> Any:
    level, zeros = [value], 0
    for _ in range(DEEPEST_METADATA + 1):
        below: list[Any] = []
        for item in level:
            if isinstance(item, dict):
                below += (*item, *item.values())
            elif isinstance(item, list):
                below += item
            elif isinstance(item, str):
                _without_nul(item)
            elif isinstance(item, float):
                if not math.isfinite(item):
                    raise PydanticCustomError("finite_number", "Numbers must be finite")
                # PostgreSQL writes 1e300 out in full.
                zeros += abs(int(repr(item).partition("e")[2] or 0))
        if len(below) > most_bytes or not (level := below):
            break
    else:
        raise PydanticCustomError(
            "too_deep", f"JSON must be nested at most {DEEPEST_METADATA} deep"
        )
    if len(msgspec.json.encode(value)) + zeros > most_bytes:
        raise PydanticCustomError("too_long", f"JSON must be at most {most_bytes} bytes")
    return value


def from_json_text(value: object) -> object:
    try:
        return msgspec.json.decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise PydanticCustomError("json_invalid", "Input must be a JSON object") from None


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _moment(value: object) -> datetime:
    """Numbers are refused: they could be seconds, milliseconds or a year."""
    try:
        if isinstance(value, str) and _ISO_DATE.match(text := value.strip().upper()):
            value = datetime.fromisoformat(_SPACE_FOR_PLUS.sub(r"\1+\2", text))
        if isinstance(value, datetime):
            # Clear of the calendar's ends, where a change of zone overflows.
            if (value.year, value.month) >= (9999, 11):
                return datetime(9999, 11, 1, tzinfo=UTC)
            return value if value.year > 1 else datetime(2, 1, 1, tzinfo=UTC)
    except ValueError:
        pass
    raise PydanticCustomError(
        "datetime_parsing", "Input must be an RFC 3339 time, or a date as YYYY-MM-DD"
    )


def _with_offset(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        raise PydanticCustomError(
            "timezone_aware", "Input must have a time zone offset, such as Z or -03:00"
        )
    return moment.astimezone(UTC)


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise PydanticCustomError(
            "time_zone", "Input must be an IANA name, such as Asia/Tokyo"
        ) from None
    return name


def _known_scope(scope: str) -> str:
    if scope not in scopes.ALLOWS:
        raise PydanticCustomError("scope", f"The scopes are {', '.join(scopes.ALL)}")
    return scope


def _sized(most: int) -> Any:
    return StringConstraints(strip_whitespace=True, min_length=1, max_length=most)


def _rounded(number: float) -> float:
    """The feed keeps importance as a real, which has no room for the tiniest numbers."""
    return round(number, 15)


AnyCase = BeforeValidator(_lower_case)
_NO_NUL = AfterValidator(_without_nul)

Content = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MOST_CONTENT_BYTES),
    _NO_NUL,
    AfterValidator(_not_blank),
    _within_bytes(MOST_CONTENT_BYTES),
]
KnowledgeContent = Annotated[
    str, StringConstraints(min_length=1, max_length=500_000), _NO_NUL, AfterValidator(_not_blank)
]
# An app's id for its user is often a number, and means the same in a body as in a query.
Name = Annotated[str, Field(coerce_numbers_to_str=True), _sized(256), _NO_NUL]
Line = Annotated[str, _sized(500), _NO_NUL]
Note = Annotated[str, _sized(2000), _NO_NUL]
Label = Annotated[Name, AfterValidator(_not_a_wildcard)]
Bucket = Annotated[
    str,
    _sized(LONGEST_NAMESPACE_BYTES),
    _NO_NUL,
    AfterValidator(_not_a_wildcard),
    _within_bytes(LONGEST_NAMESPACE_BYTES),
]
PathFilter = Annotated[str, _sized(513), _NO_NUL]
Path = Annotated[str, _sized(512), _NO_NUL, AfterValidator(_not_a_wildcard)]
Query = Annotated[str, _sized(MOST_QUERY_CHARACTERS)]
Fraction = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False), AfterValidator(_rounded)]
_STORABLE = AfterValidator(lambda value: storable_json(value))
Metadata = Annotated[dict[str, Any], _STORABLE]
MetadataFilter = Annotated[
    dict[str, Any],
    Field(min_length=1),
    _STORABLE,
    BeforeValidator(from_json_text),
]
AnyJson = Annotated[Any, _STORABLE]
MemoryType = Annotated[MemoryTypeName, AnyCase]
LocalMoment = Annotated[datetime, BeforeValidator(_moment), WithJsonSchema({"type": "string"})]
Moment = Annotated[datetime, BeforeValidator(_moment), AfterValidator(_with_offset)]
MomentOrNever = Annotated[
    datetime | str,
    GetPydanticSchema(lambda _, schema_of: schema_of(Moment)),
    WrapValidator(_or_never),
    WithJsonSchema({"anyOf": [{"type": "string", "format": "date-time"}, {"const": "never"}]}),
]
Role = Annotated[Literal["user", "assistant", "system", "developer", "tool"], AnyCase]
Scope = Annotated[str, AnyCase, AfterValidator(_known_scope)]
TimeZone = Annotated[str, _sized(64), AfterValidator(_time_zone)]
