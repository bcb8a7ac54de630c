"""Failures that a real gateway cannot be made to have at will."""

import asyncio
import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.sync.server import serve as serve_websockets

import satcast
from satcast._gateways import Attempts, Gateways

FEES = 200, {"estimates": [], "minimum_sat_per_kvb": "1000", "source": "node"}
PAYMENT = {"status": "final", "kind": "received", "txid": "ab", "index": 0, "coinbase": False, "confirmations": 6}
EVENT = PAYMENT | {"payment_id": "p", "credited_sat": "5", "historic": False, "ledger": "a", "credit_sat": "5"}


def page(*numbers, end=None):
    events, end = [EVENT | {"seq": str(n), "id": f"id{n}"} for n in numbers], end or numbers[-1]
    return 200, {"events": events, "seq": str(end), "id": f"id{end}", "next_page": ""}


def test_a_call_goes_on_to_the_next_gateway_and_stays_there(serve, connect):
    first, second = serve(None, (500, "<html>")), serve((503, {"code": 14, "message": "draining"}), FEES, FEES)
    client = connect([first.url, second.url + "/prefix/"])
    assert client.fees().minimum_sat_per_kvb == client.fees().minimum_sat_per_kvb == 1000
    assert [len(first.requests), [r.path for r in second.requests]] == [2, ["/prefix/v1/fees"] * 3]


@pytest.mark.parametrize(
    ("answer", "error", "attempts"),
    [
        ((429, {"message": "slow down"}), satcast.RateLimitedError, 4),
        ((502, "bad gateway"), satcast.UnavailableError, 4),
        ((500, {"code": 13, "message": "damaged"}), satcast.ServerError, 1),
        ((403, {"code": 7, "message": "no"}), satcast.PermissionDeniedError, 1),
        ((302, ""), satcast.ProtocolError, 1),
        ((200, {}), satcast.ProtocolError, 1),
        ((200, "<html>"), satcast.ProtocolError, 1),
    ],
)
def test_a_call_is_retried_only_if_that_may_help(serve, connect, answer, error, attempts):
    server = serve(*[answer] * 9)
    with pytest.raises(error):
        connect(server.url).fees()
    assert len(server.requests) == attempts


def test_waits_double_with_each_round_and_heed_retry_after(serve, connect, monkeypatch):
    with pytest.raises(satcast.RateLimitedError) as limited:
        connect(serve((429, "", ("Retry-After", 7))).url, max_attempts=1).fees()
    waits = []

    async def note(wait):
        waits.append(wait)

    async def fail():
        attempts = Attempts(Gateways(["http://a", "http://b"], None, min_backoff=1, max_backoff=4), None)
        for error in [*[satcast.UnavailableError("")] * 8, limited.value]:
            await attempts.move_on(error)

    monkeypatch.setattr(asyncio, "sleep", note)
    asyncio.run(fail())
    assert all(most / 2 <= wait < most for wait, most in zip(waits[:8], [1, 1, 2, 2, 4, 4, 4, 4], strict=True))
    assert waits[8] == 7


def test_a_retry_repeats_a_webhooks_secret(serve, connect):
    server = serve(None, (400, ""))
    with pytest.raises(satcast.BadRequestError):
        connect(server.url).put_webhook("a", "https://shop.example")
    first, second = (json.loads(request.body)["initial_secret"] for request in server.requests)
    assert first == second


@pytest.mark.parametrize("answer", [page(3), page(1), page(2, 2, end=3), page(2, end=3), page(end=2)])
def test_a_feed_with_a_gap_or_a_repeat_is_refused(serve, connect, answer):
    with pytest.raises(satcast.ProtocolError, match="from event 1"):
        next(connect(serve(answer).url).follow("a", after=1, after_id="id1"))


def test_a_feed_outlasts_its_token_but_not_a_refusal(serve, connect):
    server = serve(page(1), (401, "expired"), page(2), (401, "expired"), (401, "revoked"))
    tokens = iter("abcde")
    events = connect(server.url, token=lambda: next(tokens)).follow("a")
    assert [next(events).seq, next(events).seq] == [1, 2]
    with pytest.raises(satcast.UnauthenticatedError, match="revoked"):
        next(events)
    assert "after=1&after_id=id1" in server.requests[2].path
    assert server.requests[2].headers["Authorization"] == "Bearer c"


@pytest.mark.parametrize(
    ("ending", "session", "error", "attempts"),
    [
        (1012, None, satcast.UnavailableError, 3),
        (4409, None, satcast.UnavailableError, 3),
        (4409, "till", satcast.SessionReplacedError, 1),
        (1011, None, satcast.ServerError, 1),
        (1009, None, satcast.BadRequestError, 1),
        ("<html>", None, satcast.ProtocolError, 1),
    ],
)
def test_a_watch_reconnects_only_if_that_may_help(stack, connect, ending, session, error, attempts):
    paths = []

    def end(socket):
        paths.append(socket.request.path)
        socket.recv()
        socket.send(ending) if isinstance(ending, str) else socket.close(ending)

    pool = stack.enter_context(ThreadPoolExecutor())
    server = stack.enter_context(serve_websockets(end, "127.0.0.1", 0))
    pool.submit(server.serve_forever)
    with pytest.raises(error):
        next(connect(f"http://127.0.0.1:{server.socket.getsockname()[1]}", max_attempts=3).watch(session=session))
    names, ages = zip(*(path.split("%3A") for path in paths), strict=True)
    assert [len(set(names)), ages[0], len(set(ages))] == [1, "0", attempts]


def test_a_watch_that_finds_its_session_taken_ends(serve, connect):
    with pytest.raises(satcast.SessionReplacedError, match="session replaced"):
        next(connect(serve((503, ""), (409, "session replaced")).url).watch(session="till"))


@pytest.mark.parametrize("stream", ["watch", "follow"])
def test_closing_ends_a_loop_in_another_thread(serve, connect, stream):
    server = serve()
    client = connect(server.url, min_backoff=3600)
    with ThreadPoolExecutor() as pool:
        loop = pool.submit(list, getattr(client, stream)("a"))
        server.asked.wait()
        client.close()
        assert isinstance(loop.exception(), satcast.ClosedError)
    assert "satcast" not in [thread.name for thread in threading.enumerate()]
    with pytest.raises(satcast.ClosedError):
        client.status()


def test_an_interrupted_watch_is_closed(serve, connect, stack):
    # A shell's background job inherits an ignored SIGINT.
    stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    server = serve()
    watch = connect(server.url, min_backoff=3600).watch()
    with ThreadPoolExecutor() as pool:

        def interrupt():
            server.asked.wait()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        with pytest.raises(KeyboardInterrupt):
            pool.submit(interrupt), next(watch)
    with pytest.raises(satcast.ClosedError):
        watch.add("a")


def test_a_client_refuses_to_hang_after_a_fork(serve, connect, monkeypatch):
    client = connect(serve(FEES).url)
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(RuntimeError, match="fork"):
        client.fees()
