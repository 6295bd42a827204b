"""A LangGraph store. Install it with the extra: `memory-api-client[langgraph]`.

An item is a memory in one bucket. Its namespace is the path, its value is in the metadata, and
its text is what a search reads.
"""

import asyncio
import hashlib
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import Any

import msgspec
from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
)

from memory_api_client import Client, errors
from memory_api_common.replies.memories import Memory

# The most groups of `stats`, and hits of `recall`, that the server gives.
MOST_GROUPS, MOST_HITS = 200, 5000
# Put before each key of a value, so that the server takes none, such as OR, for an operator.
_TOP = "value."
# Tells items from other memories in the bucket.
_SOURCE = "langgraph"
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class MemoryApiStore(BaseStore):
    """`fields` are the paths in a value whose text is searched. By default, all of its text is.

    A deleted item can be restored in the console. With `erase`, it is gone for good. A key and each
    user's token have stores of their own, so that no user can write what the key then reads.
    """

    supports_ttl = True

    def __init__(
        self,
        client: Client,
        *,
        bucket: str = "langgraph",
        fields: Sequence[str] | None = None,
        ttl: TTLConfig | None = None,
        erase: bool = False,
    ) -> None:
        if not isinstance(client, Client):
            raise errors.ConfigurationError("Give a Client, which serves the async methods too")
        self._content, self._bucket, self._fields = client.content, bucket, fields
        self._own: dict[str, Any] = {"bucket": bucket, "without_user": True, "source": _SOURCE}
        self.ttl_config, self._erase = ttl, erase

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, a batch's reads come before its writes."""
        ops = list(ops)
        results = [self._read(op) for op in ops]
        for op in ops:
            if isinstance(op, PutOp):
                self._write(op)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        # On a thread, since a store is often made before the event loop, and outlives several.
        return await asyncio.to_thread(self.batch, ops)

    def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                for memory in self._content.list(**self._own, **_one(op)):
                    return Item(**self._fields_of(memory, op.refresh_ttl))
            case SearchOp():
                found = islice(self._search(op), op.offset, op.offset + op.limit)
                return [
                    SearchItem(
                        **self._fields_of(each, op.refresh_ttl), score=getattr(each, "score", None)
                    )
                    for each in found
                ]
            case ListNamespacesOp():
                return self._namespaces(op)[op.offset : op.offset + op.limit]
        return None

    def _write(self, op: PutOp) -> None:
        if op.value is None:
            self._content.forget_matching(
                "hard_delete" if self._erase else "soft_delete", **self._own, **_one(op)
            )
            return
        value, paths = dict(op.value), op.index or self._fields
        texts = chain(*(get_text_at_path(value, p) for p in paths)) if paths else _texts(value)
        text = "" if op.index is False else "\n".join(texts).strip()
        now = datetime.now(UTC)
        kept = {"key": op.key, "searched": bool(text), "ttl": op.ttl, "put_at": now}
        self._content.remember(
            text or "-",
            **_one(op),
            bucket=self._bucket,
            source=_SOURCE,
            metadata=kept | {f"{_TOP}{name}": each for name, each in value.items()},
            expires_at=None if op.ttl is None else now + timedelta(minutes=op.ttl),
        )

    def _search(self, op: SearchOp) -> Iterator[Memory]:
        """The hits, and then the rest: LangGraph's stores fill a page however poor the matches."""
        wanted = op.filter or {}
        _check_operators(wanted)
        among: dict[str, Any] = self._own | {"path": _path(op.namespace_prefix) + "%"}
        tests = [{f"{_TOP}{n}": test} for n, each in wanted.items() if (test := _for_server(each))]
        hits: Sequence[Memory] = ()
        if op.query and op.query.strip():
            # Where the server cannot apply the whole filter, some of its hits will be dropped.
            limit = op.offset + op.limit if len(tests) == len(wanted) else MOST_HITS
            searched = {"AND": [{"searched": True}, *tests]}
            most = max(min(limit, MOST_HITS), 1)
            hits = self._content.recall(op.query, limit=most, metadata=searched, **among).results
        seen = {each.id for each in hits}
        among |= {"metadata": {"AND": tests}} if tests else {}
        rest = self._content.list(**among)
        for memory in chain(hits, (each for each in rest if each.id not in seen)):
            if _matches(_value(memory), wanted):
                yield memory

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        prefix = next((tuple(c.path) for c in conditions if c.match_type == "prefix"), ())
        start = _path(prefix[: (*prefix, "*").index("*")]) + "%"
        among: dict[str, Any] = self._own | {"path": start, "status": "active"}
        groups = self._content.stats("path", top_n=MOST_GROUPS, **among).groups
        paths = {str(group.group_by["path"]) for group in groups}
        if len(paths) == MOST_GROUPS:
            paths = {memory.path for memory in self._content.list(**among)}
        found = (ns for ns in map(_namespace, paths) if all(_fits(ns, c) for c in conditions))
        return sorted({namespace[: op.max_depth] for namespace in found})

    def _fields_of(self, memory: Memory, refreshes: bool) -> dict[str, Any]:
        kept = memory.metadata
        if refreshes and kept["ttl"] and memory.expires_at:
            life = timedelta(minutes=kept["ttl"])
            end = datetime.now(UTC) + life
            # Each refresh is a write, so one that gains next to nothing is left out.
            if end - datetime.fromisoformat(memory.expires_at) > life / 100:
                with suppress(errors.Conflict, errors.NotFound, errors.Forbidden):
                    self._content.update(memory.id, expires_at=end, expected_version=memory.version)
        return {
            "namespace": _namespace(memory.path),
            "key": kept["key"],
            "value": _value(memory),
            "created_at": min(map(datetime.fromisoformat, (memory.created_at, kept["put_at"]))),
            "updated_at": datetime.fromisoformat(kept["put_at"]),
        }


def _one(op: GetOp | PutOp) -> dict[str, Any]:
    # Hashed, since a semantic key is short and loses its outer spaces.
    name = hashlib.sha256(msgspec.json.encode((op.namespace, op.key))).hexdigest()
    return {"path": _path(op.namespace), "semantic_key": name}


def _path(namespace: Sequence[str]) -> str:
    """Joins the labels with dots. The closing dot stops the prefix `a` from matching `ab`."""
    if any("." in label or not label for label in namespace):
        raise InvalidNamespaceError(f"A label of {namespace} is empty, or has a period.")
    return ".".join(("store", *namespace, ""))


def _value(memory: Memory) -> dict[str, Any]:
    return {n.removeprefix(_TOP): each for n, each in memory.metadata.items() if n.startswith(_TOP)}


def _namespace(path: str) -> tuple[str, ...]:
    return tuple(path.split(".")[1:-1])


def _fits(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    size = len(condition.path)
    part = namespace[:size] if condition.match_type == "prefix" else namespace[-size:]
    return len(namespace) >= size and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, part, strict=False)
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)


def _check_operators(wanted: object) -> None:
    for name, each in wanted.items() if isinstance(wanted, dict) else ():
        if name.startswith("$") and name not in ("$eq", "$ne", *_ORDERINGS):
            raise ValueError(f"Unsupported operator: {name}")
        _check_operators(None if name.startswith("$") else each)


def _for_server(wanted: object) -> dict[str, object] | None:
    """The test as a server filter. None for a list, object or null, which mean otherwise there."""
    tests = wanted if isinstance(wanted, dict) else {"$eq": wanted}
    is_same = all(
        name.startswith("$") and isinstance(operand, str | int | float)
        for name, operand in tests.items()
    )
    return tests if is_same else None


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list | tuple):
        is_alike = isinstance(value, list) and len(value) == len(wanted)
        return is_alike and all(map(_matches, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if not any(name.startswith("$") for name in wanted):
        return isinstance(value, dict) and all(_matches(value.get(n), w) for n, w in wanted.items())
    tests = {"$eq": operator.eq, "$ne": operator.ne, **_ORDERINGS}
    try:
        return all(tests[name](value, operand) for name, operand in wanted.items())
    except TypeError:
        return False
