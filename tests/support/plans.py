"""The plans that statements inside functions really run with."""

import re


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
