from collections.abc import Awaitable, Callable, Sequence
from typing import Self, Unpack

from ._chain import ChainCalls
from ._feed import FeedCalls
from ._gateways import Gateways, Options
from ._ledgers import LedgerCalls
from ._watch import AsyncWatch
from ._webhooks import WebhookCalls
from .errors import ClosedError
from .events import Checkpoint
from .items import Item


class AsyncClient(ChainCalls, LedgerCalls, FeedCalls, WebhookCalls):
    """A client for asyncio. `servers` has the HTTP address of one gateway or of several.

    `token` is a secret, or a function that gives a fresh signed token.
    """

    def __init__(
        self,
        servers: str | Sequence[str],
        *,
        token: str | Callable[[], Awaitable[str]] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(Gateways(servers, token, **options))
        self._watches: set[AsyncWatch] = set()

    def watch(self, *items: Item, checkpoint: Checkpoint | None = None, session: str | None = None) -> AsyncWatch:
        """Returns an assured watch, which goes on from your last checkpoint, or else starts now.

        With a `session`, it ends an earlier watch of that name, and has its quota at once.
        """
        if self._http.is_closed:
            raise ClosedError("the client is closed")
        watch = AsyncWatch(self._gateways, checkpoint, session, self._watches.discard)
        watch.add(*items)
        self._watches.add(watch)
        return watch

    async def aclose(self) -> None:
        """Closes the client's connections and watches."""
        await self._http.aclose()
        for watch in list(self._watches):
            await watch.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
