"""The format's name, and what other programs call our fields. The command shares these."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

FORMAT_FAMILY = "memory-api/"
FORMAT = f"{FORMAT_FAMILY}1"

# The file readers add a hash of the row as written. Importing that row again with other options
# then corrects its memory, and makes no second one.
SOURCE = f"{FORMAT_FAMILY}source"
# mem0's last day of a memory. Only by exactly this name: a passport has an "Expiration date" too.
LAST_DAY = "expiration_date"

TIMES = ("created_at", "updated_at", "expires_at")
FRACTIONS = ("importance", "confidence")
# Each field with its other names. If a row has several, the first is the field.
NAMES: dict[str, tuple[str, ...]] = {
    "content": ("memory", "text", "body", "note", "fact"),
    "created_at": (
        "created", "date", "timestamp", "created time", "create time", "date created", "created on",
        "created date", "creation date", "creation time", "date added",
    ),
    "updated_at": (
        "updated", "last edited time", "update time", "updated on", "date updated", "last updated",
        "modified", "date modified", "last modified",
    ),
    "session_id": ("run_id",),
    "user_id": ("user",),
    "bucket": ("namespace",),
    **dict.fromkeys(
        (
            "expires_at", "path", "scope", "memory_type", "semantic_key", "metadata", "provenance",
            "source", "agent_id", "agent_instance_id", "status", "role", *FRACTIONS,
        ),
        (),
    ),
}  # fmt: skip


def plain(name: str) -> str:
    """The same for `user_id`, `User ID` and `userId`."""
    return re.sub(r"[\W_]", "", name).casefold()


_RANKS = {
    plain(name): (rank, field)
    for field, others in NAMES.items()
    for rank, name in enumerate((field, *others))
}


@lru_cache(maxsize=1024)
def field_named(name: str) -> str | None:
    return _RANKS.get(plain(name), (0, None))[1]


def columns_of(names: Iterable[str]) -> dict[str, str]:
    """For each of our fields that a row has, the row's own name for it."""
    return _columns_of(tuple(names))


# A file's rows nearly all have the same names.
@lru_cache(maxsize=16)
def _columns_of(names: tuple[str, ...]) -> dict[str, str]:
    ours = sorted((_RANKS[key], name) for name in names if (key := plain(name)) in _RANKS)
    return {field: name for (_, field), name in reversed(ours)}


def is_exported(row: dict[str, object]) -> bool:
    return isinstance(form := row.get("format"), str) and form.startswith(FORMAT_FAMILY)


def is_withdrawn(row: Mapping[str, object]) -> bool:
    """Whether the program that it came from no longer recalls it."""
    signs = {sign: str(row[name]).strip() for sign, name in _signs_among(tuple(row)).items()}
    # As OpenMemory spells them. A person's task or note may be "Paused", and still worth recalling.
    is_set_aside = signs.get("state") in ("archived", "paused") and "semantic_key" not in row
    return (
        is_set_aside
        or "deleted" in (signs.get("status", "").lower(), signs.get("state", "").lower())
        or any(digit in signs.get("deletedat", "")[:2] for digit in "123456789")
    )


@lru_cache(maxsize=16)
def _signs_among(names: tuple[str, ...]) -> dict[str, str]:
    return {plain(name): name for name in names if plain(name) in ("status", "state", "deletedat")}


def is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
