"""mem0's filters, as the fields of our requests and a test of the rest."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec.structs import replace
from pydantic import AfterValidator, TypeAdapter, ValidationError

from memory_api.declarations import fields
from memory_api.errors import BadRequest
from memory_api.memories import metadata_filter
from memory_api.memories.filters import ByLabels, MemoryFilter, State, exactly

Json = dict[str, Any]

# Each kind of entity's id, and our field that holds it.
ENTITIES = {"user_id": "user_id", "agent_id": "agent_id", "run_id": "session_id", "app_id": "scope"}
_TIMES = {"created_at": "created_at", "updated_at": "updated_at", "timestamp": "created_at"}
_LOGIC = ("AND", "OR", "NOT")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_moments: TypeAdapter[datetime] = TypeAdapter(fields.LocalMoment, config={"defer_build": True})


class Tested(ByLabels):
    """Mixed into one of our requests, it adds the conditions that no field of ours expresses."""

    conditions: Annotated[Any, AfterValidator(metadata_filter.as_path)] = None

    def labels(self, status: State | None = None) -> MemoryFilter:
        return replace(super().labels(status), row_test=self.conditions)


def selection(filters: Json) -> Json:
    """Ids that every result must have become fields, so that indexes and user tokens see them."""
    found: Json = {}
    rest = []
    for name, wanted in _required(_translated(filters)):
        if name in ENTITIES.values() and name not in found and isinstance(wanted, str):
            found[name] = exactly(wanted) if name == "scope" else wanted
        else:
            rest.append({name: wanted})
    return found | ({"conditions": {"AND": rest}} if rest else {})


def names_an_entity(filters: object) -> bool:
    if isinstance(filters, list):
        return any(map(names_an_entity, filters))
    return isinstance(filters, dict) and any(
        name in ENTITIES or (name.upper() in _LOGIC and names_an_entity(each))
        for name, each in filters.items()
    )


def moment(value: object) -> datetime:
    """From Unix seconds, or from a date or a time, which is in UTC unless it has an offset."""
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return _EPOCH + timedelta(seconds=value)
        found = _moments.validate_python(value)
        return found if found.tzinfo else found.replace(tzinfo=UTC)
    except (ValidationError, OverflowError):
        raise BadRequest("A time must be in ISO 8601, or in seconds since 1970") from None


def is_a_day(value: object) -> bool:
    return isinstance(value, str) and len(value.strip()) == len("2030-01-31") and "-" in value


def entity_id(name: str, value: object) -> str:
    # A lost id must not come to mean everyone.
    if isinstance(value, bool) or not isinstance(value, str | int) or not str(value).strip():
        raise BadRequest(f"{name} must be a text that is not empty")
    return str(value).strip()


def _required(filters: Json) -> Iterator[tuple[str, Any]]:
    for name, wanted in filters.items():
        if name == "AND" or (name == "OR" and len(wanted) == 1):
            for part in wanted:
                yield from _required(part)
        else:
            yield name, wanted


def _translated(filters: object) -> Json:
    if not (filters and isinstance(filters, dict)):
        raise BadRequest("A filter must be an object, and not an empty one")
    return {"AND": [_condition(name, wanted) for name, wanted in filters.items()]}


def _condition(name: str, wanted: Any) -> Json:
    if name.upper() in _LOGIC and wanted:
        parts = wanted if isinstance(wanted, list) else [wanted]
        return {name.upper(): [_translated(part) for part in parts]}
    if name in ENTITIES:
        test = _each_operand(wanted, lambda value: entity_id(name, value))
        return _with_wildcard(lambda each: {ENTITIES[name]: each}, test)
    if name in _TIMES:
        tests = _each_operand(wanted, lambda each: each)
        tests = tests if tests and isinstance(tests, dict) else {"eq": tests}
        return {"AND": [_in_time(_TIMES[name], *each) for each in tests.items()]}
    if name == "memory_ids":
        return {"id": _each_operand(wanted, lambda value: entity_id(name, value).lower())}
    if name == "metadata" and wanted and isinstance(wanted, dict):
        return {"AND": [_in_metadata(*each) for each in wanted.items()]}
    raise BadRequest(
        f"The filter {name[:40]!r} cannot be applied, or is empty. Filter by {', '.join(ENTITIES)},"
        " created_at, updated_at, memory_ids or metadata, and combine them with AND, OR or NOT"
    )


def _in_metadata(key: str, wanted: Any) -> Json:
    return _with_wildcard(lambda each: {"metadata": {key: each}}, wanted)


def _with_wildcard(condition: Callable[[Any], Json], wanted: Any) -> Json:
    if wanted in ("*", {"eq": "*"}):
        return condition(metadata_filter.PRESENT)
    if wanted == {"ne": "*"}:
        return {"NOT": [condition(metadata_filter.PRESENT)]}
    for operand in wanted.values() if isinstance(wanted, dict) else ():
        if "*" in (operand if isinstance(operand, list) else [operand]):
            raise BadRequest("* stands for any value. It may only be alone, or under eq or ne")
    return condition(wanted)


def _in_time(field: str, operator: str, operand: Any) -> Json:
    """A date with no time is the whole of that day."""
    if operator in ("in", "nin") and operand and isinstance(operand, list):
        days = [_in_time(field, "eq", each) for each in operand]
        return {"OR" if operator == "in" else "NOT": days}
    first = (moment(operand) - _EPOCH) // _MICROSECOND
    last = first + (timedelta(days=1) // _MICROSECOND - 1) * is_a_day(operand)
    if operator in ("eq", "ne"):
        return {"AND" if operator == "eq" else "NOT": [{field: {"gte": first, "lte": last}}]}
    return {field: {operator: last if operator in ("lte", "gt") else first}}


def _each_operand(wanted: Any, convert: Any) -> Any:
    if isinstance(wanted, list):
        wanted = {"in": wanted}
    if not (wanted and isinstance(wanted, dict)):
        return convert(wanted)
    if unknown := wanted.keys() - {"eq", "ne", "gt", "gte", "lt", "lte", "in", "nin"}:
        raise BadRequest(f"The operator {min(unknown)[:40]!r} cannot be applied")
    return {
        operator: list(map(convert, operand)) if isinstance(operand, list) else convert(operand)
        for operator, operand in wanted.items()
    }
