"""What every request model is built on, and how a wrong request becomes a 422."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import PydanticUndefined

from memory_api.declarations import fields
from memory_api.errors import Unprocessable
from memory_api.web.messages import Request

R = TypeVar("R", bound="Input")

MOST_FIELDS = 100
LONGEST_NAME_SHOWN = 100

# These win over the body.
ATTRIBUTION_HEADERS = {
    "X-Memory-OS-Agent-ID": "agent_id",
    "X-Memory-OS-Agent-Instance-ID": "agent_instance_id",
}
# XMemo's clients send these to routes that have no such filter, with a value that excludes nothing.
_XMEMO_FILTERS = frozenset({
    "path", "bucket", "scope", "memory_type", "status", "threshold", "offset", "cursor",
})  # fmt: skip
_EXCLUDES_NOTHING = (*fields.ANY, "", 0, "0")
# What other memory APIs call our fields.
_OTHER_NAMES = {
    "text": "content", "memory": "content", "namespace": "bucket", "q": "query", "top_k": "limit",
    "run_id": "session_id",
}  # fmt: skip


def about(description: str, default: Any = PydanticUndefined, **limits: Any) -> Any:
    """A field with its description, which OpenAPI and MCP both show."""
    return Field(default, description=description, **limits)


class Input(BaseModel):
    """A null field counts as absent, and so does a blank one. An unknown one is refused."""

    # Built at first use, so that a cold start pays for one model.
    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid")
    # For these, blank is a mistake, and not a way of leaving them out.
    never_blank: ClassVar[frozenset[str]] = frozenset({"content", "query", "title", "name"})
    # For these, null is a mistake too.
    never_null: ClassVar[frozenset[str]] = frozenset()
    # The field that a path's `{id}` fills.
    path_id: ClassVar[str] = "id"

    @model_validator(mode="before")
    @classmethod
    def _without_absent_fields(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        known = cls.model_fields

        def is_absent(name: str, value: object) -> bool:
            if name not in known:
                return name in _XMEMO_FILTERS and value in _EXCLUDES_NOTHING
            return isinstance(value, str) and not value.strip() and name not in cls.never_blank

        values = {k: "" if v is None and k in cls.never_null else v for k, v in values.items()}
        return {k: v for k, v in values.items() if v is not None and not is_absent(k, v)}


class InSpace(Input):
    team_id: fields.Name | None = about(
        "A team's id or name, to use its space and not your own. It needs an active role there.",
        None,
    )


class Write(InSpace):
    idempotency_key: fields.Line | None = about(
        "For 30 days, a repeat of the request with this key writes nothing again.", None
    )


class Versioned(Write):
    expected_version: int | None = about(
        "The `version` that you last read. If it has changed since, nothing is done: a 409.",
        None,
        ge=1,
        le=2**31,
    )


class Searching(Input):
    match: Annotated[Literal["both", "words"], fields.AnyCase] = about(
        "`both` ranks by words and meaning together. `words` ranks by words alone.", "both"
    )


class Attributed(Input):
    """Who says that they wrote it. This is recorded, and grants nothing."""

    source: fields.Name | None = about("The program or channel that it came from.", None)
    agent_id: fields.Name | None = about("Who wrote it. This grants nothing.", None)
    agent_instance_id: fields.Name | None = about("Which running copy of the agent wrote it.", None)


def attribution(request: Request) -> dict[str, str]:
    """The fields of `Attributed` that the request's headers give."""
    return {
        name: value
        for header, name in ATTRIBUTION_HEADERS.items()
        if (value := request.headers.get(header.lower()))
    }


def validated(shape: type[R], values: Mapping[str, Any]) -> R:
    """Raises a 422 that lists every wrong field."""
    if len(values) > MOST_FIELDS:
        message = f"A request may have {MOST_FIELDS} fields at most"
        raise unprocessable({"loc": [], "msg": message, "type": "too_long"})
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        found = error.errors(include_url=False, include_input=False)
    problems = []
    for each in found:
        place, message = list(each["loc"]), each["msg"]
        if each["type"] == "extra_forbidden" and len(place) > 1:
            place[-1], message = str(place[-1])[:LONGEST_NAME_SHOWN], "There is no such field here."
        elif each["type"] == "extra_forbidden":
            place = [name := str(place[0])[:LONGEST_NAME_SHOWN]]
            message = f"There is no such field here. {_nearest(name, shape.model_fields)}".strip()
        problems.append({"loc": place, "msg": message, "type": each["type"]})
    raise unprocessable(*problems)


def unprocessable(*problems: Mapping[str, Any]) -> Unprocessable:
    summary = "; ".join(
        f"{'.'.join(map(str, each['loc'])) or 'request'}: {each['msg']}" for each in problems
    )
    return Unprocessable(summary, problems)


def nothing_to_change() -> Unprocessable:
    return unprocessable({"loc": ["body"], "msg": "Give a field to change", "type": "missing"})


def _nearest(name: str, known: Iterable[str]) -> str:
    name = name.strip().lower()
    nearest = difflib.get_close_matches(_OTHER_NAMES.get(name, name), list(known), 1, cutoff=0)
    return f"The nearest is {nearest[0]}" if nearest else ""
