"""What an owner has now: pages in a chosen order, one memory, and totals."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec

from memory_api.chain.accounts import Account
from memory_api.errors import NotFound
from memory_api.feed import cursor as cursors
from memory_api.feed import query, reading
from memory_api_common.addresses import address_of

_PAGE = "SELECT * FROM routines.browse_page(%s, %s, %s, %s, %s, %s, %s, %s, %s, %s)"
_MEMORY = "SELECT * FROM routines.one_memory(%s, %s, %s)"
_SUMMARY = "SELECT * FROM routines.summary(%s, %s, %s)"

# The most agents, and the most namespaces, that a summary lists.
LONGEST_LIST = 1000

_PUBLIC_KEY = re.compile(r"(?:0x)?([0-9a-f]{64})", re.I)
_NOTHING = {
    "memory_count": 0,
    "storage_used": 0,
    "expired_count": 0,
    "next_expiry": None,
    "last_written": None,
}


def browse_page(
    owner: str, parameters: Iterable[tuple[str, str]], first_expiry: datetime | None = None
) -> str:
    """`first_expiry` is where the order of expiries begins."""
    asked = query.browse_query(parameters)
    selection = (asked.order, asked.namespace, asked.agent_id, asked.status, asked.expires_before)
    scope = cursors.scope_of("browse", owner, *selection)
    start = (first_expiry, first_expiry and "")
    after = start if asked.cursor is None else cursors.decode_place(asked.cursor, scope)
    tidied_agent = asked.agent_id and (_public_key(asked.agent_id) or asked.agent_id.strip())
    items, last_time, last_id = reading.current(
        _PAGE, owner, *selection, tidied_agent, *after, asked.limit
    )
    ending = '"next_cursor":null,"has_more":false'
    if last_id is not None:
        cursor = cursors.encode(cursors.Place(last_time, last_id, scope))
        ending = f'"next_cursor":"{cursor}","has_more":true'
    return f'{{"memories":[{items or ""}],{ending}}}'


def one_memory(owner: str, memory_id: str) -> str:
    if query.is_storable(memory_id):
        [memory] = reading.current(_MEMORY, owner, memory_id, memory_id.strip().lower())
        if memory is not None:
            return str(memory)
    raise NotFound("memory not found")


def summary(owner: str, account: Account | None, *, with_namespaces: bool = False) -> str:
    text, namespaces = reading.current(_SUMMARY, owner, with_namespaces, LONGEST_LIST)
    totals = msgspec.json.decode(text)
    totals["agents"] = _labelled(totals["agents"], account)
    if with_namespaces:
        totals["namespaces"] = msgspec.json.decode(namespaces)
    return msgspec.json.encode(totals).decode()


def _labelled(writers: list[dict[str, Any]], account: Account | None) -> list[dict[str, Any]]:
    """The writers with their keys' labels, and then the account's keys that have no memories."""
    labels = {key.public_key.hex(): key.label for key in (account.delegate_keys if account else ())}
    # A list that was cut short cannot show that a key has written nothing.
    idle = dict(labels) if len(writers) < LONGEST_LIST else {}
    for writer in writers:
        idle.pop(_public_key(writer["agent_id"]) or "", None)

    agents = []
    for writer in (*writers, *({"agent_id": key, **_NOTHING} for key in idle)):
        agent_id = writer["agent_id"]
        key = _public_key(agent_id)
        label = labels.get(key) if key else agent_id
        address = key and address_of(bytes.fromhex(key))
        agents.append({"agent_id": agent_id, "label": label, "sui_address": address} | writer)
    return agents


def _public_key(agent_id: str | None) -> str | None:
    match = _PUBLIC_KEY.fullmatch((agent_id or "").strip())
    return match[1].lower() if match else None
