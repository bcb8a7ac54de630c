import inspect

import pytest

import satcast
from satcast.items import canonical

XPRV, WIF = "xprv" + "9s21ZrQH" * 13, "L" + "4rK1yDtCWekvXuE6o" * 3


@pytest.mark.parametrize(
    ("servers", "options", "cause"),
    [
        ([], {}, "each server"),
        ("127.0.0.1:7351", {}, "each server"),
        ("https://me:secret@gateway.example", {}, "no user"),
        ("http://gateway.example", {"token": "secret"}, "plaintext"),
        ("https://gateway.example", {"token": "secret\n"}, "line break"),
        ("https://gateway.example", {"silence": 0}, "above 0"),
    ],
)
def test_bad_options_are_refused_without_their_secrets(servers, options, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        satcast.AsyncClient(servers, **options)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("key", [XPRV, f"wpkh({XPRV}/0/*)", WIF, f"tr({WIF})"])
def test_a_private_key_is_never_sent(serve, connect, key):
    server = serve()
    client = connect(server.url)
    for send in [
        lambda: client.watch(key),
        lambda: client.watch().add(satcast.Wallet(key)),
        lambda: next(client.history(key)),
        lambda: client.add_items("a", {key: ""}),
        lambda: client.remove_items("a", key),
        lambda: client.hand_out_address("a", "alice", descriptor=key),
    ]:
        with pytest.raises(ValueError, match="private key"):
            send()
    assert not server.requests


def test_an_address_that_begins_like_a_private_key_is_taken():
    assert canonical("mprv" + "a" * 30) == "mprv" + "a" * 30


def test_other_slips_are_refused(serve, connect):
    client = connect(serve().url)
    for cause, slip in {
        "not a time": lambda: client.watch().add("a", from_height=1_700_000_000),
        "session": lambda: client.watch(session="two words"),
        "empty": lambda: client.delete_ledger(""),
        "gap": lambda: satcast.Wallet("zpub", gap=0),
    }.items():
        with pytest.raises(ValueError, match=cause):
            slip()


@pytest.mark.parametrize(
    ("blocking", "model"), [(satcast.Client, satcast.AsyncClient), (satcast.Watch, satcast.AsyncWatch)]
)
def test_both_forms_have_the_same_methods(blocking, model):
    def methods(cls):
        public = [name for name in dir(cls) if not name.startswith("_") and not name.endswith("close")]
        return {name: inspect.signature(getattr(cls, name)) for name in public}

    assert methods(blocking) == methods(model)
