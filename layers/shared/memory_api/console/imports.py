"""Importing an uploaded file, with the same readers as `memory-api import`."""

import hashlib
import os
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from memory_api.console.forms import Form
from memory_api.console.visit import Visit
from memory_api.errors import BadRequest, Conflict, TooLarge
from memory_api.memories import forgetting, reading
from memory_api.transfer import importing
from memory_api.web.messages import Response
from memory_api_common import blocking, import_pages
from memory_api_common.replies.memories import Memory
from memory_api_common.replies.transfer import Imported

# Lambda takes 6 MiB, and gets an upload in base64.
MOST_UPLOAD_BYTES = 4 * 1024 * 1024
# After this, the page shows how far it is, and sends the file again for the rest.
STEP_SECONDS = 5
MOST_REMARKS = 100
# A browser does not say which folder a file is from.
UNNAMED_FOLDER = "console"

_NOTES = (".md", ".markdown")
_FIELD_OF_OPTION = {
    "--encoding cp1252": "cp1252, under More options",
    "--text-column": "Text column, under More options",
    "--date-column": "Date column, under More options",
    "--user": "User, under More options",
    "--date-order": "Date order, under More options",
}


class _Progress(msgspec.Struct):
    """What the page sends back to go on. It only affects that person's own import."""

    # A hash of the files and the options. Going on with another file would skip its first rows.
    fingerprint: str = ""
    done: int = 0
    counts: dict[str, int] = {}
    faults: list[str] = []


def show(visit: Visit) -> Response:
    return visit.page("transfer", job=None, most_bytes=MOST_UPLOAD_BYTES)


def upload(visit: Visit) -> Response:
    # No other page needs the readers and their parsers.
    from memory_api.transfer.reading import folder_names
    from memory_api.transfer.reading.dates import ORDERS, Dates, zone_named
    from memory_api.transfer.reading.file_import import PRUNED, FileImport
    from memory_api.transfer.reading.rows import Options, Unreadable, encoding_named

    form, remarks = visit.form, list[str]()
    dry_run = bool(form["dry_run"])
    try:
        encoding = encoding_named(form["encoding"]) if form["encoding"].strip() else None
        order = form["date_order"] if form["date_order"] in ORDERS else None
        dates = Dates(order, zone_named(form["timezone"].strip() or "UTC"))
        named = form["folder_name"].strip() and folder_names.checked(form["folder_name"])
        so_far = msgspec.json.decode(form["progress"] or "{}", type=_Progress)
    except ValueError as error:
        raise BadRequest(str(error)) from None
    fingerprint = _fingerprint(form)
    if so_far.done and so_far.fingerprint != fingerprint:
        raise Conflict("The file or an option changed on the way. Import each file again to go on.")
    if form["prune"] and not named:
        raise BadRequest("To delete a folder's other notes, enter its Folder name too.")
    defaults = {"bucket": form["bucket"], "user_id": form["user"].strip() or None}

    async def send(jsonl: str, dry_run: bool) -> Imported:
        page = {"jsonl": jsonl, "limit": import_pages.PAGE_LINES, "dry_run": dry_run}
        imported: Imported = visit.run(importing.import_memories, **page, **defaults)
        return imported

    def load(rows: Iterable[import_pages.Row], dry_run: bool = dry_run) -> Iterator[Imported]:
        return blocking.each(import_pages.in_pages(rows, partial(send, dry_run=dry_run)))

    with TemporaryDirectory() as folder:
        text_column = form["text_column"].strip() or None
        name, date_column = named or UNNAMED_FOLDER, form["date_column"].strip() or None
        options = Options(
            encoding, text_column, remarks.append, name, date_column, defaults["user_id"]
        )
        try:
            saved = _saved(form, Path(folder))
            is_notes = saved.is_dir() or saved.suffix.lower() in _NOTES
            job = FileImport(saved, options, dates)
            if not named and so_far.done <= 0:
                job.refuse_to_replace(partial(load, dry_run=True))
        except folder_names.Ambiguous as doubt:
            raise BadRequest(
                f'{doubt} To replace them, enter "{doubt.name}" as the Folder name, under More'
                " options. To keep both, enter another name."
            ) from None
        except Unreadable as error:
            raise BadRequest(_without_options(str(error))) from None
        job.done, job.counts = min(max(so_far.done, 0), job.total), Counter(so_far.counts)
        ends_at = time.monotonic() + STEP_SECONDS
        for faults in job.pages(load):
            so_far.faults += map(_without_options, faults[: MOST_REMARKS - len(so_far.faults)])
            if time.monotonic() > ends_at:
                break
    if named and is_notes and job.done == job.total:
        gone = job.notes_gone(partial(_stored_under, visit, defaults), form["bucket"])
        for memory_id, name in gone.items():
            remarks.append(f"{name} is in that folder here, and was not among these files.")
            job.counts["pruned"] += bool(form["prune"])
            if form["prune"] and not dry_run:
                visit.run(forgetting.forget_memory, memory_id=memory_id, reason=PRUNED)
    if dates.lacked_a_zone and not form["timezone"].strip():
        remarks.append("Times that name no zone were taken as UTC.")
    progress = msgspec.json.encode(
        _Progress(fingerprint, job.done, job.counts, so_far.faults)
    ).decode()
    remarks = [*map(_without_options, remarks[:MOST_REMARKS]), *so_far.faults]
    shown = {"remarks": remarks, "most_remarks": MOST_REMARKS, "progress": progress}
    return visit.page("transfer", job=job, dry_run=dry_run, most_bytes=MOST_UPLOAD_BYTES, **shown)


def _fingerprint(form: Form) -> str:
    options = {name: each for name, each in form.fields.items() if name not in ("progress", "once")}
    return hashlib.sha256(msgspec.json.encode((options, form.files), order="sorted")).hexdigest()


def _stored_under(visit: Visit, defaults: Mapping[str, str | None], key: str) -> Iterator[Memory]:
    wanted = {name: value for name, value in defaults.items() if value}
    while True:
        page = visit.run(reading.list_memories, semantic_key_prefix=key, limit=500, **wanted)
        yield from page.memories
        if page.next_cursor is None:
            return
        wanted["cursor"] = page.next_cursor


def _saved(form: Form, folder: Path) -> Path:
    """The one file, or a folder of Markdown notes."""
    if not form.files:
        raise BadRequest("Choose a file to import.")
    if sum(len(data) for _, data in form.files) > MOST_UPLOAD_BYTES:
        raise TooLarge("The console takes 4 MB at a time. For more, run `memory-api import`.")
    paths = []
    # Only the page's script knows when each file was last changed, in milliseconds.
    times = iter(form["modified"].split(","))
    for name, data in form.files:
        plain = re.sub(r"[/\\\0]|^\.", "_", name).encode()[-200:].decode(errors="ignore")
        paths.append(folder / plain)
        if paths[-1].exists():
            raise BadRequest("Two of the files have the same name.")
        paths[-1].write_bytes(data)
        if re.fullmatch("[0-9]{1,13}", milliseconds := next(times, "")):
            os.utime(paths[-1], (int(milliseconds) / 1000,) * 2)
    if len(paths) > 1 and any(path.suffix.lower() not in _NOTES for path in paths):
        raise BadRequest("Choose one file at a time. Only Markdown notes can go together.")
    return paths[0] if len(paths) == 1 else folder


def _without_options(message: str) -> str:
    """The readers' advice names the command's options."""
    for option, field in _FIELD_OF_OPTION.items():
        message = message.replace(option, field)
    return message
