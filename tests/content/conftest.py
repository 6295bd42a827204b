import pytest

from tests.content.writer import Writer, assert_index_exact

BUDGETS = ("DATA_PLANE", "MEMORY_WRITE", "MEMORY_SEARCH")


@pytest.fixture
def agent(service):
    """A key with every scope, for a new owner. Its index must be exact when the test ends."""
    service.configure(**{f"MEMORY_OS_RATE_LIMIT_{name}": 1_000_000 for name in BUDGETS})
    yield Writer.new(service)
    assert_index_exact(service)
