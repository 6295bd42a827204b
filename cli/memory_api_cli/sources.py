"""Where a client command reads: which server, with which credential, and how it ends on failure."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

import click
from click.core import ParameterSource

from memory_api_cli.parameters import address
from memory_api_cli.progress import progress_bar
from memory_api_cli.state import DESCRIPTION, running_stack, state_dir_option
from memory_api_client import ApiKey, Client, Credential, DelegateKey, SyncReport, errors
from memory_api_client.connection import PATIENCE_SECONDS, checked_url
from memory_api_client.credentials import (
    OWNER_VARIABLE,
    URL_VARIABLE,
    credential_from_environment,
    no_credential,
)
from memory_api_client.replica import OnProgress
from memory_api_common import blocking

P = ParamSpec("P")

EXIT_CODES = {
    errors.ConfigurationError: 2,
    errors.AccessDenied: 3,
    errors.TemporaryFailure: 4,
    errors.SyncFileError: 5,
}
INTERRUPTED = 130
# A shorter wait before a retry is not announced.
NOTICEABLE_SECONDS = 0.9

EPILOG = """\b
Credentials come from the environment. Set one of:
  MEMWAL_PRIVATE_KEY and MEMWAL_ACCOUNT_ID    a delegate key and its account
  MEMORY_API_KEY                              an API key with memory:read
  MEMORY_API_OWNER_TOKEN                      an owner token
  MEMORY_API_SERVICE_CREDENTIAL               with --owner
With none, and no URL, it reads the local stack's demo account.

\b
Exit codes: 0 done, 1 failed, 2 bad usage or settings, 3 access denied,
4 try again later, 5 file refused, 130 interrupted.
"""

API_KEY_EPILOG = """\b
It needs an API key in MEMORY_API_KEY. With none, and no URL, it uses the local
stack's demo account.

\b
Exit codes: 0 done, 1 failed, 2 bad usage or settings, 3 access denied,
4 try again later, 130 interrupted.
"""

namespace_option = click.option(
    "--namespace", metavar="NAME", help="Only this namespace. Case and spaces count."
)


@dataclass(frozen=True)
class Source:
    url: str | None
    state_dir: Path
    owner: str | None

    def client(self, *, demo_api_key: bool = False, patience: float = PATIENCE_SECONDS) -> Client:
        """`demo_api_key` picks the demo account's API key, where its signature would not do."""
        otherwise = f" Or name a server with --url or {URL_VARIABLE}."
        url = checked_url(self.url or running_stack(self.state_dir, otherwise)["url"])
        credential = credential_from_environment(self.owner) or self._demo(url, demo_api_key)
        client = Client(
            url, credential, owner=self.owner, patience=patience, on_retry=_announce_retry
        )
        return click.get_current_context().with_resource(client)

    def _demo(self, url: str, api_key: bool) -> Credential:
        local = running_stack(self.state_dir) if (self.state_dir / DESCRIPTION).exists() else None
        # The demo account's credentials go to its own stack, and nowhere else.
        if local is None or local["url"] != url:
            raise no_credential()
        demo = local["demo"]
        if api_key:
            return ApiKey(demo["api_key"])
        return DelegateKey(demo["delegate_key"], demo["account_id"])


def client_command(command: Callable[Concatenate[Source, P], None]) -> Callable[..., None]:
    """Adds the options that choose a source, passes it on, and turns errors into exit codes."""

    @click.option("--url", metavar="URL", help=f"The server. Default: ${URL_VARIABLE}.")
    @click.option(
        "--owner",
        type=address,
        help=f"A team, or the owner. Default: ${OWNER_VARIABLE}, or the credential's own.",
    )
    @state_dir_option
    @functools.wraps(command)
    def with_source(
        *args: Any, url: str | None, owner: str | None, state_dir: Path, **options: Any
    ) -> None:
        context = click.get_current_context()
        if url is not None and not url.strip():
            raise click.UsageError("--url is empty.")
        if url is None and context.get_parameter_source("state_dir") == ParameterSource.DEFAULT:
            url = os.environ.get(URL_VARIABLE, "").strip() or None
        owner = owner or os.environ.get(OWNER_VARIABLE, "").strip() or None
        try:
            command(Source(url, state_dir, owner), *args, **options)
        except errors.MemoryApiError as error:
            click.echo(f"Error: {error}", err=True)
            codes = (code for kind, code in EXIT_CODES.items() if isinstance(error, kind))
            context.exit(next(codes, 1))
        except KeyboardInterrupt:
            context.exit(INTERRUPTED)

    return with_source


@contextmanager
def reading_progress(client: Client, namespace: str | None) -> Iterator[OnProgress]:
    """A bar that appears once there proves to be more than a page to read."""
    bar = progress_bar()
    task = bar.add_task("Reading memories", total=None)

    def show(report: SyncReport) -> None:
        if report.has_more and not bar.disable and not bar.live.is_started:
            bar.update(task, total=_expected(client, namespace) if report.from_start else None)
            bar.start()
        bar.update(task, completed=report.received)

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


def warn_of_empty(namespace: str | None) -> None:
    if namespace is not None:
        click.echo(
            f"The namespace {namespace!r} has no memories. `memory-api summary` lists the names.",
            err=True,
        )


def _expected(client: Client, namespace: str | None) -> int | None:
    page = next(blocking.each(client.feed.namespace_pages()))
    if page.has_more:
        return None
    return sum(each.memory_count for each in page.items if namespace in (None, each.id))


def _announce_retry(failure: errors.TemporaryFailure, seconds: float) -> None:
    if seconds >= NOTICEABLE_SECONDS:
        cause = "No reply" if failure.status is None else f"The server answered {failure.status}"
        if isinstance(failure, errors.RateLimited):
            cause = "The request budget is spent"
        # click.echo would bypass the redirection that keeps a progress bar intact.
        print(f"{cause}; trying again in {seconds:.0f} s.", file=sys.stderr)
