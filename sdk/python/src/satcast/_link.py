"""One WebSocket to a gateway, and the renewal of its token."""

import asyncio
import base64
import json
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self
from urllib.parse import urlencode

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from ._gateways import Gateways, authorization, error_of, log
from ._json import Object, decode, reading
from .errors import BadRequestError, SatcastError, ServerError, SessionReplacedError, UnavailableError

HEARTBEATS = 4
MAX_EVENT_BYTES = 64 << 20
MIN_RENEWAL = 0.25
"""It paces the renewals of a token that is about to expire."""
_REPLACED = 4409
# 1008, for a token that has ended, is not here: the next opening tries a fresh one, or says why it is refused.
_FINAL_CLOSES: dict[int, type[SatcastError]] = {1009: BadRequestError, 1011: ServerError}


class Session:
    """Gives all of a watch's connections one name, so that each ends the last and has its quota."""

    def __init__(self, name: str | None) -> None:
        if name is not None and not re.fullmatch(r"[!-~]{1,128}", name):
            raise ValueError("a session's name is 1 to 128 printable ASCII characters, without spaces")
        self._name, self._id = name, secrets.token_hex(16)
        self._started, self._age = 0.0, -1

    def next_attempt(self) -> Object:
        """The age lets a gateway refuse an attempt that a later one has overtaken."""
        now = time.time()  # which goes on while the machine sleeps
        self._started = self._started or now
        self._age = max(self._age + 1, int((now - self._started) * 1000))
        return {"session": self._name or self._id, "session_attempt": f"{self._id}:{self._age}"}

    def replaced(self, cause: str) -> SatcastError:
        # Nobody else knows a random name, so a proxy has repeated the request.
        return SessionReplacedError(cause) if self._name else UnavailableError(cause)


class Link:
    def __init__(self, socket: ClientConnection, gateways: Gateways, session: Session, token: str | None) -> None:
        self._socket, self._gateways, self._session = socket, gateways, session
        # A task of its own, since the caller's loop may take any time.
        self._renewal = asyncio.create_task(self._renew(token if gateways.renews else None))

    @classmethod
    async def open(cls, gateways: Gateways, url: str, session: Session) -> Self:
        token = await gateways.token()
        query = urlencode({"categories": HEARTBEATS} | session.next_attempt())
        with _failures(session):
            socket = await connect(
                f"ws{url.removeprefix('http')}/ws?{query}",
                additional_headers=authorization(token),
                ssl=gateways.ssl if url.startswith("https") else None,
                open_timeout=gateways.silence,
                ping_interval=None,  # Heartbeats do that job, and a pong would wait behind unread events.
                max_size=MAX_EVENT_BYTES,
                max_queue=16,  # Then reading pauses, which holds the gateway back.
            )
        return cls(socket, gateways, session, token)

    async def close(self) -> None:
        self._socket.transport.abort()  # A closing handshake would wait for a gateway that may be dead.
        self._renewal.cancel()
        await asyncio.wait([self._renewal])
        await self._socket.wait_closed()

    async def send(self, control: Object) -> None:
        with _failures(self._session):
            async with asyncio.timeout(self._gateways.silence):
                await self._socket.send(json.dumps(control, separators=(",", ":")))

    async def receive(self) -> Object:
        while True:
            with _failures(self._session):
                async with asyncio.timeout(self._gateways.silence):
                    frame = await self._socket.recv()
            with reading("an event"):
                message = decode(dict, json.loads(frame))
                body = message["body"]
                if body["category"] != "ack" or body["request_id"]:
                    return message
                log.warning("the token was not renewed: %s", body["error"])  # Only a renewal has no id.

    async def _renew(self, token: str | None) -> None:
        """Sends a fresh token whenever half of what was left of the last one's life has passed."""
        while token and (expiry := expiry_of(token)):
            left = expiry - time.time()
            # The gateway would have ended the stream of an expired token, so this clock is ahead.
            await asyncio.sleep(max(left / 2, MIN_RENEWAL) if left > 0 else self._gateways.max_backoff)
            try:
                token = await self._gateways.token()
                await self.send({"type": "authenticate", "token": token})
            except SatcastError as error:
                log.warning("the token was not renewed: %s", error)


def expiry_of(token: str) -> float | None:
    """Returns None unless the token is a JWT that has one."""
    try:
        _, claims, _ = token.split(".")
        return float(json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


@contextmanager
def _failures(session: Session) -> Iterator[None]:
    try:
        yield
    except InvalidStatus as error:
        status, cause = error.response.status_code, error.response.body.decode(errors="replace").strip()
        if status == 409:
            raise session.replaced(cause) from error
        raise error_of(status, cause, "".join(error.response.headers.get_all("Retry-After")[:1])) from error
    except ConnectionClosed as error:
        code, cause = error.rcvd.code if error.rcvd else 0, f"the stream has ended: {error}"
        raise (session.replaced if code == _REPLACED else _FINAL_CLOSES.get(code, UnavailableError))(cause) from error
    except TimeoutError as error:
        raise UnavailableError("the gateway has gone silent") from error
    except (OSError, EOFError, WebSocketException) as error:
        raise UnavailableError(f"no connection: {error!r}") from error
