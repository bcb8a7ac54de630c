"""What a watch can watch. An address is a plain string."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

# An extended private key, or one in WIF. Only its length tells the first from an address such as mprv…
_SECRET = re.compile(r"\b([A-Za-z]prv\w{40,}|[5KL9c][1-9A-HJ-NP-Za-km-z]{50,51})\b")


@dataclass(frozen=True)
class Wallet:
    """A descriptor or an extended public key, from index 0. The gateway extends its range as it is used.

    A bare xpub means legacy addresses only. Two wallets with one descriptor are the same item.
    """

    descriptor: str
    gap: int = field(default=20, compare=False)
    """How many unused indexes to watch beyond the last used one."""
    issued: int = field(default=0, compare=False)
    """How many indexes you know to be used or handed out. Add the wallet again to raise it."""

    def __post_init__(self) -> None:
        if self.gap < 1 or self.issued < 0:
            raise ValueError("a wallet's gap must be above 0, and issued must not be negative")


@dataclass(frozen=True)
class Outpoint:
    """The spend of an output."""

    txid: str
    vout: int


@dataclass(frozen=True)
class Transaction:
    """A transaction's entry to the mempool and to a block."""

    txid: str


Item = str | Wallet | Outpoint | Transaction


def refuse_secrets(texts: Iterable[str]) -> None:
    """A gateway would refuse a private key too, but only once it had seen it."""
    if any(_SECRET.search(text) for text in texts):
        raise ValueError("an item has a private key, and nothing was sent: give the public key")


def canonical(item: Item) -> Item:
    """Gives an item one spelling, since removing any of them stops the gateway's watch."""
    match item:
        case str():
            refuse_secrets([item])
            return item.lower() if item.isupper() and item.startswith(("BC1", "TB1", "BCRT1")) else item
        case Wallet():
            refuse_secrets([item.descriptor])
            return item
        case Outpoint():
            return Outpoint(item.txid.lower(), item.vout)
        case Transaction():
            return Transaction(item.txid.lower())
    raise TypeError(f"a {type(item).__name__} cannot be watched")
