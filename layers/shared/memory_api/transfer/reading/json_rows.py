"""JSON Lines, and JSON that is a list or holds one."""

import mmap
import re
from collections.abc import Iterator
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any, TextIO

import msgspec
from msgspec import Raw

from memory_api.transfer import names
from memory_api.transfer.reading import known_exports
from memory_api.transfer.reading.rows import LONGEST_LINE, Options, Row, Unreadable, lines_of

# Where other programs put their lists. mem0's is `results`.
LISTS = (
    "results",
    "memories",
    "data",
    "items",
    "conversations",
    "messages",
    "entities",
    "relations",
)
# One conversation can be long.
LARGEST_ITEM_BYTES = 50_000_000
MOST_KEYS_NAMED = 10

# Parses only the top level, so that one item at a time is in memory.
_outline = msgspec.json.Decoder(list[Raw] | dict[str, Raw]).decode
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def is_lines(text: TextIO, by_name: bool) -> bool:
    """By its first line. If that is no whole JSON value, its name decides."""
    first = next(filter(str.strip, iter(lambda: text.readline(LONGEST_LINE), "")), "")
    text.seek(0)
    try:
        value = _outline(first)
    except (ValueError, RecursionError):
        return by_name and first.strip() not in ("[", "{")
    return isinstance(value, dict) and not _lists_in(value)


def lines(text: TextIO) -> Iterator[Row]:
    for number, line in enumerate(lines_of(text), 1):
        # Files that were joined have a byte order mark in the middle.
        if line := line.lstrip("\ufeff").strip():
            yield from _rows(f"line {number}", line, None)


def document(text: TextIO, options: Options) -> Iterator[Row]:
    """It is mapped, and not read, since an export of conversations can have a gigabyte."""
    with TemporaryFile() as copy:
        copy.writelines(part.encode() for part in iter(lambda: text.read(2**20), ""))
        copy.flush()
        data = mmap.mmap(copy.fileno(), 0)
    whole, account = _parsed(data, options), None
    if isinstance(whole, list):
        lists = [whole]
    elif holders := _lists_in(whole):
        lists = [msgspec.json.decode(whole[name], type=list[Raw]) for name in holders]
        with suppress(KeyError, ValueError, RecursionError):
            account = msgspec.json.decode(whole["user"], type=known_exports.Account)
        if others := [repr(name[:50]) for name in whole if name not in holders]:
            options.remark(f"What is under {', '.join(others[:MOST_KEYS_NAMED])} is not imported.")
    elif known_exports.reader_of(whole) or "content" in names.columns_of(whole):
        lists = [[Raw(data)]]
    else:
        raise Unreadable(f"The JSON must be a list, or have one under {', '.join(LISTS)}.")

    line, start, end, count = 1, 0, 0, 0
    for items in lists:
        for item in items:
            count += 1
            found = data.find(bytes(memoryview(item)[:4096]), end)
            line, start, end = line + data[start:found].count(b"\n"), found, found + len(item)
            yield from _rows(f"line {line}, item {count}", item, account)


def _parsed(data: mmap.mmap, options: Options) -> list[Raw] | dict[str, Raw]:
    try:
        with suppress(msgspec.DecodeError):
            return _outline(data)
        # A program that cuts a text short can cut an emoji in two.
        for half in (each for each in _ESCAPE.finditer(data) if each[1]):
            data[half.start() : half.end()] = rb"\ufffd"
            options.remark("Half of an emoji was replaced by \ufffd.")
        return _outline(data)
    except RecursionError:
        raise Unreadable("The JSON is nested too deeply. A row may have 32 levels.") from None
    except ValueError as error:
        cause, _, place = str(error).removesuffix(")").partition(" (byte ")
        line = data[: int(place or len(data))].count(b"\n") + 1
        raise Unreadable(f"Line {line} is not valid JSON: {cause}") from None


def _lists_in(value: dict[str, Raw]) -> list[str]:
    """The names that hold lists of rows. An object with a text is itself a row, and has none."""
    if "content" in names.columns_of(value):
        return []
    return [name for name in value if name in LISTS and memoryview(value[name])[0] == ord("[")]


def _rows(place: str, item: Raw | str, account: known_exports.Account | None) -> Iterator[Row]:
    try:
        if len(item) > LARGEST_ITEM_BYTES:
            raise ValueError(f"it has over {LARGEST_ITEM_BYTES:,} bytes")
        value: Any = msgspec.json.decode(item)
        if isinstance(value, str):
            yield Row(place, {"content": value})
        elif not isinstance(value, dict):
            yield Row(place, {}, "A row must be a JSON object")
        elif names.is_exported(value):
            yield Row(place, item if isinstance(item, str) else bytes(item).decode())
        else:
            yield from known_exports.rows(place, value, account)
    except (ValueError, RecursionError) as error:
        yield Row(place, {}, f"It cannot be read: {error}")
