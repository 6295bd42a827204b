"""Types of command-line values."""

from memory_api.addresses import parse_address


def address(text: str) -> str:
    parsed = parse_address(text)
    if parsed is None:
        raise ValueError(f"{text!r} is not an address: 0x and up to 64 hex digits")
    return parsed
