"""The plans that statements inside functions really run with."""

import re

from tests.promises.sabotage import break_sql


def skip_link_checks(service):
    """One falls due each second, and would be counted with whichever call met it."""
    break_sql(service, "check_if_due", "= this_second THEN", "= this_second OR true THEN")


def plans_of(db, *statements):
    plans = []
    db.add_notice_handler(lambda notice: plans.append(notice.message_primary))
    db.execute("LOAD 'auto_explain'")
    settings = {"min_duration": 0, "analyze": "on", "nested_statements": "on", "level": "notice"}
    for name, value in settings.items():
        db.execute(f"SET auto_explain.log_{name} = {value}")
    for statement in statements:
        db.execute(statement)
    return "".join(plans)


def rows_read(plans):
    """For each step of the plans, how many rows it gave over all its loops."""
    steps = re.findall(r"rows=([\d.]+) loops=(\d+)", plans)
    return [float(rows) * int(loops) for rows, loops in steps]


def blocks_read(db, statement):
    """How many pages of tables and indexes a statement touches, in any function that it calls."""
    [([explained],)] = db.execute(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {statement}")
    return explained["Plan"]["Shared Hit Blocks"] + explained["Plan"]["Shared Read Blocks"]
