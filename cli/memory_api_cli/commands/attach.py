import math
from collections.abc import Iterator
from typing import Any

import click
from rich import filesize

from memory_api_cli.parameters import json_option, print_json
from memory_api_cli.targets import Target, operator_command


@click.command()
@click.option(
    "--schema",
    help="The schema of the relayer's tables. Default: the attached one, or the search path.",
)
@click.option(
    "--dry-run", is_flag=True, help="Say what it would do and how long it would take, and stop."
)
@json_option
@operator_command
def attach(target: Target, schema: str | None, dry_run: bool, as_json: bool) -> None:
    """Feed the API from a running relayer's tables.

    Checks the tables, installs triggers, and copies the rows that are already there. The relayer
    keeps writing. Until the copy ends, its owners' pages answer 503; if it is interrupted, run it
    again. It also mends a feed that has lost its triggers, and then serves each owner at once.

    \b
    Examples:
      memory-api attach --dry-run --database-url postgresql://admin@db.internal/relayer
      memory-api attach --stack memory-api-prod
    """
    result = target.run("plan_attach" if dry_run else "attach", schema=schema and schema.strip())
    for warning in result["warnings"]:
        click.echo(f"Warning: {warning}", err=True)
    if as_json:
        print_json(result)
    elif dry_run:
        click.echo("\n".join(_described(result)))
    else:
        click.echo(f"Attached. Memories: {result['memories']:,}. Owners: {result['owners']:,}.")


def _described(plan: dict[str, Any]) -> Iterator[str]:
    steps = list(_steps(plan))
    if plan["action"] == "nothing":
        yield f"{plan['table']} is attached already, so there is nothing to copy."
    if steps:
        yield "`attach` would:"
        yield from (f"  {number}. {step}" for number, step in enumerate(steps, 1))
    if estimate := plan["estimate"]:
        yield (
            f"That would take about {_duration(estimate['seconds'])}, judging by a trial copy of"
            f" {estimate['rows_sampled']:,} rows."
        )
        if estimate["bytes"]:
            yield f"The database would grow by about {filesize.decimal(estimate['bytes'])}."
        if plan["action"] == "mend":
            yield "Each owner is served as soon as their own memories have been compared."
        else:
            yield "Until the copy ends, this API answers the relayer's owners with 503."
    elif plan["action"] != "nothing":
        yield "The time cannot be estimated without that index."
    yield "This was a dry run. Nothing was changed."


def _steps(plan: dict[str, Any]) -> Iterator[str]:
    table, action = plan["table"], plan["action"]
    amount = f"about {plan['rows']:,} memories and {plan['tombstones']:,} tombstones"
    if plan["migrations"]:
        yield f"Create or update the memory_api schema ({len(plan['migrations'])} to apply)."
    if action == "mend":
        yield f"Mend the lost link ({plan['fault']})."
    if action in ("attach", "mend"):
        yield f"Install triggers on {table}, which holds up its writers for a moment."
        yield f"Copy whatever the feed lacks of {amount}, while the relayer writes."
    if action == "resume":
        yield f"Go on with the unfinished copy of {table}, which has {amount}."


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{max(math.ceil(seconds), 1)} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
