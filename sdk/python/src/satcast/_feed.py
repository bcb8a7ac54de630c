from collections.abc import AsyncIterator

from ._calls import Caller
from ._gateways import Attempts
from ._json import given
from ._ledgers import ledger_path
from .errors import ProtocolError, UnauthenticatedError, UnavailableError
from .types import EventsResponse, LedgerEvent

POLL = 10
"""The seconds after which a quiet feed answers anyway, which shows that the gateway is alive."""


class FeedCalls(Caller):
    async def events(
        self, ledger: str | None, *, after: int = 0, after_id: str = "", wait: int = 0, limit: int | None = None
    ) -> EventsResponse:
        """Reads one page of a ledger's feed, or with None of the tenant's. It waits up to `wait` s for an event."""
        keys = given(after=after, after_id=after_id, wait=wait, limit=limit)
        return _unbroken(await self._call(EventsResponse, "GET", _path(ledger), keys), after)

    async def follow(self, ledger: str | None, *, after: int = 0, after_id: str = "") -> AsyncIterator[LedgerEvent]:
        """Gives each event of a ledger's feed, or with None of the tenant's, once and in order, and never ends.

        `after` and `after_id` are the `seq` and `id` of the last event that you have stored.
        """
        path, attempts, wait = _path(ledger), Attempts(self._gateways, None), 0
        while True:
            keys = given(after=after, after_id=after_id, wait=wait)
            try:
                page = await self._attempt(
                    EventsResponse, "GET", attempts.url + path, keys, wait + self._gateways.silence
                )
            except UnavailableError as error:
                await attempts.move_on(error)
                continue
            except UnauthenticatedError:
                if not (wait and self._gateways.renews):
                    raise
                wait = 0  # The token may have expired during the poll. A call that does not wait will tell.
                continue
            for event in _unbroken(page, after).events:
                yield event
            after, after_id, wait, attempts.failures = page.seq, page.id, POLL, 0


def _path(ledger: str | None) -> str:
    return "/v1/events" if ledger is None else ledger_path(ledger, "/events")


def _unbroken(page: EventsResponse, after: int) -> EventsResponse:
    """Refuses events that do not follow the place, since some would be credited twice or never."""
    end = after + len(page.events)
    if page.seq != end or [event.seq for event in page.events] != list(range(after + 1, end + 1)):
        raise ProtocolError(f"the feed's answer does not go on from event {after}")
    return page
