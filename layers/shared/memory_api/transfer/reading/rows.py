"""What every reader gives, and how a file is opened."""

import codecs
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO

# Of a line, and so of a cell. It is past any memory's limit.
LONGEST_LINE = 6_000_000


class Row(NamedTuple):
    # Such as "line 7", or a note's name.
    place: str
    # Our own export's lines stay as text, so that they arrive exactly as they were written.
    values: dict[str, Any] | str
    # Why it cannot be imported, if it cannot.
    fault: str | None = None
    # What it is, if it is no memory at all, such as "empty notes".
    passed_over: str | None = None
    # What names it in every export that has it. By default, all of its values do.
    identity: object = None


@dataclass(frozen=True)
class Options:
    encoding: str | None
    text_column: str | None
    # Told of whatever is passed over.
    remark: Callable[[str], None]
    # What notes' semantic keys start with.
    folder_name: str = ""
    date_column: str | None = None
    # For rows that have none.
    user: str | None = None


class Unreadable(Exception):
    """The file as a whole cannot be read."""


def encoding_named(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding, such as cp1252") from None
    return codecs.lookup(name).name.replace("utf-8", "utf-8-sig").replace("-sig-sig", "-sig")


def lines_of(text: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            raise Unreadable(f"Line {number} has over {LONGEST_LINE:,} characters.")
        yield line


@contextmanager
def text_of(path: Path, encoding: str | None) -> Iterator[TextIO]:
    try:
        with path.open("rb") as file:
            # UTF-8, unless the first bytes show UTF-16 or UTF-32. It drops a byte order mark.
            encoding = encoding or json.detect_encoding(file.read(4))
        with path.open(encoding=encoding) as text:
            yield text
    except UnicodeError:
        raise Unreadable(
            f"{path.name} is not {encoding} text. Save it as UTF-8 (in Excel, as CSV UTF-8), or"
            " name its encoding, such as --encoding cp1252."
        ) from None
    except OSError as error:
        raise Unreadable(f"{path.name} cannot be read: {error.strerror}.") from None
