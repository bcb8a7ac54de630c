"""Decides what an assured watch sends, and which checkpoints become batches. It does no I/O.

A gateway matches an item only from its ack on, and sends checkpoints until then. So each add has a debt: the first
block that it must be matched against, which it sends as from_height. A checkpoint becomes a batch only if no debt
reaches down to its block.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice

from . import _controls as controls
from ._controls import CHUNK, NEVER, RESCAN_SPAN, Control
from ._json import Object, decode
from .errors import ProtocolError, RefusedError, UnavailableError
from .events import Batch, Checkpoint, Event, Range, Removed, Rewound, event_of
from .items import Item, Wallet
from .types import Cursor

MAX_EVENTS = 4_000_000
"""One more event that waits for its batch ends the watch."""
MAX_THROTTLED = 10
"""An edit that is rate-limited so many times in a row counts as refused."""
_BUSY = ("rate_limited", "concurrent_reanchor", "concurrent_rescan")
_REJECTIONS = ("watch_add_rejected", "set_cursor_result", "rescan_result")


@dataclass
class _Connection:
    """What is lost with a connection."""

    unacked: dict[Item, int]
    """The debt of each item that the gateway lacks."""
    ranges: dict[str, Range]
    unseen: int
    """The first block that the stream has not been through."""
    rescan_from: int
    unwanted: dict[Item, None] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    assured: bool = False
    rescanning: bool = False

    # One control is in flight at a time, so every answer belongs to it.
    flight: Control | None = None
    rejection: Object = field(default_factory=dict)
    request_id: int = 0
    throttled: int = 0
    quiet_until: float = 0


class Assurance:
    def __init__(self, checkpoint: Checkpoint | None, backoff: Callable[[int], float]) -> None:
        self._backoff = backoff
        self._cursor = checkpoint.cursor if checkpoint else None
        self._ranges = dict(checkpoint.ranges) if checkpoint else {}
        self._items: dict[Item, Item] = {}  # The value has a wallet's latest settings.
        # Resuming from the cursor pays every debt but these two, so they last until a batch has their matches.
        self._backfills: dict[Item, int] = {}
        self._rescan_from = NEVER
        self.reconnect()

    def reconnect(self) -> None:
        unseen = self._cursor.height + 1 if self._cursor else NEVER
        self._now = _Connection(dict.fromkeys(self._items, NEVER), dict(self._ranges), unseen, self._rescan_from)

    def add(self, items: Iterable[Item], from_height: int = NEVER) -> None:
        now = self._now
        for item in items:
            height = from_height
            if isinstance(item, Wallet):
                if (known := now.ranges.get(item.descriptor)) and item.gap > known.gap:
                    height = min(height, known.since)  # The narrower gap may have hidden payments.
            elif item in self._items and height == NEVER:
                continue
            if height != NEVER:
                self._backfills[item] = min(height, self._backfills.get(item, NEVER))
            self._items[item] = item
            now.unacked[item] = min(height, now.unseen, now.unacked.get(item, NEVER))

    def remove(self, items: Iterable[Item]) -> None:
        for item in items:
            if self._items.pop(item, None) is not None:
                self._backfills.pop(item, None)
                self._now.unacked.pop(item, None)
                self._now.unwanted[item] = None
            if isinstance(item, Wallet):
                self._ranges.pop(item.descriptor, None)
                self._now.ranges.pop(item.descriptor, None)

    def rescan(self, from_height: int) -> None:
        self._rescan_from = min(self._rescan_from, from_height)
        self._now.rescan_from = min(self._now.rescan_from, from_height)

    def outgoing(self, time: float) -> Object | None:
        """Returns the control to send now, if any."""
        now = self._now
        if now.flight or time < now.quiet_until:
            return None
        now.flight, now.rejection = self._next_control(), {}
        if now.flight is None:
            return None
        now.request_id += 1
        return now.flight.message | {"request_id": now.request_id}

    def _next_control(self) -> Control | None:
        now = self._now
        if now.unwanted:  # first, to free their quota
            return controls.edit("remove", _chunk(now.unwanted))
        if now.unacked:
            return self._next_add()
        if not now.assured:
            # Backfills wait for this, since a gateway would search both before and after it.
            return controls.assure(self._cursor)
        if self._rescan_due() and not now.rescanning:
            first, last = now.rescan_from, min(now.rescan_from + RESCAN_SPAN, now.unseen) - 1
            now.rescan_from, now.rescanning = last + 1, True
            return controls.rescan(first, last)
        return None

    def _rescan_due(self) -> bool:
        return bool(self._items) and self._now.rescan_from < self._now.unseen != NEVER

    def _next_add(self) -> Control:
        now = self._now
        height = next(iter(now.unacked.values())) if now.assured else NEVER
        items = _chunk(self._items[item] for item, debt in now.unacked.items() if debt == height or not now.assured)
        if not isinstance(wallet := items[0], Wallet):
            return controls.edit("add", items, height)
        known = now.ranges.get(wallet.descriptor, Range(0, NEVER, 0))
        known = Range(max(known.watched, wallet.issued + wallet.gap), known.since, wallet.gap)
        now.ranges[wallet.descriptor] = known
        return controls.edit("add", items, height, known)

    def receive(self, message: Object, time: float) -> Batch | None:
        now, body = self._now, message["body"]
        category = body["category"]
        if category == "ack":
            self._answered(body, time)
        elif category in _REJECTIONS and body.get("outcome") != "accepted":
            now.rejection = body
        elif category == "set_cursor_result":
            now.assured = True
            now.unacked |= {item: min(at, now.unacked.get(item, now.unseen)) for item, at in self._backfills.items()}
        elif not now.assured:
            pass  # The promise covers nothing before that answer.
        elif category == "checkpoint":
            return self._checkpoint(decode(Cursor, message["cursor"]), body["live"])
        elif category == "descriptor_range":
            self._note_range(body)
        elif category == "rescan_complete":
            now.rescanning = False
        elif category == "lagged":
            raise UnavailableError("the gateway has dropped events")
        elif event := event_of(body, message.get("cursor") or {}):
            self._note(event)
        return None

    def _note(self, event: Event) -> None:
        now = self._now
        if isinstance(event, Rewound):
            # The gateway matches the new blocks only against what it has acknowledged.
            now.unseen = event.height + 1
            now.unacked = {item: min(debt, now.unseen) for item, debt in now.unacked.items()}
        now.events.append(event)
        if len(now.events) > MAX_EVENTS:
            raise ProtocolError(f"a batch has over {MAX_EVENTS} events")

    def _answered(self, ack: Object, time: float) -> None:
        now, control = self._now, self._now.flight
        if control is None or ack["request_id"] != now.request_id:
            raise ProtocolError(f"an ack answers no control: {ack['error']}")
        now.flight = None
        if not ack["applied"] or ack["skipped"]:
            self._refused(control, ack["error"], time)
            return
        now.throttled = 0
        for item in control.items:
            if control.kind == "remove":
                del now.unwanted[item]
            elif self._settles(control, item):
                del now.unacked[item]
        if control.kind == "remove" and now.assured:
            self._note(Removed(control.items))

    def _settles(self, add: Control, item: Item) -> bool:
        """An add does not cover what an edit or a reorg has asked of its item since it was sent."""
        now = self._now
        unedited = item in now.unacked and item not in now.unwanted
        if unedited and isinstance(item, Wallet):
            unedited = self._items[item] is item
        return unedited and (now.unacked[item] >= add.height or not now.assured)

    def _refused(self, control: Control, cause: str, time: float) -> None:
        now, reason = self._now, self._now.rejection.get("reason", "malformed")
        if control.kind == "rescan":
            now.rescanning = False
            now.rescan_from = min(now.rescan_from, control.height)
        if reason in _BUSY and not (control.items and now.throttled + 1 == MAX_THROTTLED):
            now.quiet_until = time + max(now.rejection.get("retry_after_secs", 0), self._backoff(now.throttled))
            now.throttled += 1
        elif reason == "too_old" and control.height != NEVER:  # Rescans have no limit but pruning.
            now.rescan_from = min(now.rescan_from, control.height)
            now.unacked |= {item: NEVER for item in control.items if self._settles(control, item)}
        elif reason == "invalid_range":
            raise UnavailableError("a reorg has overtaken a rescan")
        elif control.kind == "remove":
            raise UnavailableError(f"a removal was refused: {cause}")  # A new stream will not have the items.
        else:
            raise self._refusal(control.message["type"], cause)

    def _refusal(self, what: str, cause: str) -> RefusedError:
        rejection = self._now.rejection
        reason, head = rejection.get("reason", "malformed"), rejection.get("current_head")
        return RefusedError(f"{what} was refused ({reason}): {cause}", reason, decode(Cursor, head) if head else None)

    def _note_range(self, body: Object) -> None:
        now, descriptor = self._now, body["descriptor"]
        if (known := now.ranges.get(descriptor)) is None:
            return  # It is being removed.
        if body["short"]:
            raise self._refusal("a wallet's growth", body["error"])
        if body["gap_limit"] > known.watched and body["searched_from"] > body["extend_from"]:
            now.rescan_from = min(now.rescan_from, body["extend_from"])
        now.ranges[descriptor] = Range(max(known.watched, body["gap_limit"]), body["extend_from"], known.gap)

    def _checkpoint(self, cursor: Cursor, live: bool) -> Batch | None:
        now = self._now
        now.unseen = cursor.height + 1
        if now.rescanning or self._rescan_due() or min(now.unacked.values(), default=NEVER) < now.unseen:
            return None
        for descriptor, known in now.ranges.items():
            gap = known.gap if Wallet(descriptor) in self._items else 0
            now.ranges[descriptor] = replace(known, since=min(known.since, now.unseen), gap=gap)
        if not now.unacked:
            now.rescan_from = NEVER  # The stream itself goes through the blocks that are left.
        self._cursor, self._ranges, self._backfills, self._rescan_from = cursor, dict(now.ranges), {}, NEVER
        events, now.events = now.events, []
        return Batch(events, Checkpoint(cursor, dict(now.ranges)), live and not now.unacked)


def _chunk(items: Iterable[Item]) -> list[Item]:
    """Returns the first item, with those that can share its control."""
    rest = iter(items)
    first = next(rest)
    if isinstance(first, Wallet):
        return [first]
    return [first, *islice((item for item in rest if type(item) is type(first)), CHUNK - 1)]
