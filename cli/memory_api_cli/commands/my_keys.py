import click

from memory_api_cli.parameters import (
    expires_option,
    json_option,
    keep_issued_option,
    print_json,
    scopes_option,
)
from memory_api_cli.sources import API_KEY_EPILOG, Source, client_command
from memory_api_client.refusals import printable


@click.group("my-keys", epilog=API_KEY_EPILOG)
def my_keys() -> None:
    """Manage your own API keys, with one of them. `keys` is for the operator.

    A key reaches itself and the keys that came of it. With keys:manage, it can also create keys,
    and list and revoke all of its owner's.
    """


@my_keys.command("list")
@json_option
@client_command
def list_keys(source: Source, as_json: bool) -> None:
    """List them, without their secrets."""
    found = source.client(demo_api_key=True).account.keys()
    if as_json:
        print_json(found)
        return
    for key in found:
        click.echo(f"{key.id}  {printable(key.label)}{'  (this key)' * key.is_this_key}")
        click.echo(f"  {' '.join(key.scopes)}; last used {key.last_used_at or 'never'}")


@my_keys.command()
@scopes_option
@expires_option
@click.option("--label", help="A note for `list`.")
@client_command
def create(source: Source, scopes: list[str], expires: str | None, label: str | None) -> None:
    """Print a new key, which ends when yours does. It cannot be shown again."""
    account = source.client(demo_api_key=True).account
    click.echo(account.create_key(scopes, label=label, expires_at=expires).key)


@my_keys.command()
@click.argument("key_id")
@keep_issued_option
@client_command
def replace(source: Source, key_id: str, keep_issued: bool) -> None:
    """Print a new secret for a key. The old one stops, with the keys and connections it issued."""
    account = source.client(demo_api_key=True).account
    click.echo(account.replace_key(key_id, keep_issued=keep_issued).key)


@my_keys.command()
@click.argument("key_id")
@client_command
def revoke(source: Source, key_id: str) -> None:
    """Revoke a key, with the keys and connections that came of it."""
    source.client(demo_api_key=True).account.revoke_key(key_id)
    click.echo(f"Revoked {key_id.strip().partition(':')[0]}")
