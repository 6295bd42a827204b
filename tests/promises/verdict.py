"""How a checker says that a promise is broken."""

import pytest


class Broken(AssertionError):
    pass


def require(holds, promise, evidence):
    if not holds:
        raise Broken(f"{promise}: {evidence}")


def caught(promise):
    """The block must break this promise. Any other failure is a failure of the test."""
    return pytest.raises(Broken, match=f"^{promise}: ")
