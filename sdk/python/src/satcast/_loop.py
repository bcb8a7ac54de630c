"""Runs asyncio code for callers that block."""

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import Awaitable, Callable

from ._json import T
from .errors import ClosedError


class Loop:
    """An event loop in a thread of its own, where a token is renewed while the caller's thread is busy."""

    def __init__(self, cleanup: Callable[[], Awaitable[None]]) -> None:
        self._loop, self._closing, self._pid = asyncio.new_event_loop(), asyncio.Event(), os.getpid()
        self._calls: set[asyncio.Task[object] | None] = set()
        self._lock, self.closed = threading.Lock(), False
        self._thread = threading.Thread(target=self._serve, args=[cleanup], name="satcast", daemon=True)
        self._thread.start()

    def _serve(self, cleanup: Callable[[], Awaitable[None]]) -> None:
        async def serve() -> None:
            await self._closing.wait()
            calls = [call for call in asyncio.all_tasks() if call in self._calls]
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)
            await cleanup()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve())

    def wait(self, start: Callable[[], Awaitable[T]]) -> T:
        async def call() -> T:
            if self._closing.is_set():
                raise ClosedError("the client is closed")
            self._calls.add(asyncio.current_task())
            try:
                return await start()
            finally:
                self._calls.discard(asyncio.current_task())

        if os.getpid() != self._pid:
            raise RuntimeError("a client does not survive a fork: make one in each process")
        with self._lock:
            if self.closed:
                raise ClosedError("the client is closed")
            future = asyncio.run_coroutine_threadsafe(call(), self._loop)
        try:
            return future.result()
        except concurrent.futures.CancelledError:
            raise ClosedError("the client is closed") from None
        finally:
            future.cancel()  # for a KeyboardInterrupt

    def call(self, function: Callable[[], T]) -> T:
        async def call() -> T:
            return function()

        return self.wait(call)

    def close(self) -> None:
        """Ends the calls that are under way, and waits for the thread."""
        with self._lock:
            if not self.closed and self._thread.is_alive():
                self._loop.call_soon_threadsafe(self._closing.set)
            self.closed = True
        self._thread.join()
