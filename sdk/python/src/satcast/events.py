"""What a watch gives. Hashes are as explorers print them.

These are not generated, because a stream's JSON differs from its protobuf in keys and byte order.
"""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

from ._json import Object, decode
from .items import Item, Outpoint
from .types import Cursor


@dataclass(frozen=True, kw_only=True)
class Match:
    """Record it. A confirmed match replaces its unconfirmed twin, and a repeat changes nothing."""

    txid: str
    height: int | None
    """None in the mempool, like block_hash and block_time."""
    block_hash: str | None
    block_time: int | None
    fee_sat: int | None
    """What the whole transaction paid. None for a mining reward, or if the gateway withholds it."""


@dataclass(frozen=True)
class Derivation:
    descriptor: str
    branch: int
    derivation_index: int


@dataclass(frozen=True, kw_only=True)
class ScriptMatched(Match):
    """A payment to an address or a wallet, or a spend from one."""

    is_output: bool
    index: int
    """Of the output that received, or of the input that spent."""
    address: str | None
    scripthash: str
    amount_sat: int | None
    """None only for an unconfirmed spend whose amount the gateway withholds."""
    coinbase: bool
    spent: Outpoint | None
    derivations: list[Derivation]


@dataclass(frozen=True, kw_only=True)
class OutpointSpent(Match):
    outpoint: Outpoint
    index: int
    """Of the input that spent it."""


@dataclass(frozen=True, kw_only=True)
class TransactionMatched(Match):
    """A watched transaction is in the mempool or in a block."""


@dataclass(frozen=True)
class Retracted:
    """Forget this transaction's unconfirmed matches."""

    txid: str
    reason: str
    replaced_by: str | None


@dataclass(frozen=True)
class Rewound:
    """Forget every unconfirmed match, and those above the height. What still holds is back by the next live batch."""

    height: int


@dataclass(frozen=True)
class Removed:
    """Forget these items' unconfirmed matches. Those that another item covers come again."""

    items: list[Item]


Event = ScriptMatched | OutpointSpent | TransactionMatched | Retracted | Rewound | Removed


@dataclass(frozen=True)
class Range:
    """How far a wallet has got."""

    watched: int
    """How many indexes, on each branch."""
    since: int
    """The first block that it was matched against."""
    gap: int
    """The gap that has been kept since then. It is 0 once the watch has gone on without the wallet."""


@dataclass(frozen=True)
class Checkpoint:
    """All that a watch needs to resume, except its items."""

    cursor: Cursor
    ranges: dict[str, Range] = field(default_factory=dict)

    @classmethod
    def after(cls, height: int) -> Self:
        """Returns one from which a watch starts with the next block."""
        return cls(Cursor(height=height, tx_index=0, mempool_seq=0, instance_id=0, block_hash=""))

    def dumps(self) -> str:
        """Returns JSON to store. Its 64-bit numbers are strings, which no database rounds."""
        return json.dumps(asdict(self) | {"cursor": cursor_json(self.cursor)})

    @classmethod
    def loads(cls, text: str) -> Self:
        try:
            return decode(cls, json.loads(text))
        except TypeError as error:
            raise ValueError(f"not a checkpoint: {error}") from error


@dataclass(frozen=True)
class Batch:
    """Apply the events in order, and commit them in one transaction with the checkpoint."""

    events: list[Event]
    checkpoint: Checkpoint
    live: bool
    """The watch has caught up, so you hold the mempool's matches too. Only then is a missing payment gone."""


def cursor_json(cursor: Cursor) -> Object:
    return asdict(cursor) | {"mempool_seq": str(cursor.mempool_seq), "instance_id": str(cursor.instance_id)}


def event_of(body: Object, cursor: Object) -> Event | None:
    """Returns None for an event that changes no match."""
    match body["category"]:
        case "rewound":
            return Rewound(cursor["height"])
        case "match_retracted":
            return Retracted(body["display_txid"], body["reason"], body["replacing_txid"])
        case "txid_matched":
            return TransactionMatched(**_match(body, cursor))
        case "outpoint_spent":
            outpoint = Outpoint(bytes.fromhex(body["outpoint_txid"])[::-1].hex(), body["outpoint_vout"])
            return OutpointSpent(**_match(body, cursor), outpoint=outpoint, index=body["spending_vin"])
        case "script_matched":
            return ScriptMatched(
                **_match(body, cursor),
                **{key: body[key] for key in ("is_output", "index", "address", "scripthash", "coinbase")},
                amount_sat=body["amount"] if body["has_amount"] else None,
                spent=Outpoint(body["spent_txid"], body["spent_vout"]) if body["spent_txid"] else None,
                derivations=decode(list[Derivation], body["descriptor_matches"]),
            )
    return None


def _match(body: Object, cursor: Object) -> Object:
    block = {key: cursor[key] if body["confirmed"] else None for key in ("height", "block_hash")}
    return block | {"txid": body["display_txid"], "block_time": body["block_time"], "fee_sat": body["fee"]}
