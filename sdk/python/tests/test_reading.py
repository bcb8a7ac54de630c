"""Reading what servers and callers give."""

import base64
import dataclasses
import json
from datetime import UTC, datetime, timedelta

import pytest
import standardwebhooks
from hypothesis import given, settings
from hypothesis import strategies as st

import satcast
from satcast import types
from satcast._json import decode, reading
from satcast._link import expiry_of
from satcast.items import canonical

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
keys = st.sampled_from(["events", "seq", "id", "next_page", "exp"])
any_json = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8)
uint64 = st.integers(0, 2**64 - 1)


@seeded
@given(uint64, uint64, st.dictionaries(st.text(), st.builds(satcast.Range)))
def test_a_checkpoint_survives_storage(seq, instance, ranges):
    cursor = types.Cursor(height=1, tx_index=2**32 - 1, mempool_seq=seq, instance_id=instance, block_hash="ab")
    checkpoint = satcast.Checkpoint(cursor, ranges)
    assert satcast.Checkpoint.loads(checkpoint.dumps()) == checkpoint
    assert json.loads(checkpoint.dumps())["cursor"]["instance_id"] == str(instance)


@seeded
@given(any_json)
def test_other_json_is_no_checkpoint(value):
    with pytest.raises(ValueError, match="not a checkpoint"):
        satcast.Checkpoint.loads(json.dumps(value))


@seeded
@given(st.builds(types.GetBalanceResponse), st.sampled_from(["confirmed_sat", "seq"]), any_json)
def test_an_answer_is_read_exactly_or_not_at_all(balance, key, junk):
    sent = {name: str(value) for name, value in dataclasses.asdict(balance).items()} | {"a newer key": junk}
    assert decode(types.GetBalanceResponse, sent) == balance
    del sent[key]
    for broken in [sent, *(sent | {key: value} for value in (None, True, 1.5, "1.5", [junk]))]:
        with pytest.raises(satcast.ProtocolError), reading("it"):
            decode(types.GetBalanceResponse, broken)


@seeded
@given(any_json, st.integers(1, 2**40), st.text())
def test_only_a_jwt_has_an_expiry(claims, expiry, text):
    def jwt(claims):
        return "a." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".c"

    assert expiry_of(jwt({"exp": expiry, "sub": text})) == expiry
    assert expiry_of(jwt({"sub": claims})) is None
    assert expiry_of(jwt([claims])) is None
    assert expiry_of(f"a.{text}.c") is None


def test_an_item_has_one_spelling():
    assert canonical("BCRT1QAB") == "bcrt1qab"
    assert canonical("1ABC") == "1ABC"
    assert canonical(satcast.Outpoint("AB", 1)) == satcast.Outpoint("ab", 1)
    with pytest.raises(TypeError, match="list"):
        canonical(["bcrt1qab"])


def test_a_webhook_is_refused_unless_it_is_signed_and_recent():
    secret, body = "whsec_" + "A" * 32, b'{"data":{"events":[]}}'

    def headers(age=timedelta()):
        sent = datetime.now(UTC) - age
        signature = standardwebhooks.Webhook(secret).sign("m1", sent, body)
        return {"Webhook-Id": "m1", "Webhook-Timestamp": str(int(sent.timestamp())), "Webhook-Signature": signature}

    assert satcast.verify_webhook(secret, body, headers()) == satcast.Delivery("m1", [])
    for forgery in [
        (secret.replace("A", "B"), body, headers()),
        (secret, body + b" ", headers()),
        (secret, b"\xff", headers()),
        (secret, body, headers(timedelta(hours=1))),
        (secret, body, headers() | {"Webhook-Signature": "\udcff"}),
        (secret, body, {}),
    ]:
        with pytest.raises(satcast.InvalidWebhookError):
            satcast.verify_webhook(*forgery)
