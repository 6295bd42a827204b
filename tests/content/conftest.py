import pytest

from tests.content.writer import Writer

BUDGETS = ("DATA_PLANE", "MEMORY_WRITE", "MEMORY_SEARCH")


@pytest.fixture
def agent(service):
    """A key with every scope, for a new owner. Its index must be exact when the test ends."""
    service.configure(**{f"MEMORY_OS_RATE_LIMIT_{name}": 1_000_000 for name in BUDGETS})
    yield Writer.new(service)
    assert_index_exact(service)


def assert_index_exact(service):
    wrong = service.db.execute("""
        WITH expected AS (
            SELECT corpus, number, string_to_table(terms, ' ') FROM memory_api.memories
        ), held AS (
            SELECT corpus, document, term FROM memory_api.postings
            WHERE corpus NOT IN (SELECT id FROM memory_api.corpora WHERE kind = 'knowledge')
        )
        (TABLE expected EXCEPT ALL TABLE held) UNION ALL (TABLE held EXCEPT ALL TABLE expected)
        UNION ALL
        SELECT id, documents, 'totals' FROM memory_api.corpora c
        WHERE kind = 'memories' AND (documents, total_length, bytes) <> (
            SELECT count(*), coalesce(sum(length), 0), coalesce(sum(memory_api.memory_cost(m)), 0)
            FROM memory_api.memories m WHERE corpus = c.id)
    """).fetchall()
    assert wrong == []
