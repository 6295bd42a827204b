"""Picks a path's reader, by its name and how it begins."""

import re
from collections.abc import Iterator
from pathlib import Path

from memory_api.transfer.reading import json_rows, notes, tables
from memory_api.transfer.reading.rows import Options, Row, Unreadable, lines_of, text_of

_OTHER_KINDS = {
    "a PDF": ((".pdf",), "Import it as a document, with `memory-api import --knowledge BASE`"),
    "a spreadsheet": ((".xlsx", ".xls", ".ods", ".numbers"), "Save it as CSV UTF-8"),
    "a word processor's document": ((".docx", ".doc", ".odt", ".pages"), "Save it as text"),
    "an archive": (
        (".zip", ".gz", ".tar", ".7z"),
        "Unpack it, and import the notes' folder, or a file in it such as conversations.json",
    ),
    "a picture": (
        (".png", ".jpg", ".jpeg", ".gif", ".webp", ".heic", ".bmp", ".tiff", ".svg"),
        "Only text can be imported, so copy its text into a file",
    ),
    "a web page": (
        (".html", ".htm", ".xhtml"),
        "Import it as a document, with `memory-api import --knowledge BASE`",
    ),
}
# For a file whose name is wrong, or has no ending.
_SIGNATURES = {
    b"%PDF-": ".pdf",
    b"PK\3\4": ".zip",
    b"\x1f\x8b": ".gz",
    b"\x89PNG": ".png",
    b"\xff\xd8\xff": ".jpg",
}
_JSON = re.compile(r"""\s*(\{\s*["}]|\[\s*[\[{"\]])""")
_WEB_PAGE = re.compile(r"\s*<(!doctype|html|head|body|\?xml|!--)", re.IGNORECASE)
_BULLET = re.compile(r"[-*•]\s+")


def rows_of(path: Path, options: Options) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if path.is_dir():
        yield from notes.folder(path, options)
        return
    if not path.is_file():
        raise Unreadable("An import reads its input twice, so save it as a file first.")
    _refuse_other_kinds(path, suffix)
    with text_of(path, options.encoding) as text:
        with path.open("rb") as file:
            head = file.read(8)
        _refuse_other_kinds(path, *(kind for s, kind in _SIGNATURES.items() if head.startswith(s)))
        start = text.read(4096)
        text.seek(0)
        if "\0" in start:
            raise Unreadable(f"{path.name} is not text. Save its text as CSV, JSON or a text file.")
        if not start.strip() and not any(map(str.strip, lines_of(text))):
            raise Unreadable(f"{path.name} is empty. Check that it was saved or downloaded whole.")
        text.seek(0)
        if suffix in notes.SUFFIXES:
            yield notes.note(path, path.parent, options)
        elif _WEB_PAGE.match(start):
            _refuse_other_kinds(path, ".html")
        elif suffix in (".csv", ".tsv"):
            yield from tables.rows(text, options)
        elif "json" in suffix or _JSON.match(start):
            is_lines = json_rows.is_lines(text, by_name=suffix in (".jsonl", ".ndjson"))
            yield from json_rows.lines(text) if is_lines else json_rows.document(text, options)
        elif tables.is_plainly_one(text, options):
            yield from tables.rows(text, options)
        elif suffix in (".txt", ".text", ""):
            options.remark("It has no header, so each of its lines is one memory.")
            for number, line in enumerate(map(str.strip, lines_of(text)), 1):
                if any(map(str.isalnum, line)):
                    bullet = _BULLET.match(line)
                    yield Row(f"line {number}", {"content": line[bullet.end() if bullet else 0 :]})
        else:
            raise Unreadable(
                f"A {suffix} file cannot be read. Save it as .csv, .json, .md or .txt."
            )


def _refuse_other_kinds(path: Path, suffix: str = "") -> None:
    for kind, (suffixes, advice) in _OTHER_KINDS.items():
        if suffix in suffixes:
            raise Unreadable(f"{path.name} is {kind}. {advice}.")
