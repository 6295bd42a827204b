"""`import --knowledge`: files as the documents of a knowledge base."""

import logging
import re
import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import pypdf
from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

from memory_api.transfer.reading import folder_names, notes
from memory_api.transfer.reading.rows import Unreadable, text_of
from memory_api_client import errors
from memory_api_client.client import Knowledge
from memory_api_common.replies.knowledge import KnowledgeItem

# The server refuses a longer document.
MOST_CHARACTERS = 500_000
LARGEST_PDF_BYTES, LARGEST_PAGE_BYTES = 100_000_000, 10_000_000
LONGEST_TITLE = 500

# pypdf warns of each flaw in a file, even one that does not stop it reading the text.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def _text(path: Path, encoding: str | None) -> tuple[object, str]:
    with text_of(path, encoding) as text:
        return None, text.read(2 * MOST_CHARACTERS)


def _markdown(path: Path, encoding: str | None) -> tuple[object, str]:
    given, body = notes.split(_text(path, encoding)[1])
    heading = re.match(r"\s*# +(.*)", body)
    return given.get("title") or (heading and heading[1]), body


def _html(path: Path, encoding: str | None) -> tuple[object, str]:
    _refuse_over(path, LARGEST_PAGE_BYTES)
    page = BeautifulSoup(path.read_bytes(), "html.parser", from_encoding=encoding)
    title = page.title and page.title.get_text()
    for unseen in page(["title", "nav", "noscript", "template", "svg"]):
        unseen.extract()
    plain: dict[str, Any] = {
        "escape_underscores": False,
        "escape_asterisks": False,
        "strip": ["a", "img"],
    }
    return title, MarkdownConverter(heading_style="atx", **plain).convert_soup(page)


def _pdf(path: Path, encoding: str | None) -> tuple[object, str]:
    _refuse_over(path, LARGEST_PDF_BYTES)
    with pypdf.PdfReader(path) as document:
        text = ""
        for page in document.pages:
            if len(text := f"{text}\n\n{page.extract_text()}") > MOST_CHARACTERS:
                break
        if not text.strip():
            raise Unreadable("It has no text. If it is a scan, run it through OCR first")
        return document.metadata and document.metadata.title, text.replace("\0", "")


_READERS = {
    **dict.fromkeys(notes.SUFFIXES, _markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    ".txt": _text,
    ".pdf": _pdf,
}


def read(path: Path, encoding: str | None) -> tuple[str, str]:
    """Its title and its text."""
    try:
        if not path.is_file():
            raise Unreadable("It is not a file")
        title, text = _READERS[path.suffix.lower()](path, encoding)
    except Unreadable:
        raise
    except Exception as error:  # noqa: BLE001 - a damaged file can make a parser raise anything
        raise Unreadable(
            f"It is damaged, or locked with a password ({type(error).__name__})"
        ) from None
    if not 0 < len(text := text.strip()) <= MOST_CHARACTERS:
        raise Unreadable(f"It must have 1 to {MOST_CHARACTERS:,} characters of text")
    return " ".join(str(title or "").split())[:LONGEST_TITLE] or notes.title_of(path), text


def _refuse_over(path: Path, most_bytes: int) -> None:
    if path.stat().st_size > most_bytes:
        raise Unreadable(f"It has over {most_bytes // 10**6} MB")


class DocumentImport:
    """A document is known again by its `source`: its folder's name, and its path there.

    Its `agent_instance_id` records where the folder was, so that a second folder with the same name
    cannot replace it unasked.
    """

    def __init__(
        self,
        knowledge: Knowledge,
        base: str,
        user: str | None,
        tell: Callable[[str], None],
        *,
        dry_run: bool,
    ) -> None:
        self._knowledge, self._tell, self._dry_run = knowledge, tell, dry_run
        self._user: dict[str, Any] = {} if user is None else {"user_id": user.strip()}
        self._name, wanted = base.strip(), base.strip().casefold()
        found = [
            b.knowledge_base_id
            for b in knowledge.bases()
            if wanted in (b.knowledge_base_id, b.name.casefold())
        ]
        if len(found) > 1:
            raise click.ClickException(
                f"Several bases have that name. Give one of {', '.join(found)}."
            )
        if not found and re.fullmatch(r"[0-9a-f-]{36}", wanted):
            raise click.ClickException("There is no knowledge base with that id.")
        self._base = found[0] if found else None
        self.counts: Counter[str] = Counter()

    def run(self, path: Path, folder_name: str | None, encoding: str | None, *, prune: bool) -> str:
        root = path if path.is_dir() else path.parent
        start = f"{folder_name or root.resolve().name}/"
        everything = list(notes.visible_files(path)) if path.is_dir() else [path]
        if not (files := [each for each in everything if each.suffix.lower() in _READERS]):
            raise click.ClickException(f"There is no {', '.join(_READERS)} file there.")
        if others := len(everything) - len(files):
            self._tell(f"Left out: files of other kinds ({others:,}).")

        items = self._knowledge.items(self._base, **self._user) if self._base else iter(())
        stored = {each.source: each for each in items if each.user_id == self._user.get("user_id")}
        sources = {start + file.relative_to(root).as_posix(): file for file in files}
        here = {name: item for name, item in stored.items() if name and name.startswith(start)}
        place = folder_names.own_name(root)
        foreign = {name: item for name, item in here.items() if item.agent_instance_id != place}
        if not folder_name and any(
            self._differs(sources[name], encoding, item) if name in sources else path.is_dir()
            for name, item in foreign.items()
        ):
            raise click.ClickException(
                f"Nothing was stored. The base has different documents from {start!r}, which were"
                " imported from another place. To replace them, add"
                f" --folder-name={shlex.quote(start[:-1])}. To keep both, give another name."
            )
        for source, file in sources.items():
            item = here.get(source)
            try:
                self.counts[self._store(source, place, *read(file, encoding), item)] += 1
            except (Unreadable, errors.InvalidRequest, errors.ConfigurationError) as error:
                self.counts["refused"] += 1
                self._tell(f"{source}: {error}")
        for lost, item in here.items():
            if path.is_dir() and lost not in sources:
                self._tell(
                    f"{lost} is no longer in the folder.{'' if prune else ' --prune erases it.'}"
                )
                self.counts["removed"] += prune
                if prune and not self._dry_run:
                    self._knowledge.delete(item.knowledge_item_id)

        verb = "Would import" if self._dry_run else "Imported"
        rest = (
            f"; {count:,} {name}" for name, count in self.counts.items() if count and name != "new"
        )
        return f"{verb} {self.counts['new']:,}{''.join(rest)}."

    def _differs(self, file: Path, encoding: str | None, item: KnowledgeItem) -> bool:
        try:
            return read(file, encoding) != self._held(item)
        except Unreadable:
            return False

    def _held(self, item: KnowledgeItem) -> tuple[str, str]:
        return item.title, self._knowledge.read(item.knowledge_item_id, item.current_revision_id)

    def _store(
        self, source: str, place: str, title: str, text: str, item: KnowledgeItem | None
    ) -> str:
        knowledge = self._knowledge
        if item is None:
            if not self._dry_run:
                self._base = self._base or knowledge.create_base(self._name).knowledge_base_id
                knowledge.add(
                    self._base, title, text, source=source, agent_instance_id=place, **self._user
                )
            return "new"
        if (title, text) == self._held(item):
            return "already there"
        if not self._dry_run:
            knowledge.update(item.knowledge_item_id, title=title, content=text)
        return "updated"
