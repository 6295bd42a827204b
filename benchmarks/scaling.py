"""Whether a page's cost depends on the owner's size, the place in the walk, or past churn."""

from functools import partial

from benchmarks import harness, reads
from memory_api_cli.server.gateway import invoke

SMALL, LARGE = 1000, 1_000_000
CHURNED, REWRITES = 50_000, 6


def last_cursor(user, rows, **params):
    """The cursor from which the walk has one full page left."""
    cursor = None
    while rows > 100:
        limit = min(rows - 100, 500)
        target = user.path(limit=limit, updated_after=cursor, **params)
        cursor = reads.page(invoke, harness.signed_event(user, target))["next_cursor"]
        rows -= limit
    return cursor


def main():
    with harness.stack() as stack:
        small, large, churned = (stack.new_user() for _ in range(3))
        # The page functions settle on their plans while the feed is still tiny.
        harness.add_rows(stack.db, [small.owner], SMALL)
        for _ in range(10):
            reads.page(invoke, harness.signed_event(small, small.path()))
        harness.add_rows(stack.db, [large.owner], LARGE)
        harness.add_rows(stack.db, [churned.owner], CHURNED)
        stack.settle()

        # Autovacuum would tidy up within a minute; the worst case is before it does.
        stack.db.execute("ALTER TABLE memory_api.feed SET (autovacuum_enabled = off)")
        for _ in range(REWRITES):
            rewrite = (
                "UPDATE vector_entries SET blob_size_bytes = blob_size_bytes + 1 WHERE owner = %s"
            )
            stack.db.execute(rewrite, (churned.owner,))
            stack.publish()
        stack.db.execute("CHECKPOINT")

        one = {"namespace": "namespace-1"}
        pages = {
            f"{SMALL:,} memories, first page": (small, {}),
            f"{SMALL:,} memories, last page": (small, {"updated_after": last_cursor(small, SMALL)}),
            f"{LARGE:,} memories, first page": (large, {}),
            f"{LARGE:,} memories, last page": (large, {"updated_after": last_cursor(large, LARGE)}),
            f"{LARGE:,} memories, one namespace": (large, one),
            "After churn, first page": (churned, {}),
            "After churn, last page": (churned, {"updated_after": last_cursor(churned, CHURNED)}),
        }

        def prepare(user, params):
            return partial(reads.answer, invoke, harness.signed_event(user, user.path(**params)))

        contenders = [partial(prepare, *page) for page in pages.values()]
        with harness.cores_awake():
            before = harness.medians(contenders, 1000)
        stack.db.execute("VACUUM memory_api.feed")
        with harness.cores_awake():
            after = harness.medians(contenders, 1000)
    rows = [
        (name, early, early / before[0], late, late / after[0])
        for name, early, late in zip(pages, before, after, strict=True)
    ]
    header = (
        "A page of 100",
        "Before vacuum, ms",
        "To the first",
        "After vacuum, ms",
        "To the first",
    )
    harness.print_table("Scaling", header, rows)


if __name__ == "__main__":
    main()
