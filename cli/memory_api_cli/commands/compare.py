import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace

import click
import httpx
import msgspec

from memory_api_cli.comparison.access import Check, check_access
from memory_api_cli.comparison.listings import Difference, Tally, compare_listings
from memory_api_cli.comparison.rules import INTENDED, Listing
from memory_api_cli.comparison.sides import Side
from memory_api_cli.parameters import json_option, print_json
from memory_api_cli.sources import Source, client_command, reading_progress
from memory_api_client import ApiKey, errors
from memory_api_client.connection import checked_url
from memory_api_client.credentials import credential_from_environment
from memory_api_client.refusals import printable
from memory_api_common.blocking import finish

_POLICY = "x-ratelimit-policy"

EPILOG = """\b
It needs a credential that the relayer accepts too. Set one of:
  MEMWAL_PRIVATE_KEY and MEMWAL_ACCOUNT_ID    a delegate key and its account
  MEMORY_API_OWNER_TOKEN                      an owner token
  MEMORY_API_SERVICE_CREDENTIAL               with --owner

\b
Exit codes: 0 no faults, 1 faults, 2 bad usage or not this kind of server,
3 access denied, 4 try again later, 5 no room on disk, 130 interrupted.
"""


@click.command(epilog=EPILOG)
@click.argument("relayer_url")
@click.option(
    "--origin",
    "origins",
    metavar="ORIGIN",
    multiple=True,
    help="Check that a web page on this origin can still call. Repeat it, or use commas.",
)
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    default=20,
    show_default=True,
    help="List at most this many differences of each kind. All are counted.",
)
@json_option
@client_command
def compare(
    source: Source, relayer_url: str, origins: tuple[str, ...], limit: int, as_json: bool
) -> None:
    """List what this API and a relayer answer differently for one owner.

    It reads the namespaces, memories and agents of both. Writes made meanwhile, and differences
    that are meant, are not faults. Run it before you switch traffic over.

    \b
    Example:
      memory-api compare https://relayer.example.com --url https://memory.example.com \\
        --origin https://app.example.com
    """
    pages = list(dict.fromkeys(map(_origin, ",".join(origins).replace(",", " ").split())))
    relayer, here = _sides(source, relayer_url)
    checks = list(check_access(relayer, here, pages))
    tallies = compare_listings(
        relayer, here, limit, lambda side: reading_progress(side.client, None)
    )
    faults = sum(tally.faults for tally in tallies.values())
    faults += sum(check.outcome == "failed" for check in checks)

    if as_json:
        report = {"owner": here.client.owner, "faults": faults, **msgspec.to_builtins(tallies)}
        print_json(report | {"checks": [each._asdict() for each in checks]})
    else:
        for line in _described(here.client.owner, tallies, checks):
            click.echo(printable(line))
        click.echo(f"Faults: {faults:,}." if faults else "No faults.")
    sys.exit(int(faults > 0))


def _origin(text: str) -> str:
    """As a browser spells it: in lower case, with no path and no default port."""
    try:
        url = httpx.URL(checked_url(text.lower()))
    except errors.ConfigurationError:
        raise click.UsageError("--origin must look like https://app.example.com.") from None
    return f"{url.scheme}://{url.netloc.decode()}"


def _sides(source: Source, relayer_url: str) -> tuple[Side, Side]:
    try:
        relayer_url = checked_url(relayer_url)
    except errors.ConfigurationError as error:
        raise click.BadParameter(str(error), param_hint="RELAYER_URL") from None
    # An API key opens memories' text, so it must not be sent to another server.
    credential = credential_from_environment(source.owner)
    if credential is None or isinstance(credential, ApiKey):
        raise errors.ConfigurationError(
            "Set a credential that the relayer accepts too: a delegate key, an owner token or the"
            " service credential. It does not know API keys. `--help` names the variables."
        )
    here = Side("here", source.client())
    with here.blamed():
        owner = here.client.owner
    relayer = Side("relayer", replace(source, url=relayer_url, owner=owner).client())
    if _is_memory_api(relayer):
        raise click.UsageError(
            "RELAYER_URL leads to a Memory API. Give the relayer's own address, behind any proxy"
            " that sends its reads here, and name this API with --url."
        )
    if not _is_memory_api(here):
        raise click.UsageError(
            f"{here.client.connection.url} does not answer as a Memory API. Give the stack's own"
            " address with --url, and not the relayer's."
        )
    return relayer, here


def _is_memory_api(side: Side) -> bool:
    """A relayer sends no rate-limit headers. A server compared with itself would always pass."""
    connection = side.client.connection
    with side.blamed():
        path = finish(side.client.feed.path("namespaces"))
        request = connection.build("GET", path, query={"limit": 1})
        return "read_delegate_key" in finish(connection.send(request)).headers.get_list(_POLICY)


def _described(owner: str, tallies: Mapping[Listing, Tally], checks: list[Check]) -> Iterator[str]:
    yield f"Owner {owner}"
    for listing, tally in tallies.items():
        yield (
            f"{'failed' if tally.faults else 'ok':<9}{listing:<14}"
            f"{tally.relayer:,} on the relayer, {tally.here:,} here, {tally.faults:,} wrong"
        )
        notes = [f"{difference.id}: {_how(difference)}" for difference in tally.differences]
        if unlisted := tally.faults - len(tally.differences):
            notes.append(f"{unlisted:,} more. Raise --limit to list them.")
        notes += (f"Expected: {n:,} {INTENDED[reason]}" for reason, n in tally.intended.items())
        if tally.changing:
            notes.append(f"Not compared: {tally.changing:,} changed during the comparison")
        yield from (f"{'':<11}{note}" for note in notes)
    for check in checks:
        yield f"{check.outcome:<9}{check.name:<14}{check.detail}"


def _how(difference: Difference) -> str:
    relayers, ours = difference.relayer, difference.here
    if relayers is None or ours is None:
        return "only here" if relayers is None else "only on the relayer"
    return "; ".join(
        f"{name} is {_value(relayers[name])} on the relayer, {_value(ours[name])} here"
        for name in ours
    )


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
