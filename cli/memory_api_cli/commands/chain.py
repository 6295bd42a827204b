import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from nacl.signing import SigningKey

from memory_api_cli.local.ledger import Blob, Ledger, LedgerError
from memory_api_cli.parameters import address, print_json
from memory_api_cli.state import LEDGER, state_dir_option
from memory_api_common import base64url
from memory_api_common.addresses import address_of, random_address


def public_key(text: str) -> bytes:
    key = bytes.fromhex(text.strip().lower().removeprefix("0x"))
    if len(key) != 32:
        raise ValueError("a public key is 64 hex digits")
    return key


def blob_id(text: str) -> str:
    if len(base64url.decode(text.strip())) != 32:
        raise ValueError("a blob id is 43 characters of base64url")
    return text.strip()


def with_ledger(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --state-dir, and passes that stack's ledger to the command."""

    @state_dir_option
    @functools.wraps(command)
    def run(state_dir: Path, **options: Any) -> None:
        if not (state_dir / LEDGER).exists():
            raise LedgerError(f"There is no local chain in {state_dir}. Start `memory-api dev`.")
        command(Ledger(state_dir / LEDGER), **options)

    return run


@click.group()
def chain() -> None:
    """Change the local stack's chain. The API notices within 30 s.

    ACCOUNT is an account's id or its owner's address.

    \b
    Examples:
      memory-api chain add-account
      memory-api chain add-key 0x5f... --label laptop
      memory-api chain deactivate 0x5f...
    """


@chain.command("list")
@with_ledger
def list_accounts(ledger: Ledger) -> None:
    """Print every account and its keys."""
    print_json(
        [
            {
                "account_id": account["id"],
                "owner": account["owner"],
                "active": bool(account["active"]),
                "keys": [
                    {"label": key["label"], "public_key": key["public_key"].hex()}
                    for key in ledger.keys(account["id"])
                ],
            }
            for account in ledger.accounts()
        ]
    )


@chain.command()
@click.option("--owner", type=address, help="The owner's address. Default: a new one.")
@with_ledger
def add_account(ledger: Ledger, owner: str | None) -> None:
    """Open an account with one new key, and print both."""
    owner = owner or random_address()
    account_id = ledger.add_account(owner)
    print_json(
        {"owner": owner, "account_id": account_id, **_add_key(ledger, account_id, None, "cli")}
    )


@chain.command()
@click.argument("account", type=address)
@click.option("--public-key", type=public_key, help="In hex. Default: a new key, which is printed.")
@click.option("--label", default="agent", show_default=True)
@with_ledger
def add_key(ledger: Ledger, account: str, public_key: bytes | None, label: str) -> None:
    """Add a delegate key to an account."""
    print_json(_add_key(ledger, account, public_key, label))


@chain.command()
@click.argument("account", type=address)
@click.argument("key", metavar="PUBLIC_KEY", type=public_key)
@with_ledger
def revoke_key(ledger: Ledger, account: str, key: bytes) -> None:
    """Remove a delegate key from an account."""
    ledger.revoke_key(account, key)


@chain.command()
@click.argument("account", type=address)
@with_ledger
def deactivate(ledger: Ledger, account: str) -> None:
    """Deactivate an account, which stops its keys and its owner tokens."""
    ledger.set_active(account, False)


@chain.command()
@click.argument("account", type=address)
@with_ledger
def activate(ledger: Ledger, account: str) -> None:
    """Activate an account again."""
    ledger.set_active(account, True)


@chain.command(context_settings={"ignore_unknown_options": True})
@click.argument("owner", type=address)
@click.argument("blob", metavar="BLOB_ID", type=blob_id)
@click.option("--end-epoch", type=click.IntRange(0, 2**32 - 1), required=True)
@with_ledger
def add_blob(ledger: Ledger, owner: str, blob: str, end_epoch: int) -> None:
    """Give an owner a certified Walrus blob. Adding it again with a later end extends it."""
    ledger.add_blobs(owner, [Blob(blob, end_epoch)])


@chain.command()
@click.option("--by", type=click.IntRange(1, 10_000), default=1, show_default=True)
@with_ledger
def advance_epoch(ledger: Ledger, by: int) -> None:
    """Start a later Walrus epoch now, and print its number."""
    click.echo(ledger.advance_epoch(by))


def _add_key(ledger: Ledger, account_id: str, key: bytes | None, label: str) -> dict[str, str]:
    made = {}
    if key is None:
        signing_key = SigningKey.generate()
        key, made = bytes(signing_key.verify_key), {"delegate_key": bytes(signing_key).hex()}
    ledger.add_key(account_id, key, label)
    return {**made, "public_key": key.hex(), "sui_address": address_of(key)}
