"""The name under which a folder's notes are stored. Notes replace only those under that name."""

import hashlib
import platform
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from memory_api.transfer import names
from memory_api.transfer.reading.rows import Row

# How many of a folder's notes are looked up, to find the names that it may have been stored under.
SAMPLED_NOTES = 5
LONGEST_NAME = 300
_LONGEST_PATH = 512

# The semantic keys of the stored memories that have a path.
KeysAt = Callable[[str], Iterable[str | None]]
# What importing the notes under a name would do.
Trial = Callable[[str], Counter[str]]


class Ambiguous(Exception):
    """The folder may or may not be the one that is stored under `name`."""

    def __init__(self, name: str, counts: Counter[str]) -> None:
        super().__init__(
            f'Nothing was stored, because notes from "{name}" are here already, and these may or'
            f" may not be from the same folder: {counts['skipped']:,} are the same,"
            f" {counts['updated']:,} would be replaced, and {counts['imported']:,} are new."
        )
        self.name = name


def checked(name: str) -> str:
    name = name.strip().rstrip("/")
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise ValueError(f"A folder's name must be 1 to {LONGEST_NAME} printable characters.")
    return name


def own_name(folder: Path) -> str:
    """It differs for each place on each computer, and gives neither away."""
    place = repr((platform.node(), str(folder.resolve())))
    return f"{folder.resolve().name}@{hashlib.sha256(place.encode()).hexdigest()[:8]}"


def stored_names(notes: Iterable[Row], keys_at: KeysAt) -> set[str]:
    found = set()
    for note in notes:
        assert isinstance(note.values, dict)
        path = note.values[names.columns_of(note.values)["path"]]
        if isinstance(path, str) and path.isprintable() and len(path) <= _LONGEST_PATH:
            ending = f"/{note.place}"
            found |= {k.removesuffix(ending) for k in keys_at(path) if k and k.endswith(ending)}
    return found


def choose(own: str, stored: set[str], trial: Trial) -> str:
    """A moved folder keeps the name that its notes are stored under, if that replaces no note."""
    if own in stored:
        return own
    # Notes stored under the name alone, with no hash, may be from any folder of that name.
    bare = own.rpartition("@")[0]
    doubts = []
    for name in sorted(stored):
        counts = trial(name)
        if counts["skipped"] and not counts["updated"] and (name == bare or not counts["imported"]):
            return name
        if counts["skipped"] or (counts["updated"] and name == bare):
            doubts.append((name, counts))
    if doubts:
        raise Ambiguous(*max(doubts, key=lambda doubt: doubt[1]["skipped"]))
    return own
