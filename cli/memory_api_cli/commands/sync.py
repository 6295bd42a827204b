import json
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path

import click

from memory_api_cli.sources import (
    EPILOG,
    Source,
    client_command,
    namespace_option,
    reading_progress,
    warn_of_empty,
)
from memory_api_client import Client, SyncReport, errors, following
from memory_api_client.replica import OnProgress
from memory_api_common.blocking import each

LONGEST_INTERVAL = 86_400


def seconds(text: str) -> float:
    value = float(str(text).strip().removesuffix("s"))
    if not 0 < value <= LONGEST_INTERVAL:
        raise ValueError(f"give a number of seconds above 0, and at most {LONGEST_INTERVAL}")
    return value


@click.command(epilog=EPILOG)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@namespace_option
@click.option("--watch", is_flag=True, help="Apply each change as it happens, until Ctrl-C.")
@click.option(
    "--interval",
    type=seconds,
    default=5,
    show_default=True,
    help="Seconds between the polls of --watch, while the server cannot push.",
)
@click.option("--json", "as_json", is_flag=True, help="Print each result as a line of JSON.")
@client_command
def sync(
    source: Source, file: Path, namespace: str | None, watch: bool, interval: float, as_json: bool
) -> None:
    """Keep a SQLite copy of your memories and namespaces in FILE.

    Each run fetches only what changed. It can be stopped at any moment and run again, and the
    file can be read while it runs.

    \b
    Examples:
      memory-api sync memories.db
      memory-api sync work.db --namespace work --watch
      sqlite3 memories.db 'SELECT name, memory_count FROM namespaces'
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    client = source.client()
    with client.replica(file, namespace) as replica:

        def catch_up() -> SyncReport:
            with reading_progress(client, namespace) as show:
                return replica.sync(show)

        def tell(report: SyncReport) -> None:
            held = replica.count()
            if as_json:
                done = {name: getattr(report, name) for name in ("received", "deleted", "resynced")}
                click.echo(json.dumps({"owner": client.owner, "memories": held, **done}))
            else:
                changes = f"{report.received:,} received, {report.deleted:,} deleted"
                click.echo(
                    f"{click.format_filename(file)} is up to date: {held:,} "
                    f"{'memory' if held == 1 else 'memories'} "
                    f"({'copied afresh' if report.resynced else changes})."
                )
            if not held:
                warn_of_empty(namespace)

        if watch:
            _watch(client, catch_up, tell, interval)
        else:
            tell(catch_up())


def _watch(
    client: Client, catch_up: Callable[[], SyncReport], tell: OnProgress, interval: float
) -> None:
    """It reports the first sync, the first after an outage, and each that changed something."""
    must_report = True

    async def poll() -> AsyncIterator[SyncReport]:
        nonlocal must_report
        report = catch_up()
        if must_report or report.received or report.deleted or report.resynced:
            yield report
        must_report = False

    def on_outage(failure: errors.TemporaryFailure) -> None:
        nonlocal must_report
        click.echo(f"{failure} Still watching.", err=True)
        must_report = True

    with suppress(KeyboardInterrupt):
        for report in each(following.follow(client.feed, poll, interval, on_outage)):
            tell(report)
