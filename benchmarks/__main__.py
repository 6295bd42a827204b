"""Runs the benchmarks, and prints their tables as Markdown."""

import importlib

import click

from benchmarks import chart

NAMES = (
    "reads", "cold", "scaling", "browsing", "writes", "backlog", "serving", "push", "operations",
    "sync", "agents", "meaning", "crowd", "moving", "everyday", "languages", "recall_quality",
    "mcp_calls", "interfaces", "beside_mem0",
)  # fmt: skip
HEADLINE_READS = 5


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--chart", "redraw", is_flag=True, help="Redraw docs/speed.svg from reads and cold.")
def main(names, redraw):
    """Run the named benchmarks, or all of them."""
    chosen = dict.fromkeys((*(("reads", "cold") if redraw else ()), *(names or NAMES)))
    results = {name: importlib.import_module(f"benchmarks.{name}").main() for name in chosen}
    if redraw:
        chart.draw([*results["reads"][:HEADLINE_READS], results["cold"]])


if __name__ == "__main__":
    main()
