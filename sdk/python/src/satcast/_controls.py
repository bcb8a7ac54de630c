"""The controls that an assured watch sends."""

from dataclasses import asdict, dataclass, field
from typing import Literal, cast

from ._json import Object, given
from .events import Range, cursor_json
from .items import Item, Outpoint, Transaction, Wallet
from .types import Cursor

NEVER = 2**32 - 1
"""A height above every block's."""
CHUNK = 2000
"""So many of the longest items fit a gateway's limit of 256 KiB."""
RESCAN_SPAN = 10_000
"""The most blocks in one rescan, without the address index."""


@dataclass(frozen=True)
class Control:
    kind: Literal["add", "remove", "assure", "rescan"]
    message: Object
    items: list[Item] = field(default_factory=list)
    height: int = NEVER
    """The first block that it asks to have searched."""


def edit(kind: Literal["add", "remove"], items: list[Item], height: int = NEVER, known: Range | None = None) -> Control:
    """The items are of one type. A wallet comes alone, and its add has its range."""
    match items[0]:
        case str():
            what, keys = "scripts", given(addresses=items)
        case Outpoint():
            what, keys = "outpoints", given(outpoints=[asdict(each) for each in cast(list[Outpoint], items)])
        case Transaction():
            what, keys = "transactions", given(txids=[each.txid for each in cast(list[Transaction], items)])
        case Wallet(descriptor):
            what, keys = "descriptor", given(descriptor=descriptor)
    if known:
        keys |= given(gap_limit=known.watched, extend=known.gap, extend_from=_unless_never(known.since))
    return Control(kind, given(type=f"{kind}_{what}", from_height=_unless_never(height)) | keys, items, height)


def assure(cursor: Cursor | None) -> Control:
    if cursor is None:
        return Control("assure", given(type="assure"))
    whole = cursor.instance_id or cursor.block_hash
    return Control("assure", given(type="assure", cursor=cursor_json(cursor) if whole else {"height": cursor.height}))


def rescan(first: int, last: int) -> Control:
    return Control("rescan", given(type="rescan_blocks", from_height=first, to_height=last), height=first)


def _unless_never(height: int) -> int | None:
    return None if height == NEVER else height
