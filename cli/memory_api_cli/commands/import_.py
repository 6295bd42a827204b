import codecs
import sys
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from memory_api_cli.progress import progress_bar
from memory_api_cli.reading import files
from memory_api_cli.reading.dates import ORDERS, Dates
from memory_api_cli.reading.rows import Options, Row
from memory_api_cli.sources import API_KEY_EPILOG, Source, client_command
from memory_api_client import transfer
from memory_api_client.arguments import RowDefaults
from memory_api_client.refusals import printable


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name.strip())
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not an IANA time zone, such as Europe/Berlin") from None


def encoding_name(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding, such as cp1252") from None
    return codecs.lookup(name).name.replace("utf-8", "utf-8-sig").replace("-sig-sig", "-sig")


@click.command("import", epilog=API_KEY_EPILOG)
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Check and count the rows, and store nothing.")
@click.option("--user", metavar="ID", help="The user_id of rows that have none.")
@click.option("--bucket", metavar="NAME", help="The bucket of rows that have none.")
@click.option("--text-column", metavar="NAME", help="Default: content, memory or text.")
@click.option(
    "--date-order",
    type=click.Choice(ORDERS, case_sensitive=False),
    help="How to read a date such as 01/02/2024, if the file's other dates do not show it.",
)
@click.option("--timezone", type=zone, help="For times that name no zone. Default: UTC.")
@click.option(
    "--encoding", type=encoding_name, help="Default: UTF-8, or what the file's mark says."
)
@client_command
def import_(
    source: Source,
    path: Path,
    dry_run: bool,
    user: str | None,
    bucket: str | None,
    text_column: str | None,
    date_order: str | None,
    timezone: ZoneInfo | None,
    encoding: str | None,
) -> None:
    """Store the memories of a file or a folder.

    PATH is our own `export --content`, JSON Lines, JSON (a list, or mem0's export), CSV with a
    header, or a folder of Markdown notes. Only the text is required. Columns that are not ours go
    into metadata. Each bad row is named, the others are stored, and the exit code is then 1. Run it
    again to go on: what was imported before is skipped.

    \b
    Examples:
      memory-api import mem0.json --dry-run
      memory-api import notes/ --user ana
    """
    client = source.client(demo_api_key=True)
    defaults: RowDefaults = {} if user is None else {"user_id": user}
    if bucket is not None:
        defaults["bucket"] = bucket
    dates = Dates(date_order, timezone or ZoneInfo("UTC"))
    total = _survey(path, Options(encoding, text_column, _tell), dates)

    counts: Counter[str] = Counter()
    # The rows that have been read, and not yet answered.
    waiting: deque[Row] = deque()

    def sent() -> Iterator[transfer.Row]:
        for row in files.rows_of(path, Options(encoding, text_column, lambda _: None)):
            row = files.prepared(row, dates, text_column)
            waiting.append(Row(row.place, "", row.fault))
            yield "" if row.fault else row.values

    done = 0
    try:
        with progress_bar() as bar:
            task = bar.add_task("Checking" if dry_run else "Importing", total=total)
            for page in client.transfer.load_pages(sent(), dry_run=dry_run, **defaults):
                refused = {bad.line: bad.message for bad in page.errors}
                while done < (page.next_cursor or 0):
                    done, row = done + 1, waiting.popleft()
                    if fault := row.fault or refused.get(done):
                        counts["bad"] += 1
                        _tell(f"{row.place}: {fault}")
                counts.update(imported=page.imported, updated=page.updated, skipped=page.skipped)
                bar.update(task, completed=done)
    finally:
        if 0 < done < total:
            _tell(f"Stopped after {done:,} of {total:,} rows. Run it again to go on.")
    if dates.lacked_a_zone and not timezone:
        _tell("Times that name no zone are taken as UTC. --timezone names another.")
    click.echo(_summary(counts, dry_run))
    click.get_current_context().exit(1 if counts["bad"] else 0)


def _survey(path: Path, options: Options, dates: Dates) -> int:
    """Counts the rows. A file that cannot be read is refused here, before anything is stored."""
    total = 0
    for row in files.rows_of(path, options):
        total += 1
        for value in files.times_of(row).values():
            dates.learn(value)
    if not total:
        options.remark(f"{path} holds no memories.")
    return total


def _summary(counts: Counter[str], dry_run: bool) -> str:
    parts = [f"{'Would import' if dry_run else 'Imported'} {counts['imported']:,}"]
    words = {"updated": "updated", "skipped": "already there or repeated", "bad": "refused"}
    parts += [f"{counts[name]:,} {said}" for name, said in words.items() if counts[name]]
    return f"{'; '.join(parts)}."


def _tell(text: str) -> None:
    # click.echo would bypass the redirection that keeps a progress bar intact.
    print(printable(text), file=sys.stderr)
