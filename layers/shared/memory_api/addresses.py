"""Sui addresses and object ids."""

import re

_ADDRESS = re.compile(r"(?:0[xX])?([0-9a-fA-F]{1,64})")


def parse_address(text: str) -> str | None:
    """The one spelling of an address, `0x` and 64 lower-case digits, or None if it is not one."""
    match = _ADDRESS.fullmatch(text.strip())
    return None if match is None else "0x" + match[1].lower().zfill(64)
