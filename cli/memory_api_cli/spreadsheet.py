"""CSV in which no cell can make a spreadsheet run anything."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import IO

# Where a cell may begin: a spreadsheet set to split at semicolons or tabs ignores our quotes.
_CELL_STARTS = re.compile(r"(?<=[;\t\r\n])")
# The full-width signs count in some locales.
_FORMULA = re.compile(r'[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20]')
# One blob id in 64 begins with a hyphen. It cannot be a harmful formula, so it is left exact.
_BLOB_ID = re.compile(r"[A-Za-z0-9_-]{43}")


def write_csv(output: IO[str], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(output)
    writer.writerow(header)
    writer.writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )


def _inert(text: str) -> str:
    if _BLOB_ID.fullmatch(text):
        return text
    return "".join(
        f"'{part}" if _FORMULA.match(part) else part for part in _CELL_STARTS.split(text)
    )
