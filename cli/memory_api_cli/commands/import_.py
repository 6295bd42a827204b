import shlex
import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click

from memory_api.transfer.reading import folder_names
from memory_api.transfer.reading.dates import ORDERS, Dates, zone_named
from memory_api.transfer.reading.file_import import PRUNED, FileImport
from memory_api.transfer.reading.rows import Options, Unreadable, encoding_named
from memory_api_cli.progress import progress_bar
from memory_api_cli.sources import API_KEY_EPILOG, Source, client_command
from memory_api_client.refusals import printable

# Of the memories that share a note's path, only this many of the newest are looked at.
MOST_NAMESAKES = 100


@click.command("import", epilog=API_KEY_EPILOG)
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Check and count the rows, and store nothing.")
@click.option("--user", metavar="ID", help="The user_id of rows that have none.")
@click.option("--bucket", metavar="NAME", help="The bucket of rows that have none.")
@click.option(
    "--folder-name",
    metavar="NAME",
    type=folder_names.checked,
    help="Notes update those imported under this name. Default: a name for the folder's place.",
)
@click.option("--text-column", metavar="NAME", help="Default: content, memory or text.")
@click.option("--date-column", metavar="NAME", help="Default: created_at, date, Created time…")
@click.option("--prune", is_flag=True, help="Delete the notes or documents that the folder lost.")
@click.option(
    "--knowledge",
    metavar="BASE",
    help="Store Markdown, text, HTML and PDF as documents of this base, which may be new.",
)
@click.option(
    "--date-order",
    type=click.Choice(ORDERS, case_sensitive=False),
    help="How to read a date such as 01/02/2024, if the file's other dates do not show it.",
)
@click.option("--timezone", type=zone_named, help="For times that name no zone. Default: UTC.")
@click.option(
    "--encoding", type=encoding_named, help="Default: UTF-8, or what the file's mark says."
)
@client_command
def import_(
    source: Source,
    path: Path,
    dry_run: bool,
    user: str | None,
    bucket: str | None,
    folder_name: str | None,
    text_column: str | None,
    date_column: str | None,
    prune: bool,
    knowledge: str | None,
    date_order: str | None,
    timezone: ZoneInfo | None,
    encoding: str | None,
) -> None:
    """Store the memories of a file or a folder.

    PATH is our own `export --content`, an export of mem0, OpenMemory, ChatGPT, Claude, Notion or
    the MCP memory server, any JSON or CSV with a text in each row, a text file with a fact on each
    line, or a folder of Markdown notes. Columns that are not ours go into metadata.

    Each bad row is named, the others are stored, and the exit code is then 1. Run it
    again to go on: what was imported before is skipped.

    \b
    Examples:
      memory-api import mem0.json --dry-run
      memory-api import notes/ --user ana --prune
      memory-api import handbook/ --knowledge Handbook
    """
    if prune and not path.is_dir():
        raise click.UsageError("--prune needs a folder.")
    client = source.client(demo_api_key=True)
    if knowledge is not None:
        if any((bucket, text_column, date_column, date_order, timezone)):
            raise click.UsageError("Documents have no bucket, columns or dates to choose.")
        # Imported here, because the PDF and HTML libraries are slow to load.
        from memory_api_cli.documents import DocumentImport

        documents = DocumentImport(client.knowledge, knowledge, user, _tell, dry_run=dry_run)
        click.echo(documents.run(path, folder_name, encoding, prune=prune))
        click.get_current_context().exit(1 if documents.counts["refused"] else 0)
    defaults: dict[str, Any] = {} if user is None else {"user_id": user}
    if bucket is not None:
        defaults["bucket"] = bucket
    dates = Dates(date_order, timezone or ZoneInfo("UTC"))
    own_name = folder_names.own_name(path if path.is_dir() else path.parent)

    def keys_at(note_path: str) -> Iterator[str | None]:
        stored = client.content.list(path=note_path, status="all")
        return (memory.semantic_key for memory in islice(stored, MOST_NAMESAKES))

    try:
        name, user = folder_name or own_name, user and user.strip()
        job = FileImport(
            path, Options(encoding, text_column, _tell, name, date_column, user), dates
        )
        if not folder_name:
            job.find_folder(keys_at, partial(client.transfer.load_pages, dry_run=True, **defaults))
    except folder_names.Ambiguous as doubt:
        _tell(str(doubt))
        _tell(f"If it is the same folder, add --folder-name={shlex.quote(doubt.name)}")
        _tell(f"To keep both, add --folder-name={shlex.quote(own_name)}")
        click.get_current_context().exit(1)
    except Unreadable as error:
        raise click.ClickException(str(error)) from None

    pages = job.pages(lambda rows: client.transfer.load_pages(rows, dry_run=dry_run, **defaults))
    try:
        with progress_bar() as bar:
            task = bar.add_task("Checking" if dry_run else "Importing", total=job.total)
            for faults in pages:
                for fault in faults:
                    _tell(fault)
                bar.update(task, completed=job.done)
    except Unreadable as error:
        raise click.ClickException(f"The file changed while it was read. {error}") from None
    finally:
        if 0 < job.done < job.total:
            _tell(f"Stopped after {job.done:,} of {job.total:,} rows. Run it again to go on.")
    if path.is_dir():
        stored_under = partial(client.content.list, **defaults)
        gone = job.notes_gone(lambda key: stored_under(semantic_key_prefix=key), bucket)
        for memory_id, name in gone.items():
            advice = "" if prune else " --prune deletes its memory."
            _tell(f"{name} is no longer in the folder.{advice}")
            job.counts["pruned"] += prune
            if prune and not dry_run:
                client.content.forget(memory_id, reason=PRUNED)
    if dates.lacked_a_zone and not timezone:
        _tell("Times that name no zone are taken as UTC. --timezone names another.")
    click.echo(job.summary(dry_run))
    click.get_current_context().exit(1 if job.counts["bad"] else 0)


def _tell(text: str) -> None:
    # click.echo would bypass the redirection that keeps a progress bar intact.
    print(printable(text), file=sys.stderr)
