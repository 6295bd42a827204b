import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import click
import msgspec

from memory_api_cli.progress import progress_bar
from memory_api_cli.sources import (
    EPILOG,
    Source,
    client_command,
    namespace_option,
    reading_progress,
    warn_of_empty,
)
from memory_api_cli.spreadsheet import write_csv
from memory_api_client import Memory, errors

SQLITE_HEADER = b"SQLite format 3\0"


@click.command(epilog=EPILOG)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, writable=True, allow_dash=True, path_type=Path),
    default="-",
    help="Write to this file. Default: standard output.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "csv"], case_sensitive=False),
    help="Default: csv for a file named *.csv, else jsonl.",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format jsonl.")
@click.option(
    "--content",
    is_flag=True,
    help="All that agents stored: text, history and knowledge, for `import`. Needs an API key.",
)
@click.option("--no-knowledge", is_flag=True, help="With --content, leave knowledge out.")
@click.option("--user", metavar="ID", help="With --content, only what is held about this person.")
@namespace_option
@client_command
def export(
    source: Source,
    output: Path,
    form: str | None,
    as_json: bool,
    content: bool,
    no_knowledge: bool,
    user: str | None,
    namespace: str | None,
) -> None:
    """Write every memory's metadata as JSON Lines or CSV.

    Each memory comes once, as they all stood at one instant, and nothing is written until all
    have been read. In CSV, text that a spreadsheet would run as a formula gets a ' before it.

    With --content, it writes all that agents stored. That is not a snapshot: a memory that changes
    meanwhile may appear as it was before or after.

    \b
    Examples:
      memory-api export > memories.jsonl
      memory-api export --namespace work -o work.csv
      memory-api export --content -o everything.jsonl
    """
    if as_json and form == "csv":
        raise click.UsageError("Give only one of --json and --format csv.")
    if not output.exists() and not os.access(output.parent, os.W_OK) and output != Path("-"):
        raise click.UsageError(f"{output.parent} is not a folder that you can write to.")
    if output.is_file():
        with output.open("rb") as existing:
            if existing.read(len(SQLITE_HEADER)) == SQLITE_HEADER:
                raise click.UsageError(f"{output} is a database, which an export would overwrite.")
    is_csv = form == "csv" or (form is None and not as_json and output.suffix.lower() == ".csv")
    if content and is_csv:
        raise click.UsageError("--content is JSON Lines only, since CSV cannot hold all of it.")
    if (no_knowledge or user is not None) and not content:
        raise click.UsageError("--no-knowledge and --user need --content.")
    if content:
        chosen = {"bucket": namespace, "user_id": user}
        filters = {name: value for name, value in chosen.items() if value is not None}
        _export_content(source, output, filters, knowledge=not (no_knowledge or namespace))
        return

    client = source.client()
    with reading_progress(client, namespace) as show:
        rest = client.memories(namespace, on_progress=show)
        first = list(islice(rest, 1))
    if not first:
        warn_of_empty(namespace)
    with _opened(output) as file:
        # Without the byte order mark, Excel reads a file in the system's own encoding.
        _write(chain(first, rest), file, is_csv, "utf-8" if output == Path("-") else "utf-8-sig")


def _export_content(
    source: Source, output: Path, filters: dict[str, Any], *, knowledge: bool
) -> None:
    transfer = source.client(demo_api_key=True).transfer
    try:
        with _opened(output) as file, progress_bar() as bar:
            lines = transfer.dump(knowledge=knowledge, **filters)
            for line in bar.track(lines, description="Exporting"):
                file.write(f"{line}\n".encode())
            file.flush()
    except errors.Forbidden as refusal:
        if refusal.code == "knowledge_scope_required":
            click.echo("To export the memories alone, add --no-knowledge.", err=True)
        raise


@contextmanager
def _opened(output: Path) -> Iterator[BinaryIO]:
    try:
        with nullcontext(sys.stdout.buffer) if output == Path("-") else _replacing(output) as file:
            yield file
    except BrokenPipeError:
        # A reader such as `head` has had enough, and click ends quietly.
        raise
    except OSError as error:
        raise click.ClickException(f"The export failed: {error.strerror}.") from None


@contextmanager
def _replacing(output: Path) -> Iterator[BinaryIO]:
    """The last export stays until the new one is whole and on the disk."""
    if output.exists() and not output.is_file():
        # A pipe or a device.
        with output.open("wb") as file:
            yield file
        return
    target = output.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write(memories: Iterable[Memory], file: BinaryIO, is_csv: bool, csv_encoding: str) -> None:
    if is_csv:
        text = io.TextIOWrapper(file, csv_encoding, newline="")
        write_csv(text, Memory.__struct_fields__, map(msgspec.structs.astuple, memories))
        text.detach()
    else:
        file.writelines(msgspec.json.encode(memory) + b"\n" for memory in memories)
    file.flush()
