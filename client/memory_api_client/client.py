"""`Client` and its parts. Each method runs the asynchronous one of the same name, and blocks."""

import os
from collections.abc import AsyncIterable, Awaitable, Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from memory_api_client.account import AsyncAccount
from memory_api_client.async_client import AsyncClient, FromEnvironment, Options
from memory_api_client.connection import Credential
from memory_api_client.content import AsyncContent
from memory_api_client.feed import AsyncChanges
from memory_api_client.knowledge import AsyncKnowledge
from memory_api_client.models import Change
from memory_api_client.replica import AsyncReplica
from memory_api_client.transfer import AsyncTransfer
from memory_api_client.waiting import Blocking
from memory_api_common.blocking import each, finish

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")


class _Around(Generic[T]):
    def __init__(self, inner: T) -> None:
        self._inner = inner


def _then(
    method: Callable[Concatenate[Any, P], T], convert: Callable[[T], U]
) -> Callable[Concatenate[Any, P], U]:
    @wraps(method, assigned=("__name__", "__doc__"))
    def blocking(self: _Around[Any], /, *args: P.args, **kwargs: P.kwargs) -> U:
        return convert(method(self._inner, *args, **kwargs))

    return blocking


def _call(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[Any, P], T]:
    return _then(method, finish)


def _iterate(
    method: Callable[Concatenate[Any, P], AsyncIterable[T]],
) -> Callable[Concatenate[Any, P], Iterator[T]]:
    return _then(method, each)


class Changes(_Around[AsyncChanges]):
    @property
    def cursor(self) -> str | None:
        """Safe to store at any moment."""
        return self._inner.cursor

    def __iter__(self) -> Generator[Change, None, None]:
        return each(self._inner)


class Replica(_Around[AsyncReplica]):
    sync = _call(AsyncReplica.sync)
    memories = _then(AsyncReplica.memories, iter)
    count = _then(AsyncReplica.count, int)


class Content(_Around[AsyncContent]):
    remember = _call(AsyncContent.remember)
    add_messages = _call(AsyncContent.add_messages)
    recall = _call(AsyncContent.recall)
    search = _call(AsyncContent.search)
    context = _call(AsyncContent.context)
    project_context = _call(AsyncContent.project_context)
    get = _call(AsyncContent.get)
    update = _call(AsyncContent.update)
    forget = _call(AsyncContent.forget)
    restore = _call(AsyncContent.restore)
    forget_matching = _call(AsyncContent.forget_matching)
    stats = _call(AsyncContent.stats)
    list = _iterate(AsyncContent.list)
    history = _iterate(AsyncContent.history)


class Knowledge(_Around[AsyncKnowledge]):
    create_base = _call(AsyncKnowledge.create_base)
    base = _call(AsyncKnowledge.base)
    update_base = _call(AsyncKnowledge.update_base)
    delete_base = _call(AsyncKnowledge.delete_base)
    add = _call(AsyncKnowledge.add)
    update = _call(AsyncKnowledge.update)
    delete = _call(AsyncKnowledge.delete)
    item = _call(AsyncKnowledge.item)
    read = _call(AsyncKnowledge.read)
    bases = _iterate(AsyncKnowledge.bases)
    items = _iterate(AsyncKnowledge.items)
    search = _iterate(AsyncKnowledge.search)


class Transfer(_Around[AsyncTransfer]):
    load = _call(AsyncTransfer.load)
    load_pages = _iterate(AsyncTransfer.load_pages)
    dump = _iterate(AsyncTransfer.dump)


class Account(_Around[AsyncAccount]):
    keys = _call(AsyncAccount.keys)
    create_key = _call(AsyncAccount.create_key)
    replace_key = _call(AsyncAccount.replace_key)
    revoke_key = _call(AsyncAccount.revoke_key)
    connections = _call(AsyncAccount.connections)
    disconnect = _call(AsyncAccount.disconnect)
    create_user_token = _call(AsyncAccount.create_user_token)
    create_webhook = _call(AsyncAccount.create_webhook)
    webhooks = _call(AsyncAccount.webhooks)
    delete_webhook = _call(AsyncAccount.delete_webhook)
    audit = _iterate(AsyncAccount.audit)


class _WithNoLoop(AsyncClient):
    _waiting = Blocking


class Client(FromEnvironment):
    def __init__(self, url: str, credential: Credential, **options: Unpack[Options]) -> None:
        inner = self._inner = _WithNoLoop(url, credential, **options)
        self.connection, self.feed = inner.connection, inner.feed
        self.content, self.knowledge = Content(inner.content), Knowledge(inner.knowledge)
        self.transfer, self.account = Transfer(inner.transfer), Account(inner.account)

    close = _call(AsyncClient.close)
    agents = _call(AsyncClient.agents)
    memory = _call(AsyncClient.memory)
    summary = _call(AsyncClient.summary)
    cursor_from_now = _call(AsyncClient.cursor_from_now)
    sync = _call(AsyncClient.sync)
    browse = _iterate(AsyncClient.browse)
    namespaces = _iterate(AsyncClient.namespaces)
    memories = _iterate(AsyncClient.memories)
    pages = _iterate(AsyncClient.pages)
    changes = _then(AsyncClient.changes, Changes)
    follow = _then(AsyncClient.follow, Changes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def owner(self) -> str:
        return finish(self._inner.owner)

    @contextmanager
    def replica(
        self, path: str | os.PathLike[str], namespace: str | None = None
    ) -> Iterator[Replica]:
        """Hold a sync file open, to sync it again and again."""
        held = self._inner.replica(path, namespace)
        replica = finish(held.__aenter__())
        with ExitStack() as closing:
            closing.push(lambda *failure: finish(held.__aexit__(*failure)))
            yield Replica(replica)
