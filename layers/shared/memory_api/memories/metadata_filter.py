"""A `metadata` filter: what the metadata must contain, and a JSON path that it must satisfy."""

from collections.abc import Iterable
from typing import Any

import msgspec
from pydantic_core import PydanticCustomError

MOST_CONDITIONS = 200
# In place of a value: any but null.
PRESENT = object()

_COMPARISONS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_OPERATORS = ("eq", "ne", *_COMPARISONS, "in", "nin")
_LOGIC = ("AND", "OR", "NOT")
# Other products have these. Taken for a field's name, one would match nothing without a word.
_NOT_OURS = (
    "contains", "icontains", "exists", "regex", "like", "ilike", "between", "neq", "ge", "le",
    "not_in", "startswith", "endswith", "greater_than", "less_than", "equals", "not_equals",
    "=", "==", "!=", "<>", "<", "<=", ">", ">=",
)  # fmt: skip
_NOT_OURS_AT_THE_TOP = ("$where", "$nor", "$expr", "$text")


def split(given: dict[str, Any]) -> tuple[dict[str, Any] | None, str | None]:
    """The first part can use an index. The second is for `jsonb_path_match`."""
    rest = {
        key: value
        for key, value in given.items()
        if _logic_of(key, value) or _is_misplaced(key) or _has_operators(value)
    }
    plain = {key: value for key, value in given.items() if key not in rest}
    return plain or None, as_path(rest) if rest else None


def as_path(given: dict[str, Any]) -> str:
    if _count(given) > MOST_CONDITIONS:
        raise _wrong(f"A filter with operators may hold {MOST_CONDITIONS} values at most")
    return _filter(given)


def _count(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(map(_count, inner)) or 1


def _logic_of(key: str, value: Any) -> str | None:
    """In lower case with no `$`, it may be a field's name, unless it holds filters."""
    name = key.removeprefix("$").upper()
    first = value[0] if value and isinstance(value, list) else value
    is_meant = key == name or key.startswith("$") or isinstance(first, dict)
    return name if name in _LOGIC and is_meant else None


def _is_misplaced(key: str) -> bool:
    """At the top, other names with a `$`, such as `$ref`, are fields."""
    return key in _NOT_OURS_AT_THE_TOP or (key.startswith("$") and key[1:] in _OPERATORS)


def _is_operator(key: str, value: Any) -> bool:
    is_known = key.lower() in (*_OPERATORS, *_NOT_OURS) or _logic_of(key, value) is not None
    return is_known or key.startswith("$")


def _has_operators(value: Any) -> bool:
    return isinstance(value, dict) and any(
        _is_operator(key, each) or _has_operators(each) for key, each in value.items()
    )


def _filter(fields: dict[str, Any]) -> str:
    tests = []
    for key, value in fields.items():
        if _is_misplaced(key):
            raise _unknown(key)
        logic = _logic_of(key, value)
        tests.append(_combined(logic, value) if logic else _value(f"$.{_text(key)}", value))
    return _all(tests)


def _combined(logic: str, parts: Any) -> str:
    parts = [parts] if isinstance(parts, dict) else parts
    if not (parts and isinstance(parts, list) and all(p and isinstance(p, dict) for p in parts)):
        raise _wrong(f"{logic} takes a list of filters, and none may be empty")
    tests = map(_filter, parts)
    return _all(tests) if logic == "AND" else ("!" if logic == "NOT" else "") + _any(tests)


def _value(path: str, value: Any, *, literal: bool = False) -> str:
    """Contains it, as the operator `@>` has it."""
    if value is PRESENT:
        return f'exists({path}.type() ? (@ != "null"))'
    if isinstance(value, dict):
        if not literal and any(_is_operator(*each) for each in value.items()):
            return _all(_operator(path, name, operand) for name, operand in value.items())
        fields = (
            _value(f"{path}.{_text(key)}", each, literal=literal) for key, each in value.items()
        )
        return _all([_is_a(path, "object"), *fields])
    if isinstance(value, list):
        held = (f"exists({path}[*] ? ({_value('@', each, literal=True)}))" for each in value)
        return _all([_is_a(path, "array"), *held])
    return _all([f"exists({path} ? (@ == {_text(value)}))", f"!({_is_a(path, 'array')})"])


def _operator(path: str, spelled: str, operand: Any) -> str:
    name = spelled.removeprefix("$").lower()
    if name in ("eq", "ne"):
        return ("!" if name == "ne" else "") + _value(path, operand, literal=True)
    if name in ("in", "nin"):
        if not isinstance(operand, list) or any(isinstance(v, dict | list) for v in operand):
            raise _wrong(f"{name} takes a list of texts, numbers, booleans or nulls")
        if name == "nin" and not operand:
            raise _wrong("nin with an empty list would match everything")
        one_of = _any(f"@ == {_text(each)}" for each in operand) if operand else "1 == 0"
        return f"{'!' if name == 'nin' else ''}(exists({path} ? ({one_of})))"
    if name not in _COMPARISONS:
        raise _unknown(spelled)
    if isinstance(operand, bool) or not isinstance(operand, int | float | str):
        raise _wrong(f"{name} takes a number or a text")
    return f"exists({path} ? (@ {_COMPARISONS[name]} {_text(operand)}))"


def _is_a(path: str, kind: str) -> str:
    return f'exists({path}.type() ? (@ == "{kind}"))'


def _all(tests: Iterable[str]) -> str:
    return f"({' && '.join(tests)})"


def _any(tests: Iterable[str]) -> str:
    return f"({' || '.join(tests)})"


def _text(value: object) -> str:
    if isinstance(value, str) and "\0" in value:
        raise _wrong("A filter cannot hold the character U+0000")
    return msgspec.json.encode(value).decode()


def _unknown(name: str) -> PydanticCustomError:
    return _wrong(
        f"{name[:40]!r} is not an operator here. Compare a field with {', '.join(_OPERATORS)}, and"
        " combine whole filters with AND, OR or NOT. To match an object as it is, put it under eq"
    )


def _wrong(message: str) -> PydanticCustomError:
    return PydanticCustomError("metadata_filter", "{message}", {"message": message})
