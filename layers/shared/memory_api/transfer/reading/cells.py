"""Turns a row as it was written into what the import route takes."""

import hashlib
import re
from contextlib import suppress
from datetime import date
from typing import Any

import msgspec

from memory_api.transfer import names
from memory_api.transfer.reading.dates import Dates
from memory_api.transfer.reading.rows import Options, Row

_DECIMAL_COMMA = re.compile(r"\s*[01]?,\d+\s*")
# How people and programs write that a number or a date is missing.
_NO_VALUE = frozenset({"", "na", "none", "null", "nan", "nat", "unknown", "tbd", "never"})


def under_our_names(values: dict[str, Any], options: Options) -> dict[str, Any]:
    """With the chosen columns in the place of the usual ones, and no missing numbers or dates."""
    for field, chosen in (("content", options.text_column), ("created_at", options.date_column)):
        if chosen:
            values = {_renamed(name, field, chosen): value for name, value in values.items()}
    return {name: value for name, value in values.items() if not _is_missing(name, value)}


def times_of(values: dict[str, Any]) -> dict[str, str]:
    """For each of our times that the row has, its own name for it."""
    columns = names.columns_of(values)
    return {field: columns[field] for field in names.TIMES if field in columns}


def prepared(row: Row, dates: Dates, options: Options) -> Row:
    if isinstance(row.values, str) or row.fault or row.passed_over:
        return row
    values = under_our_names(row.values, options)
    for name in (*times_of(values).values(), *values.keys() & {names.LAST_DAY}):
        try:
            values[name] = (_last_day if name == names.LAST_DAY else Dates.read)(
                dates, values[name]
            )
        except ValueError as error:
            return Row(row.place, {}, f"{name}: {error}")
    for name in filter(None, map(names.columns_of(values).get, names.FRACTIONS)):
        if _DECIMAL_COMMA.fullmatch(str(values[name])):
            values[name] = values[name].replace(",", ".")
    try:
        written = msgspec.json.encode(row.identity or row.values)
    except (TypeError, ValueError, RecursionError) as error:
        return Row(row.place, {}, f"It cannot be written as JSON: {error}")
    return Row(row.place, values | {names.SOURCE: hashlib.sha256(written).hexdigest()[:32]})


def _last_day(dates: Dates, value: object) -> str:
    with suppress(ValueError):
        return date.fromisoformat(str(value).strip()).isoformat()
    day, _, time = (moment := dates.read(value)).partition("T")
    return day if time.startswith("00:00:00") else moment


def _renamed(name: str, field: str, chosen: str) -> str:
    if names.plain(name) == names.plain(chosen):
        return field
    return f"{name} column" if names.plain(name) == names.plain(field) else name


def _is_missing(name: str, value: object) -> bool:
    if names.is_empty(value):
        return True
    is_typed = names.field_named(name) in (*names.TIMES, *names.FRACTIONS) or name == names.LAST_DAY
    return is_typed and isinstance(value, str) and names.plain(value[:100]) in _NO_VALUE
