"""Sui addresses and object ids."""

import hashlib
import os
import re

_ADDRESS = re.compile(r"(?:0[xX])?([0-9a-fA-F]{1,64})")


def parse_address(text: str) -> str | None:
    """The one spelling of an address, `0x` and 64 lower-case digits, or None if it is not one."""
    match = _ADDRESS.fullmatch(text.strip())
    return None if match is None else "0x" + match[1].lower().zfill(64)


def random_address() -> str:
    """For an owner who has no account on chain. No one holds a key to it."""
    return "0x" + os.urandom(32).hex()


def address_of(public_key: bytes) -> str:
    """The Sui address of an Ed25519 key."""
    return "0x" + hashlib.blake2b(b"\0" + public_key, digest_size=32).hexdigest()
