"""Markdown notes. Each file is one memory, and its front matter gives the fields."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import yaml

from memory_api.transfer import names
from memory_api.transfer.reading import cells
from memory_api.transfer.reading.rows import Options, Row, Unreadable, text_of

SUFFIXES = (".md", ".markdown")
# Past any memory's limit, so the server refuses what is cut here.
MOST_CHARACTERS = 1_000_000

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
MOST_FRONT_MATTER_CHARACTERS, DEEPEST = 32_000, 32
# A line that people write, and YAML refuses, such as "description: Rule: never on Fridays".
_UNQUOTED = re.compile(r"""^(\w[\w -]*): +((?:[@`%]|\*\S*[ *]|[^\s"'\[{|>].*?:(?: |$)).*)$""", re.M)
_DAY_IN_A_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?![\da-f])")
_NOTION_ID = re.compile(r" [0-9a-f]{32}$")
_WORD = re.compile(r"[^\W_]+")


def folder(root: Path, options: Options) -> Iterator[Row]:
    others = []
    for path in visible_files(root):
        if path.suffix.lower() in SUFFIXES:
            yield note(path, root, options)
        else:
            others.append(path.name)
    if others:
        options.remark(
            f"Only Markdown is read from a folder. Left out: {len(others):,}, such as"
            f" {', '.join(others[:3])}. Import a CSV or JSON file by its own name."
        )


def visible_files(root: Path) -> Iterator[Path]:
    """A linked folder is given as a file, and is not entered."""
    for path in sorted(root.rglob("*")):
        is_entered = path.is_dir() and not path.is_symlink()
        if not (is_entered or any(part.startswith(".") for part in path.relative_to(root).parts)):
            yield path


def note(path: Path, root: Path, options: Options) -> Row:
    name = path.relative_to(root).as_posix()
    try:
        if not path.is_file():
            raise Unreadable("It is not a file")
        with text_of(path, options.encoding) as text:
            given, body = split(text.read(MOST_CHARACTERS))
    except Unreadable as error:
        return Row(name, {}, str(error))
    if "content" in map(names.plain, given):
        return Row(name, {}, "Its front matter has content, which is our name for its text")
    if not (given or body.strip()):
        return Row(name, {}, passed_over="empty notes")
    usual = {
        "path": name.removesuffix(path.suffix),
        "metadata": {},
        "updated_at": datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat(),
        # An edited note then becomes its memory's next version.
        "semantic_key": key_of(name, options),
    }
    if day := _DAY_IN_A_NAME.search(path.stem):
        with suppress(ValueError):
            usual["created_at"] = date(*map(int, day.group(1, 3, 4))).isoformat()
    named = names.columns_of(cells.under_our_names(given, options))
    absent = {field: value for field, value in usual.items() if field not in named}
    return Row(name, given | absent | {"content": _text(path, given, body.strip())})


def title_of(path: Path) -> str:
    return _NOTION_ID.sub("", path.stem).strip()


def _text(path: Path, given: dict[str, Any], body: str) -> str:
    """Only a memory's text is searched, so the file's name and title are added if missing."""
    if not body:
        own = {name: each for name, each in given.items() if not names.field_named(name)}
        body = "\n".join(f"{name}: {each}" for name, each in own.items() if each is not None)
    titles = [each for name, each in given.items() if names.plain(name) == "title" and each]
    for title in map(str, (*titles, title_of(path))):
        words = set(_WORD.findall(_DAY_IN_A_NAME.sub("", title).casefold()))
        if not words <= set(_WORD.findall(body.casefold())) or not body:
            body = f"{title}\n\n{body}".strip()
    return body


def key_of(name: str, options: Options) -> str:
    return f"{options.folder_name}/{name}"


def is_keyed_by_folder(row: Row, options: Options) -> bool:
    """False for any other kind of row, and for a note whose front matter has a key of its own."""
    values = row.values
    return isinstance(values, dict) and values.get("semantic_key") == key_of(row.place, options)


def split(text: str) -> tuple[dict[str, Any], str]:
    """Its front matter, and the rest."""
    if not (match := _FRONT_MATTER.match(text)):
        return {}, text
    try:
        try:
            given = _fields(match[1])
        except yaml.YAMLError:
            given = _fields(
                _UNQUOTED.sub(
                    lambda m: f"{m[1]}: {json.dumps(m[2].strip(), ensure_ascii=False)}", match[1]
                )
            )
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError) as error:
        raise Unreadable(
            f"Its front matter cannot be read: {' '.join(str(error).split())}"
        ) from None
    return ({}, text) if given is None else (given, text[match.end() :])


def _fields(source: str) -> dict[str, Any] | None:
    if len(source) > MOST_FRONT_MATTER_CHARACTERS:
        raise ValueError(f"it has over {MOST_FRONT_MATTER_CHARACTERS:,} characters")
    depth = 0
    for event in yaml.parse(source):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST:
            raise ValueError(f"it is nested over {DEEPEST} deep")
        # A few lines of aliases can stand for gigabytes.
        if isinstance(event, yaml.AliasEvent):
            raise yaml.YAMLError("it has an alias, such as *name. Write the value out")
    if not isinstance(typed := yaml.safe_load(source), dict):
        return None
    # Raises for a number of thousands of digits, which Python would refuse to write later.
    repr(typed)
    given = {str(name): value for name, value in typed.items()}
    # Our fields are taken as they are written: to YAML, the user 007 is the number 7.
    written = yaml.load(source, yaml.BaseLoader)
    for name in names.columns_of(given).values():
        if given[name] is not None and isinstance(written.get(name), str):
            given[name] = written[name]
    return given
