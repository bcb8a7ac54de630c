"""What the model leaves out: sizes, waits, and refusals that end a watch."""

import json

import pytest

from satcast import Checkpoint, Outpoint, ProtocolError, Range, RefusedError, Transaction, Wallet, _assurance
from satcast._assurance import Assurance

CURSOR = {"height": 9, "tx_index": 0, "mempool_seq": 1, "instance_id": "2", "block_hash": "ab"}


def tell(watch, category, time=0, **body):
    return watch.receive({"cursor": CURSOR, "body": {"category": category, **body}}, time)


def answer(watch, control, time=0, applied=True, skipped=0):
    if applied and control["type"] == "assure":
        tell(watch, "set_cursor_result", outcome="accepted")
    tell(watch, "ack", time, request_id=control["request_id"], applied=applied, skipped=skipped, error="why")


def settle(watch):
    sent = []
    while control := watch.outgoing(0):
        sent.append(control)
        answer(watch, control)
    return sent


def watching(*items, checkpoint=None):
    watch = Assurance(checkpoint, lambda _: 0.5)
    watch.add(items)
    return watch


def test_every_control_fits_a_gateways_limit():
    addresses = [f"{n:090}" for n in range(4001)]
    outpoints = [Outpoint(f"{n:064}", 2**32 - 1) for n in range(4001)]
    mixed = [item for pair in zip(addresses, outpoints, strict=True) for item in pair]
    sent = settle(watching(*mixed, Transaction("00" * 32)))
    assert len(sent) == 8
    assert max(len(json.dumps(control)) for control in sent) < 256 << 10
    assert [address for control in sent for address in control.get("addresses", [])] == addresses
    assert sent[-1]["type"] == "assure"


def test_a_rate_limited_add_waits_and_is_refused_the_tenth_time():
    watch = watching("a")

    def limit(time):
        control = watch.outgoing(time)
        tell(watch, "watch_add_rejected", reason="rate_limited", retry_after_secs=3)
        answer(watch, control, time, applied=False)

    for time in range(0, 27, 3):
        limit(time)
        assert watch.outgoing(time + 2.9) is None
    with pytest.raises(RefusedError) as refusal:
        limit(27)
    assert refusal.value.reason == "rate_limited"


def test_a_skipped_item_is_a_refusal():
    watch = watching(Transaction("nonsense"))
    with pytest.raises(RefusedError, match=r"malformed.*why"):
        answer(watch, watch.outgoing(0), skipped=1)


def test_a_wallet_that_cannot_grow_ends_the_watch():
    watch = watching(Wallet("w"))
    settle(watch)
    tell(watch, "watch_add_rejected", reason="quota_exceeded")
    with pytest.raises(RefusedError, match="quota_exceeded"):
        tell(watch, "descriptor_range", descriptor="w", short=True, error="full")


def test_a_wallet_that_was_left_out_is_searched_when_it_returns():
    watch = watching(checkpoint=Checkpoint(Checkpoint.after(5).cursor, {"w": Range(watched=70, since=3, gap=20)}))
    settle(watch)
    watch = watching(Wallet("w"), checkpoint=tell(watch, "checkpoint", live=True).checkpoint)
    assert settle(watch)[-1].items() >= {"type": "add_descriptor", "from_height": 3, "gap_limit": 70}.items()


def test_events_that_wait_for_a_batch_are_bounded(monkeypatch):
    monkeypatch.setattr(_assurance, "MAX_EVENTS", 1)
    watch = watching()
    settle(watch)
    tell(watch, "rewound")
    with pytest.raises(ProtocolError, match="over 1 events"):
        tell(watch, "rewound")


def test_what_comes_before_assure_is_accepted_is_ignored():
    watch = watching("a")
    tell(watch, "txid_matched", display_txid="cd", confirmed=False, block_time=None, fee=1)
    settle(watch)
    assert tell(watch, "checkpoint", live=True).events == []


def test_a_batch_that_overtakes_an_add_is_not_live_and_says_where_the_wallet_starts():
    watch = watching(checkpoint=Checkpoint.after(9))
    settle(watch)
    watch.add([Wallet("w")])
    watch.outgoing(0)
    batch = tell(watch, "checkpoint", live=True)
    assert (batch.live, batch.checkpoint.ranges["w"].since) == (False, 10)


def test_an_add_that_is_too_old_keeps_its_debt_through_a_catch_up():
    watch = watching(checkpoint=Checkpoint.after(9))
    settle(watch)
    watch.add(["a"])
    control = watch.outgoing(0)
    tell(watch, "watch_add_rejected", reason="too_old")
    answer(watch, control, applied=False)
    assert tell(watch, "checkpoint", live=False)
    assert not watch.receive({"cursor": CURSOR | {"height": 12}, "body": {"category": "checkpoint", "live": True}}, 0)
    assert settle(watch)[-1].items() >= {"type": "rescan_blocks", "from_height": 10, "to_height": 12}.items()
