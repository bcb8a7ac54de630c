"""Makes calls of the request API."""

from collections.abc import AsyncIterator
from typing import Protocol, TypeVar
from urllib.parse import quote

import httpx

from ._gateways import Attempts, Gateways, authorization, error_of
from ._json import Object, T, decode, reading
from .errors import ClosedError, SatcastError, ServerError, UnavailableError

ROUNDS = 4
"""How often a call tries each gateway, unless max_attempts says otherwise."""
TIMEOUT = 130
"""It outlasts a gateway's own."""


class _Page(Protocol):
    @property
    def next_page(self) -> str: ...


Page = TypeVar("Page", bound=_Page)


def segment(name: str) -> str:
    """Makes any text one segment of a path. Dots are escaped too, since httpx would resolve `..`."""
    if not name:
        raise ValueError("a name must not be empty")
    return quote(name, safe="").replace(".", "%2E")


class Caller:
    def __init__(self, gateways: Gateways) -> None:
        self._gateways = gateways
        self._http = httpx.AsyncClient(verify=gateways.ssl)

    async def _call(self, answer: type[T], method: str, path: str, keys: Object | None = None) -> T:
        """Retries what may pass, since every call is safe to repeat."""
        attempts = Attempts(self._gateways, ROUNDS * len(self._gateways.urls))
        while True:
            try:
                return await self._attempt(answer, method, attempts.url + path, keys, TIMEOUT)
            except UnavailableError as error:
                await attempts.move_on(error)

    async def _pages(self, answer: type[Page], method: str, path: str, keys: Object) -> AsyncIterator[Page]:
        while True:
            page = await self._call(answer, method, path, keys)
            yield page
            if not page.next_page:
                return
            keys = keys | {"page": page.next_page}

    async def _attempt(self, answer: type[T], method: str, url: str, keys: Object | None, patience: float) -> T:
        headers = authorization(await self._gateways.token())
        if self._http.is_closed:
            raise ClosedError("the client is closed")
        query, body = (keys, None) if method == "GET" else (None, keys)
        timeout = httpx.Timeout(patience, connect=self._gateways.silence)
        try:
            response = await self._http.request(method, url, params=query, json=body, headers=headers, timeout=timeout)
        except httpx.RequestError as error:
            raise UnavailableError(f"no answer: {error!r}") from error
        if response.status_code != 200:
            raise _error_of(response)
        with reading("the answer"):
            return decode(answer, response.json())


def _error_of(response: httpx.Response) -> SatcastError:
    try:
        body = response.json()
        message, from_gateway = str(body["message"]), "code" in body
    except (KeyError, TypeError, ValueError):
        message, from_gateway = response.text, False
    if response.status_code == 500 and from_gateway:
        return ServerError(message)
    return error_of(response.status_code, message, response.headers.get("Retry-After", ""))
