import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import click
from rich import box, filesize
from rich.console import Console
from rich.table import Column, Table

from memory_api.addresses import address_of, parse_address
from memory_api_cli.parameters import json_option
from memory_api_cli.sources import (
    EPILOG,
    Source,
    client_command,
    namespace_option,
    reading_progress,
    warn_of_empty,
)
from memory_api_client import Agent, Memory
from memory_api_client.refusals import printable

Row = dict[str, Any]

_PUBLIC_KEY = re.compile(r"(?:0x)?([0-9a-f]{64})", re.I)


@dataclass(slots=True)
class Totals:
    memories: int = 0
    size: int = 0
    expired: int = 0
    next_expiry: str | None = None
    last_written: str | None = None

    def add(self, memory: Memory) -> None:
        self.memories += 1
        self.size += memory.size
        self.last_written = max(
            self.last_written or memory.created_at, memory.created_at, key=datetime.fromisoformat
        )
        if memory.status == "expired":
            self.expired += 1
        elif memory.expires_at:
            self.next_expiry = min(
                self.next_expiry or memory.expires_at, memory.expires_at, key=datetime.fromisoformat
            )


@click.command(epilog=EPILOG)
@namespace_option
@json_option
@client_command
def summary(source: Source, namespace: str | None, as_json: bool) -> None:
    """Show what each namespace holds, and what each agent wrote.

    \b
    Examples:
      memory-api summary
      memory-api summary --namespace work --json
    """
    client = source.client()
    agents = client.agents()
    total = Totals()
    by_namespace: dict[str, Totals] = defaultdict(Totals)
    by_writer: dict[str | None, Totals] = defaultdict(Totals)
    with reading_progress(client, namespace) as show:
        for memory in client.memories(namespace, on_progress=show):
            total.add(memory)
            by_namespace[memory.namespace_id].add(memory)
            by_writer[memory.agent_id].add(memory)

    result: Row = {
        "owner": client.owner,
        "total": asdict(total),
        "namespaces": _most_first({"name": name} | asdict(t) for name, t in by_namespace.items()),
        "agents": _most_first(_agent_rows(agents, by_writer)),
    }
    if as_json:
        click.echo(json.dumps(result, indent=2))
    else:
        _print_tables(result)
    if not total.memories:
        warn_of_empty(namespace)


def _agent_rows(agents: list[Agent], by_writer: Mapping[str | None, Totals]) -> Iterable[Row]:
    """A memory names its writer by public key, and /agents by the address made from that key."""
    labels = {parse_address(agent.sui_address): agent.label for agent in agents}
    idle = dict(labels)
    for agent_id, totals in by_writer.items():
        key = _PUBLIC_KEY.fullmatch(agent_id or "")
        address = address_of(bytes.fromhex(key[1])) if key else None
        idle.pop(address, None)
        label = labels.get(address) if address else agent_id
        yield {"label": label, "agent_id": agent_id, "sui_address": address} | asdict(totals)
    for address, label in idle.items():
        yield {"label": label, "agent_id": None, "sui_address": address} | asdict(Totals())


def _most_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(
        rows, key=lambda row: (-row["memories"], row.get("name") or row.get("label") or "")
    )


def _print_tables(result: Row) -> None:
    namespaces = _table("Namespace", "Next expiry")
    for row in result["namespaces"]:
        namespaces.add_row(printable(row["name"]), *_figures(row, "next_expiry"))
    namespaces.add_section()
    namespaces.add_row("Total", *_figures(result["total"], "next_expiry"))
    agents = _table("Agent", "Last written")
    for row in result["agents"]:
        agents.add_row(_agent_name(row), *_figures(row, "last_written"))

    console = Console(markup=False, emoji=False, highlight=False)
    console.print(f"Owner {result['owner']}", namespaces, agents, sep="\n")


def _table(subject: str, moment: str) -> Table:
    figures = [
        Column(name, justify="right", no_wrap=True) for name in ("Memories", "Size", "Expired")
    ]
    return Table(
        Column(subject, overflow="fold"),
        *figures,
        Column(f"{moment} (UTC)", no_wrap=True),
        box=box.HORIZONTALS,
    )


def _figures(row: Row, moment: str) -> tuple[str, ...]:
    when = row[moment][:16].replace("T", " ") if row[moment] else "-"
    return f"{row['memories']:,}", filesize.decimal(row["size"]), f"{row['expired']:,}", when


def _agent_name(row: Row) -> str:
    if row["label"]:
        return printable(row["label"])
    if row["sui_address"]:
        return f"({'removed key' if row['label'] is None else 'key'} {row['sui_address'][:10]})"
    return "(not recorded)"
