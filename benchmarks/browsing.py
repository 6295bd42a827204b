"""Whether a page of `browse` depends on the owner's size, and `summary` beside a GROUP BY."""

import itertools
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks import harness, reads
from memory_api_cli.server.gateway import invoke
from tests.support.browsing import ORDERS
from tests.support.service import make_cursor, open_cursor

SMALL, SUMMED, LARGE = 1000, 100_000, 1_000_000
PAGE = 20

# A year of writing by four agents. Of ten memories, one never expires, one lasts 30 days, and the
# rest end with a two-week epoch some 400 days on. Fifty at any size have rare names.
_ADD_ROWS = """
    INSERT INTO vector_entries (
        id, owner, namespace, agent_id, blob_id, blob_size_bytes, created_at, expires_at)
    SELECT gen_random_uuid(), %(owner)s, coalesce(rare, 'namespace-' || n %% 7),
           coalesce(rare, md5((n / 10 %% 4)::text)), md5(n::text), 200 + n %% 5000, written,
           CASE n %% 10 WHEN 0 THEN NULL WHEN 1 THEN written + '30 days'
                ELSE date_bin('14 days', written + '400 days', 'epoch') END
    FROM generate_series(1, %(count)s) n, LATERAL (
        SELECT now() - interval '365 days' * (1 - n / %(count)s::float8),
               CASE WHEN n %% (%(count)s / 50) = 2 THEN 'rare' END
    ) AS made (written, rare)
"""
# A tenth more, newer than all the rest, which are then deleted.
_ADD_DOOMED = """
    INSERT INTO vector_entries (id, owner, namespace, blob_id)
    SELECT gen_random_uuid(), %(owner)s, 'namespace-1', 'doomed'
    FROM generate_series(1, %(count)s / 10)
"""
_GROUP_BY = """
    SELECT agent_id, namespace, date_trunc('month', expires_at), count(*), sum(blob_size_bytes),
           count(*) FILTER (WHERE expires_at < now()),
           min(expires_at) FILTER (WHERE expires_at >= now()), max(created_at)
    FROM vector_entries WHERE owner = %s GROUP BY 1, 2, 3
"""
_GROUP_BY_AGENT = """
    SELECT agent_id, count(*), sum(blob_size_bytes) FROM vector_entries WHERE owner = %s GROUP BY 1
"""
_PLAIN = {"The same figures": _GROUP_BY, "Only each agent's count and bytes": _GROUP_BY_AGENT}
_OURS = "SELECT * FROM routines.summary(%s, false, 1000)"


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).isoformat()


FILTERS = {
    "None": {},
    "A namespace": {"namespace": "namespace-1"},
    "A rare namespace": {"namespace": "rare"},
    "An absent namespace": {"namespace": "absent"},
    "An agent": {"agent_id": "cfcd208495d565ef66e7dff9f98764da"},
    "A rare agent": {"agent_id": "rare"},
    "An absent agent": {"agent_id": "absent"},
    "Active": {"status": "active"},
    "Expired": {"status": "expired"},
    "Expires before 200 days ago": {"expires_before": in_days(-200)},
    "Expires within 100 days": {"expires_before": in_days(100)},
    "Expires before any does": {"expires_before": in_days(-999)},
}


def add_owner(stack, count):
    user = stack.new_user()
    for statement in (_ADD_ROWS, _ADD_DOOMED):
        stack.db.execute(statement, {"owner": user.owner, "count": count})
    rate = 1.1 * count / harness.seconds(stack.publish)
    stack.db.execute("DELETE FROM vector_entries WHERE blob_id = 'doomed'")
    stack.publish()
    return user, rate


def request(user, route, **params):
    return partial(reads.answer, invoke, harness.signed_event(user, user.path(route, **params)))


def halfway(user, params):
    """A cursor in the middle of the year, or None if one page holds everything."""
    first = reads.page(invoke, harness.signed_event(user, user.path("browse", **params)))
    if not first["has_more"]:
        return None
    middle = in_days(200 if params["order"] == "expiring" else -180)
    return make_cursor(open_cursor(first["next_cursor"]) | {"time": middle})


def compare_pages(small, large):
    for name, only in FILTERS.items():
        row = [name]
        for order in ORDERS:
            params = {"order": order, "limit": PAGE, **only}
            contenders = [
                partial(request, user, "browse", cursor=cursor, **params)
                for user in (small, large)
                for cursor in (None, halfway(user, params))
            ]
            first, deep, large_first, large_deep = harness.medians(contenders, 60, 10)
            row += [large_first, max(large_first / first, large_deep / deep)]
        yield row


def compare_summary(stack, user):
    """A plain query is set against both our query and our whole request, which also admits."""

    def query(statement):
        return lambda: lambda: stack.db.execute(statement, (user.owner,)).fetchall()

    contenders = [partial(request, user, "summary"), *map(query, (_OURS, *_PLAIN.values()))]
    whole, ours, *theirs = harness.medians(contenders, 40, 10)
    return [
        (name, time, ours, time / ours, whole, time / whole)
        for name, time in zip(_PLAIN, theirs, strict=True)
    ]


def main():
    with harness.stack() as stack:
        small, _ = add_owner(stack, SMALL)
        summed, summed_rate = add_owner(stack, SUMMED)
        stack.settle()
        with harness.cores_awake():
            summary = compare_summary(stack, summed)
        large, large_rate = add_owner(stack, LARGE)
        stack.settle()
        with harness.cores_awake():
            pages = list(compare_pages(small, large))

    columns = itertools.chain(*((f"`{order}`, ms", "Ratio") for order in ORDERS))
    title = f"A page of {PAGE} at {LARGE:,} memories, and its worse ratio to one at {SMALL:,}"
    harness.print_table(title, ("Filter", *columns), pages)
    header = ("GROUP BY", "Its ms", "Our query, ms", "Ratio", "Our whole request, ms", "Ratio")
    harness.print_table(f"Totals of {SUMMED:,} memories", header, summary)
    rates = [(f"{SUMMED:,}", summed_rate), (f"{LARGE:,}", large_rate)]
    harness.print_table("Publishing these memories", ("Memories", "A second"), rates)
