import json
from pathlib import Path
from typing import Any

import click
from nacl.signing import SigningKey

from memory_api_cli.local.ledger import Blob, Ledger, LedgerError
from memory_api_cli.parameters import address
from memory_api_cli.state import LEDGER, state_dir_option
from memory_api_common import base64url
from memory_api_common.addresses import address_of, random_address

account_argument = click.argument("account", type=address)


class _Chain(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LedgerError as error:
            raise click.ClickException(str(error)) from None


def public_key(text: str) -> bytes:
    key = bytes.fromhex(text.strip().lower().removeprefix("0x"))
    if len(key) != 32:
        raise ValueError("a public key is 64 hex digits")
    return key


def blob_id(text: str) -> str:
    if len(base64url.decode(text.strip())) != 32:
        raise ValueError("a blob id is 43 characters of base64url")
    return text.strip()


@click.group(cls=_Chain)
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
@state_dir_option
def list_accounts(state_dir: Path) -> None:
    """Print every account and its keys."""
    ledger = _ledger(state_dir)
    _print(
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
@state_dir_option
def add_account(owner: str | None, state_dir: Path) -> None:
    """Open an account with one new key, and print both."""
    ledger = _ledger(state_dir)
    owner = owner or random_address()
    account_id = ledger.add_account(owner)
    _print({"owner": owner, "account_id": account_id, **_add_key(ledger, account_id, None, "cli")})


@chain.command()
@account_argument
@click.option("--public-key", type=public_key, help="In hex. Default: a new key, which is printed.")
@click.option("--label", default="agent", show_default=True)
@state_dir_option
def add_key(account: str, public_key: bytes | None, label: str, state_dir: Path) -> None:
    """Add a delegate key to an account."""
    ledger = _ledger(state_dir)
    _print(_add_key(ledger, _account_id(ledger, account), public_key, label))


@chain.command()
@account_argument
@click.argument("key", metavar="PUBLIC_KEY", type=public_key)
@state_dir_option
def revoke_key(account: str, key: bytes, state_dir: Path) -> None:
    """Remove a delegate key from an account."""
    ledger = _ledger(state_dir)
    ledger.revoke_key(_account_id(ledger, account), key)


@chain.command()
@account_argument
@state_dir_option
def deactivate(account: str, state_dir: Path) -> None:
    """Deactivate an account, which stops its keys and its owner tokens."""
    ledger = _ledger(state_dir)
    ledger.set_active(_account_id(ledger, account), False)


@chain.command()
@account_argument
@state_dir_option
def activate(account: str, state_dir: Path) -> None:
    """Activate an account again."""
    ledger = _ledger(state_dir)
    ledger.set_active(_account_id(ledger, account), True)


@chain.command(context_settings={"ignore_unknown_options": True})
@click.argument("owner", type=address)
@click.argument("blob", metavar="BLOB_ID", type=blob_id)
@click.option("--end-epoch", type=click.IntRange(0, 2**32 - 1), required=True)
@state_dir_option
def add_blob(owner: str, blob: str, end_epoch: int, state_dir: Path) -> None:
    """Give an owner a certified Walrus blob. Adding it again with a later end extends it."""
    _ledger(state_dir).add_blobs(owner, [Blob(blob, end_epoch)])


@chain.command()
@click.option("--by", type=click.IntRange(1, 10_000), default=1, show_default=True)
@state_dir_option
def advance_epoch(by: int, state_dir: Path) -> None:
    """Start a later Walrus epoch now, and print its number."""
    click.echo(_ledger(state_dir).advance_epoch(by))


def _ledger(state_dir: Path) -> Ledger:
    if not (state_dir / LEDGER).exists():
        raise LedgerError(f"There is no local chain in {state_dir}. Start `memory-api dev` first.")
    return Ledger(state_dir / LEDGER)


def _account_id(ledger: Ledger, id_or_owner: str) -> str:
    account = ledger.account(id_or_owner)
    if account is None:
        raise LedgerError(f"There is no account {id_or_owner}. See `memory-api chain list`.")
    return str(account["id"])


def _add_key(ledger: Ledger, account_id: str, key: bytes | None, label: str) -> dict[str, str]:
    made = {}
    if key is None:
        signing_key = SigningKey.generate()
        key, made = bytes(signing_key.verify_key), {"delegate_key": bytes(signing_key).hex()}
    ledger.add_key(account_id, key, label)
    return {**made, "public_key": key.hex(), "sui_address": address_of(key)}


def _print(value: object) -> None:
    click.echo(json.dumps(value, indent=2, ensure_ascii=False))
