"""Every call and every kind of item, against the real binary. TestPythonSDK in integration/ starts it and runs this."""

import json
import os
from types import SimpleNamespace

import httpx
import pytest

import satcast


@pytest.fixture
def scene():
    """In the tip, `paid` has given `shop` 1000 and 2000. `sweep` spends the 1000, and has not been sent."""
    return SimpleNamespace(**json.loads(os.environ["SCENE"]))


@pytest.fixture
def client(connect, scene):
    return connect(scene.server)


def mine(scene):
    call = {"id": 1, "method": "generatetoaddress", "params": [1, scene.miner]}
    return httpx.post(scene.rpc, json=call, auth=tuple(scene.cookie.split(":"))).json()["result"][0]


def until(watch, count):
    """Returns the events up to a live batch, once there are that many beside Rewound."""
    events = []
    for batch in watch:
        events += [event for event in batch.events if not isinstance(event, satcast.Rewound)]
        if batch.live and len(events) >= count:
            return events


def test_the_chain(client, scene):
    status = client.status()
    assert (status.network, status.height, status.features.address_index) == ("regtest", scene.height, True)
    assert [estimate.blocks for estimate in client.fees().estimates] == [1, 2, 3, 6, 12, 24, 144]
    assert client.get_transaction(scene.paid, block_hash=status.block_hash).height == scene.height
    assert client.broadcast(scene.sweep, dry_run=True).dry_run
    assert len(client.broadcast(*scene.package, dry_run=True).txids) == 2
    with pytest.raises(satcast.BadRequestError, match="fee"):
        client.broadcast(scene.sweep, max_sat_per_kvb=1)
    with pytest.raises(satcast.NotFoundError):
        client.get_transaction("00" * 32)
    pages = list(client.history(scene.shop, scene.wallet, gap=5, from_height=1, limit=1))
    assert [payment.amount_sat for page in pages for payment in page.payments] == [1000, 2000]
    assert pages[-1].balance.confirmed_sat == 3000


@pytest.mark.parametrize("name", [".", "..", "a/../b", "a:b", "%2F ?#&+", "é\n€"])
def test_a_name_is_any_text(client, name):
    assert client.put_ledger(name).name == name
    assert client.events(name).seq == 0
    client.delete_ledger(name)
    with pytest.raises(satcast.NotFoundError):
        client.get_ledger(name)


def test_a_ledger_and_its_webhook(client, scene, serve):
    label, receiver = "a&b=c #é", serve((200, ""))
    ledger = client.put_ledger("shop", confirmations=1, gap=3, min_credit_sat=1500, idle_days=9)
    assert (ledger.confirmations, ledger.gap, ledger.min_credit_sat, ledger.idle_days) == (1, 3, 1500, 9)
    assert client.add_items("shop", {scene.shop: label, scene.wallet: ""}, from_height=1, credit_history=True) == 2
    with pytest.raises(satcast.ConflictError):
        client.add_items("shop", {scene.shop: "another"})
    feed = client.follow("shop")
    events = [next(feed), next(feed)]
    assert {(e.label, e.amount_sat, e.credit_sat) for e in events} == {(label, 1000, 0), (label, 2000, 2000)}
    assert client.events("shop", after=1, after_id=events[0].id, wait=1, limit=1).events == events[1:]
    assert next(client.follow(None)).payment_id == events[0].payment_id

    assert [client.balance("shop", label=each).confirmed_sat for each in (label, "")] == [3000, 0]
    assert client.balance("shop", address=scene.shop).confirmed_sat == 3000
    assert [len(page.utxos) for page in client.utxos("shop", label=label, limit=1)][:2] == [1, 1]
    assert [len(page.payments) for page in client.payments("shop", address=scene.shop, limit=1)][:2] == [1, 1]
    assert [item.label for page in client.items("shop", limit=1) for item in page.items] == [label, ""]
    assert [each.name for page in client.ledgers(limit=1) for each in page.ledgers] == ["shop"]
    while not client.get_ledger("shop").in_sync:
        assert not client.events("shop", after=2, after_id=events[1].id, wait=1).events
    assert client.hand_out_address("shop", "bob", descriptor=scene.wallet).derivation_index == 0
    assert client.remove_items("shop", scene.shop) == 1

    hook = client.put_webhook("a/b", receiver.url, ledger="shop", statuses=["final"], after=1, after_id=events[0].id)
    receiver.asked.wait()
    request = receiver.requests[0]
    assert satcast.verify_webhook(hook.secret, request.body, request.headers).events == events[1:]
    assert client.rotate_webhook_secret("a/b", overlap_seconds=0).secret not in (None, hook.secret)
    assert client.get_webhook("a/b").statuses == ["final"]
    assert [each.name for page in client.webhooks(limit=1) for each in page.webhooks] == ["a/b"]
    client.delete_webhook("a/b")
    with pytest.raises(satcast.NotFoundError):
        client.get_webhook("a/b")


def test_where_a_watch_starts(client, scene):
    def amounts(watch):
        with watch:
            return sorted(event.amount_sat for event in until(watch, 0))

    assert amounts(client.watch(scene.shop, checkpoint=satcast.Checkpoint.after(scene.height - 1))) == [1000, 2000]
    after_history = satcast.Checkpoint(next(client.history(scene.shop)).cursor)
    assert amounts(client.watch(scene.shop, checkpoint=after_history)) == []

    stranger = satcast.Checkpoint.loads(after_history.dumps().replace(after_history.cursor.block_hash, "ab" * 32))
    with pytest.raises(satcast.RefusedError) as refusal:
        next(client.watch(checkpoint=stranger))
    assert refusal.value.reason == "unknown_block"
    watch = client.watch(scene.shop, checkpoint=satcast.Checkpoint(refusal.value.head))
    next(watch)
    watch.rescan(0)
    assert set(amounts(watch)) == {1000, 2000}


def test_every_kind_of_item(client, scene):
    coin, single = satcast.Outpoint(scene.paid, 0), satcast.Wallet(f"addr({scene.shop})")
    sweep = satcast.Transaction(client.broadcast(scene.sweep).txid)
    watch = client.watch(coin, sweep, single)
    pending = {type(event): event for event in until(watch, 3)}
    assert {(event.txid, event.height) for event in pending.values()} == {(sweep.txid, None)}
    assert pending[satcast.OutpointSpent].outpoint == pending[satcast.ScriptMatched].spent == coin
    assert pending[satcast.ScriptMatched].derivations == [satcast.Derivation(single.descriptor, 0, 0)]

    watch.remove(coin, single)
    removals = (event.items for batch in watch for event in batch.events if isinstance(event, satcast.Removed))
    assert [next(removals), next(removals)] == [[coin], [single]]
    block = mine(scene)
    mined = next(event for batch in watch for event in batch.events if getattr(event, "height", None))
    assert (type(mined), mined.height, mined.block_hash) == (satcast.TransactionMatched, scene.height + 1, block)
