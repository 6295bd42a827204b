"""The dry run reads only a share of a large table."""

from memory_api.relayer import sampling


def test_a_partitioned_table_is_as_large_as_its_partitions(service, monkeypatch):
    service.db.execute(
        "CREATE TABLE parted (n integer) PARTITION BY HASH (n);"
        " CREATE TABLE part PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);"
        " INSERT INTO parted SELECT generate_series(1, 50000)"
    )
    monkeypatch.setattr(sampling, "PAGES", 20)
    assert sampling._percent(service.db, "parted") == sampling._percent(service.db, "part") < 20
