"""Types of command-line values, and the options and output that several commands share."""

import json
import re
from datetime import UTC, datetime, timedelta

import click
import msgspec

from memory_api_common.addresses import parse_address

_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days"}

keep_issued_option = click.option(
    "--keep-issued", is_flag=True, help="Keep its connections and keys. Not for a leaked key."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def print_json(value: object) -> None:
    """As ASCII, so that a name that someone else chose cannot steer the terminal."""
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def address(text: str) -> str:
    parsed = parse_address(text)
    if parsed is None:
        raise ValueError(f"{text!r} is not an address: 0x and up to 64 hex digits")
    return parsed


def expiry(text: str) -> str:
    if span := re.fullmatch(r"(\d{1,6})\s*(s|min|h|d)", text.strip().lower()):
        return (datetime.now(UTC) + timedelta(**{_UNITS[span[2]]: int(span[1])})).isoformat()
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(
            "give a span such as 90d, 12h or 30min, or a date such as 2027-12-31"
        ) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()


expires_option = click.option(
    "--expires", type=expiry, help="A span (90d, 12h) or a date or time, in UTC."
)
scopes_option = click.option(
    "--scope",
    "scopes",
    multiple=True,
    required=True,
    callback=lambda _, __, given: " ".join(given).replace(",", " ").split() or list(given),
    help="Repeat it, or use commas.",
)
