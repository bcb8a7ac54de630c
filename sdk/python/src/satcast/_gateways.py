"""Where the gateways are, what admits a client, and how failures are retried."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable, Sequence
from ssl import SSLContext, create_default_context
from typing import TypedDict
from urllib.parse import urlsplit

from . import errors

log = logging.getLogger("satcast")

_FINAL_STATUSES: dict[int, type[errors.SatcastError]] = {
    400: errors.BadRequestError,
    401: errors.UnauthenticatedError,
    403: errors.PermissionDeniedError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    410: errors.FeedGoneError,
    413: errors.BadRequestError,
}


class Options(TypedDict, total=False):
    """A client's options. Times are in seconds, and the README has the defaults."""

    ssl: SSLContext
    allow_plaintext_token: bool
    min_backoff: float
    max_backoff: float
    max_attempts: int
    silence: float


class Gateways:
    def __init__(
        self,
        servers: str | Sequence[str],
        token: str | Callable[[], Awaitable[str]] | None,
        *,
        ssl: SSLContext | None = None,
        allow_plaintext_token: bool = False,
        min_backoff: float = 0.5,
        max_backoff: float = 30,
        max_attempts: int | None = None,
        silence: float = 30,
    ) -> None:
        self.urls = [url.rstrip("/") for url in ([servers] if isinstance(servers, str) else servers)]
        parts = [urlsplit(url) for url in self.urls]
        if not parts or any(p.scheme not in ("http", "https") or not p.hostname or p.port == 0 for p in parts):
            raise ValueError("give each server as http://HOST:PORT or https://HOST:PORT, with any path prefix")
        if any(p.username is not None or p.query or p.fragment for p in parts):
            raise ValueError("a server's URL takes no user, query or fragment")
        if token is not None and not allow_plaintext_token and any(p.scheme == "http" for p in parts):
            raise ValueError("the token would be sent in plaintext: use https, or set allow_plaintext_token")
        if min(min_backoff, max_backoff, silence, 1 if max_attempts is None else max_attempts) <= 0:
            raise ValueError("times and limits must be above 0")
        self.urls = [p.geturl() for p in parts]
        self._token = _checked(token) if isinstance(token, str) else token
        self.renews = callable(token)
        self.ssl = ssl or create_default_context()
        self.min_backoff, self.max_backoff = min_backoff, max(min_backoff, max_backoff)
        self.max_attempts, self.silence = max_attempts, silence
        # The one to try first. It is shared, so that not every call has to find that a gateway is dead.
        self.preferred = 0

    async def token(self) -> str | None:
        if not callable(self._token):
            return self._token
        try:
            async with asyncio.timeout(self.silence):
                return _checked(await self._token())
        except Exception as error:
            raise errors.UnavailableError(f"no fresh token: {error!r}") from error

    def backoff(self, rounds: int) -> float:
        """The jitter keeps a dead gateway's clients from reaching the next one together."""
        return min(self.min_backoff * 2.0 ** min(rounds, 64), self.max_backoff) * random.uniform(0.5, 1)


def _checked(token: str) -> str:
    if not (token and token.isascii() and token.isprintable() and token == token.strip()):
        raise ValueError("the token is empty, has a line break or an outer space, or is not printable ASCII")
    return token


def authorization(token: str | None) -> dict[str, str]:
    return {} if token is None else {"Authorization": f"Bearer {token}"}


class Attempts:
    """Takes one call or stream from gateway to gateway."""

    def __init__(self, gateways: Gateways, limit: int | None) -> None:
        self._gateways, self._limit = gateways, gateways.max_attempts or limit
        self._turn = gateways.preferred
        self.failures = 0

    @property
    def url(self) -> str:
        return self._gateways.urls[self._turn]

    async def move_on(self, error: errors.UnavailableError) -> None:
        """Waits, and turns to the next gateway. It raises the error if that was the last attempt."""
        gateways, failed = self._gateways, self.url
        wait = max(error.retry_after, gateways.backoff(self.failures // len(gateways.urls)))
        self.failures += 1
        self._turn = gateways.preferred = (self._turn + 1) % len(gateways.urls)
        if self._limit is not None and self.failures >= self._limit:
            raise error
        log.warning("%s: %s; trying again in %.2f s", failed, error, wait)
        await asyncio.sleep(wait)


def error_of(status: int, message: str, retry_after: str) -> errors.SatcastError:
    """Returns the error for an HTTP status, which may be a proxy's."""
    message = f"{message.strip()[:1000]} (HTTP {status})"
    wait = float(retry_after) if retry_after.isdecimal() else 0
    if status == 429:
        return errors.RateLimitedError(message, wait)
    if status == 408 or status >= 500:
        return errors.UnavailableError(message, wait)
    return _FINAL_STATUSES.get(status, errors.ProtocolError)(message)
