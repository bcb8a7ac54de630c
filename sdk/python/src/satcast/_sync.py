"""The blocking forms. They only lend the asyncio forms' signatures, and have no logic of their own."""

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Concatenate, ParamSpec, Self, Unpack

from ._client import AsyncClient
from ._gateways import Options
from ._json import T
from ._loop import Loop
from ._watch import AsyncWatch
from .errors import ClosedError
from .events import Batch

P = ParamSpec("P")


def _call(method: Callable[Concatenate[AsyncClient, P], Awaitable[T]]) -> "Callable[Concatenate[Client, P], T]":
    @functools.wraps(method)
    def call(self: "Client", /, *args: P.args, **keys: P.kwargs) -> T:
        return self._loop.wait(lambda: method(self._inner, *args, **keys))

    return call


def _each(
    method: Callable[Concatenate[AsyncClient, P], AsyncIterator[T]],
) -> "Callable[Concatenate[Client, P], Iterator[T]]":
    @functools.wraps(method)
    def each(self: "Client", /, *args: P.args, **keys: P.kwargs) -> Iterator[T]:
        source = method(self._inner, *args, **keys)
        with suppress(StopAsyncIteration):
            while True:
                yield self._loop.wait(source.__anext__)

    return each


def _edit(method: Callable[Concatenate[AsyncWatch, P], None]) -> "Callable[Concatenate[Watch, P], None]":
    @functools.wraps(method)
    def edit(self: "Watch", /, *args: P.args, **keys: P.kwargs) -> None:
        self._loop.call(lambda: method(self._inner, *args, **keys))

    return edit


def _watch(method: Callable[Concatenate[AsyncClient, P], AsyncWatch]) -> "Callable[Concatenate[Client, P], Watch]":
    @functools.wraps(method)
    def watch(self: "Client", /, *args: P.args, **keys: P.kwargs) -> "Watch":
        return Watch(self._loop, self._loop.call(lambda: method(self._inner, *args, **keys)))

    return watch


class Watch:
    """AsyncWatch for code that blocks. One thread reads it, and any may edit or close it."""

    def __init__(self, loop: Loop, inner: AsyncWatch) -> None:
        self._loop, self._inner = loop, inner

    add = _edit(AsyncWatch.add)
    remove = _edit(AsyncWatch.remove)
    rescan = _edit(AsyncWatch.rescan)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        try:
            return self._loop.wait(self._inner.__anext__)
        except KeyboardInterrupt:
            self.close()  # A batch may have been on its way, and another read would pass over it.
            raise

    def close(self) -> None:
        with suppress(ClosedError):  # It was closed with its client.
            self._loop.wait(self._inner.aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Client:
    """AsyncClient for code that blocks. Threads may share it. It has a thread of its own until it is closed."""

    def __init__(
        self, servers: str | Sequence[str], *, token: str | Callable[[], str] | None = None, **options: Unpack[Options]
    ) -> None:
        fresh = functools.partial(asyncio.to_thread, token) if callable(token) else token
        self._inner = AsyncClient(servers, token=fresh, **options)
        self._loop = Loop(self._inner.aclose)

    status = _call(AsyncClient.status)
    fees = _call(AsyncClient.fees)
    broadcast = _call(AsyncClient.broadcast)
    get_transaction = _call(AsyncClient.get_transaction)
    history = _each(AsyncClient.history)
    watch = _watch(AsyncClient.watch)

    put_ledger = _call(AsyncClient.put_ledger)
    get_ledger = _call(AsyncClient.get_ledger)
    ledgers = _each(AsyncClient.ledgers)
    delete_ledger = _call(AsyncClient.delete_ledger)
    add_items = _call(AsyncClient.add_items)
    items = _each(AsyncClient.items)
    remove_items = _call(AsyncClient.remove_items)
    hand_out_address = _call(AsyncClient.hand_out_address)
    balance = _call(AsyncClient.balance)
    utxos = _each(AsyncClient.utxos)
    payments = _each(AsyncClient.payments)
    events = _call(AsyncClient.events)
    follow = _each(AsyncClient.follow)

    put_webhook = _call(AsyncClient.put_webhook)
    get_webhook = _call(AsyncClient.get_webhook)
    webhooks = _each(AsyncClient.webhooks)
    delete_webhook = _call(AsyncClient.delete_webhook)
    rotate_webhook_secret = _call(AsyncClient.rotate_webhook_secret)

    def close(self) -> None:
        """Closes the client's connections and watches. A call or a loop in another thread gets a ClosedError."""
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
