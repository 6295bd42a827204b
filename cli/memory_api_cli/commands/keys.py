import json

import click

from memory_api_cli.parameters import (
    address,
    expires_option,
    json_option,
    keep_issued_option,
    print_json,
    scopes_option,
)
from memory_api_cli.targets import Target, operator_command


@click.group()
def keys() -> None:
    """Issue, list and revoke API keys.

    \b
    Examples:
      export MEMORY_API_KEY=$(memory-api keys create --scope memory:read --scope memory:write)
      memory-api keys create --owner 0x5f... --team research --scope memory:read --expires 90d
      memory-api keys revoke mos_3fa9c1d27b6e8a40
    """


@keys.command()
@click.option("--owner", type=address, help="Whose memories the key reaches. Default: a new owner.")
@scopes_option
@click.option("--team", help="Bind the key to this team, by id or name.")
@expires_option
@click.option("--label", default="", help="A note for `keys list`.")
@operator_command
def create(
    target: Target,
    owner: str | None,
    scopes: list[str],
    team: str | None,
    expires: str | None,
    label: str,
) -> None:
    """Print a new key, alone on standard output. It cannot be shown again."""
    made = target.run(
        "create_key", scopes=scopes, owner=owner, team=team, label=label, expires_at=expires
    )
    click.echo(f"Key {made['id']} for owner {made['owner']}", err=True)
    click.echo(f"It allows: {', '.join(made['allows'])}", err=True)
    if expires:
        click.echo(f"It expires at {expires}", err=True)
    click.echo(made["key"])


@keys.command("list")
@click.option("--owner", type=address, help="Only this owner's keys.")
@json_option
@operator_command
def list_keys(target: Target, owner: str | None, as_json: bool) -> None:
    """List keys, without their secrets."""
    found = target.run("list_keys", owner=owner)["keys"]
    if as_json:
        print_json(found)
        return
    for key in found:
        click.echo(f"{key['id']}  {key['status']}  {json.dumps(key['label'], ensure_ascii=False)}")
        details = {name: key[name] for name in ("owner", "team", "expires_at", "last_used_at")}
        details["scopes"] = " ".join(key["scopes"])
        details["budgets"] = " ".join(f"{name}={n}" for name, n in (key["budgets"] or {}).items())
        for name, value in details.items():
            if value:
                click.echo(f"  {name:<14}{value}")


@keys.command()
@click.argument("key_id")
@operator_command
def revoke(target: Target, key_id: str) -> None:
    """Revoke a key, and every grant and key issued with it. They stop within 10 s.

    KEY_ID is the part of the key before the colon.
    """
    revoked = target.run("revoke_key", key_id=_id_of(key_id))["revoked"]
    click.echo(f"Revoked {', '.join(revoked)}")


@keys.command()
@click.argument("key_id")
@keep_issued_option
@operator_command
def replace(target: Target, key_id: str, keep_issued: bool) -> None:
    """Print a new secret for a key. The old one stops, with the keys and connections it issued."""
    made = target.run("replace_key", key_id=_id_of(key_id), keep_issued=keep_issued)
    click.echo(made["key"])


@keys.command()
@click.argument("key_id")
@click.argument("budgets", nargs=-1, metavar="[POLICY=REQUESTS]...")
@operator_command
def budgets(target: Target, key_id: str, budgets: tuple[str, ...]) -> None:
    """Give a key budgets of its own, in requests a minute. With none, it has the usual ones again.

    The policies are default, memory_write, memory_search and user_tokens. A write or a search
    counts towards default too.
    """
    pairs = [each.lower().replace(",", "").replace("-", "_").partition("=") for each in budgets]
    try:
        limits = {policy.strip(): int(number) for policy, _, number in pairs}
    except ValueError:
        raise click.UsageError("Write each budget as in memory_write=2000.") from None
    target.run("set_budgets", key_id=_id_of(key_id), budgets=limits)
    click.echo(
        "The key has these budgets within 10 s." if limits else "The key has the usual budgets."
    )


def _id_of(typed: str) -> str:
    return typed.strip().lower().partition(":")[0]
