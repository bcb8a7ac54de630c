import time
from collections.abc import Callable
from typing import Self

from ._assurance import Assurance
from ._controls import NEVER
from ._gateways import Attempts, Gateways
from ._json import reading
from ._link import Link, Session
from .errors import ClosedError, UnavailableError
from .events import Batch, Checkpoint
from .items import Item, canonical

_FIRST_TIME = 500_000_000
"""From here on, Bitcoin takes a number for a time and not a height."""


class AsyncWatch:
    """An assured watch: an iterator of batches, which connects when it is read, and reconnects by itself.

    Asking for the next batch says that you have committed the last one. An error or a cancellation closes it.
    """

    def __init__(
        self, gateways: Gateways, checkpoint: Checkpoint | None, session: str | None, on_close: Callable[[object], None]
    ) -> None:
        self._gateways, self._session, self._on_close = gateways, Session(session), on_close
        self._assurance = Assurance(checkpoint, gateways.backoff)
        self._attempts = Attempts(gateways, None)
        self._link: Link | None = None
        self._closed = self._reading = False

    def add(self, *items: Item, from_height: int | None = None) -> None:
        """Watches items in the mempool and in every block after the last batch, or else from a height on.

        It returns at once. The next batch has all the matches that `from_height` asks for.
        """
        self._check_open()
        self._assurance.add([canonical(item) for item in items], NEVER if from_height is None else _height(from_height))

    def remove(self, *items: Item) -> None:
        """Stops watching items, and forgets a wallet's range."""
        self._check_open()
        self._assurance.remove([canonical(item) for item in items])

    def rescan(self, from_height: int) -> None:
        """Matches all items against every block from a height on. The next batch has the matches."""
        self._check_open()
        self._assurance.rescan(_height(from_height))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Batch:
        if self._reading:
            raise RuntimeError("the watch is being read already")
        self._reading = True
        try:
            while True:
                try:
                    return await self._next_batch()
                except UnavailableError as error:
                    await self._hang_up()
                    self._check_open()
                    await self._attempts.move_on(error)
        except BaseException:
            await self.aclose()
            raise
        finally:
            self._reading = False

    async def _next_batch(self) -> Batch:
        self._check_open()
        if self._link is None:
            self._link = await Link.open(self._gateways, self._attempts.url, self._session)
            self._assurance.reconnect()
        link = self._link
        # A heartbeat comes every second, so an edit or a retry needs no timer of its own.
        while True:
            self._check_open()
            if control := self._assurance.outgoing(time.monotonic()):
                await link.send(control)
            message = await link.receive()
            with reading("an event"):
                if message["body"]["category"] in ("heartbeat", "checkpoint"):
                    self._attempts.failures = 0
                if batch := self._assurance.receive(message, time.monotonic()):
                    return batch

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedError("the watch is closed")

    async def _hang_up(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.close()

    async def aclose(self) -> None:
        self._closed = True
        self._on_close(self)
        await self._hang_up()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _height(height: int) -> int:
    if not 0 <= height < _FIRST_TIME:
        raise ValueError("from_height must be a block's height, and not a time")
    return height
