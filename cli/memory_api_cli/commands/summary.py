import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self

import click
from rich import box, filesize
from rich.console import Console
from rich.table import Column, Table

from memory_api_cli.parameters import json_option, print_json
from memory_api_cli.sources import (
    EPILOG,
    Source,
    client_command,
    namespace_option,
    reading_progress,
    warn_of_empty,
)
from memory_api_client import Agent, Client, Memory, models
from memory_api_client.errors import NotFound
from memory_api_client.refusals import printable
from memory_api_common.addresses import address_of, parse_address

Row = dict[str, Any]

_PUBLIC_KEY = re.compile(r"(?:0x)?([0-9a-f]{64})", re.I)


@dataclass(slots=True)
class Totals:
    memories: int = 0
    size: int = 0
    expired: int = 0
    next_expiry: str | None = None
    last_written: str | None = None

    @classmethod
    def of(cls, given: models.Totals, last_written: str | None) -> Self:
        figures = given.memory_count, given.storage_used, given.expired_count
        return cls(*figures, given.next_expiry, last_written)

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


class Counts(NamedTuple):
    total: Totals
    by_namespace: Mapping[str, Totals]
    by_writer: Mapping[str | None, Totals]
    # The account's delegate keys, with their labels.
    agents: list[Agent]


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
    result = summarise(source.client(), namespace)
    if as_json:
        print_json(result)
    else:
        _print_tables(result)
    if not result["total"]["memories"]:
        warn_of_empty(namespace)


def summarise(client: Client, namespace: str | None) -> Row:
    # The server's summary cannot be limited to one namespace.
    counts = (namespace is None and _ask_server(client)) or _count_each(client, namespace)
    return {
        "owner": client.owner,
        "total": asdict(counts.total),
        "namespaces": _most_first(
            {"name": name} | asdict(totals) for name, totals in counts.by_namespace.items()
        ),
        "agents": _most_first(_agent_rows(counts.agents, counts.by_writer)),
    }


def _ask_server(client: Client) -> Counts | None:
    """None from a relayer, which has no such route, or if the reply's lists are cut short."""
    try:
        reply = client.summary(with_namespaces=True)
    except NotFound:
        return None
    namespaces, writers = reply.namespaces or [], [a for a in reply.agents if a.memory_count]
    if len(namespaces) < reply.namespace_count:
        return None
    if sum(writer.memory_count for writer in writers) < reply.memory_count:
        return None
    times = [writer.last_written for writer in writers if writer.last_written]
    return Counts(
        Totals.of(reply, max(times, key=datetime.fromisoformat, default=None)),
        {each.name: Totals.of(each, each.last_written) for each in namespaces},
        {each.agent_id: Totals.of(each, each.last_written) for each in writers},
        [
            Agent(a.label, a.sui_address)
            for a in reply.agents
            if a.sui_address and a.label is not None
        ],
    )


def _count_each(client: Client, namespace: str | None) -> Counts:
    counts = Counts(Totals(), defaultdict(Totals), defaultdict(Totals), client.agents())
    with reading_progress(client, namespace) as show:
        for memory in client.memories(namespace, on_progress=show):
            counts.total.add(memory)
            counts.by_namespace[memory.namespace_id].add(memory)
            counts.by_writer[memory.agent_id].add(memory)
    return counts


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
        rows,
        key=lambda row: (
            -row["memories"],
            *(row.get(name) or "" for name in ("name", "label", "agent_id")),
        ),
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
        return f"({'unknown key' if row['label'] is None else 'key'} {row['sui_address'][:10]})"
    return "(not recorded)"
