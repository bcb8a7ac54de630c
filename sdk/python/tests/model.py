"""A chain, and one stream of a gateway, as docs/assured.md describes them. It has no mempool."""

from collections import deque
from dataclasses import dataclass

HORIZON = 3  # how far back an add may search, in place of 10,000 blocks


@dataclass(frozen=True, eq=False)
class Block:
    serial: int  # counts the blocks of every branch in the order of their mining
    ancestors: tuple
    payments: tuple  # of (address or descriptor, index)

    @property
    def height(self):
        return len(self.ancestors)

    @property
    def chain(self):
        return (*self.ancestors, self)

    def cursor(self):
        return {
            "height": self.height,
            "tx_index": 0,
            "mempool_seq": 0,
            "instance_id": "1",
            "block_hash": str(self.serial),
        }


@dataclass
class Window:
    size: int
    gap: int = 0
    since: int = 2**32 - 1
    used: int = 0


class Stream:
    def __init__(self, blocks):
        self.blocks = blocks  # The last is the tip.
        self.up, self.down = deque(), deque()
        self.watched, self.told, self.rescan = {}, None, None

    def say(self, category, block=None, **body):
        self.down.append({"cursor": block and block.cursor(), "body": {"category": category, **body}})

    def search(self, blocks, keys, first_index=0):
        for block in blocks:
            for key, index in block.payments:
                if key in keys and first_index <= index < self.watched[key].size:
                    self.watched[key].used = max(self.watched[key].used, index + 1)
                    facts = dict.fromkeys(["block_time", "fee", "scripthash", "coinbase", "has_amount", "spent_txid"])
                    facts |= {"confirmed": True, "is_output": True, "descriptor_matches": []}
                    self.say("script_matched", block, display_txid=str(block.serial), address=key, index=index, **facts)

    def checkpoint(self):
        for key, window in self.watched.items():
            while window.gap:
                old, start = window.size, max(window.since, self.told.height - HORIZON)
                window.size = max(old, window.used + window.gap)
                keys = {"gap_limit": window.size, "extend_from": window.since, "searched_from": start, "short": False}
                self.say("descriptor_range", descriptor=key, **keys)
                if window.size == old:
                    break
                self.search(self.told.chain[start:], [key], old)
        self.say("checkpoint", self.told, live=self.told is self.blocks[-1])

    def rewind(self):
        self.told = [block for block in self.told.chain if block in self.blocks[-1].chain][-1]
        self.say("rewound", self.told)
        for window in self.watched.values():
            window.since = min(window.since, self.told.height + 1)

    def advance(self):
        """Goes on by a block, or else finishes a rescan. It says whether there was anything to do."""
        tip = self.blocks[-1]
        if self.told and self.told is not tip:
            if self.told not in tip.chain:
                self.rewind()
            self.told = tip.chain[self.told.height + 1]
            self.search([self.told], self.watched)
        elif self.rescan:
            for window in self.watched.values():
                window.since = min(window.since, self.rescan.start)
            self.search(self.told.chain[self.rescan], self.watched)
            self.rescan = None
            self.say("rescan_complete")
        else:
            return False
        self.checkpoint()
        return True

    def read(self, busy=False):
        control = self.up.popleft()
        kind, start = control["type"], control.get("from_height")
        result = {"assure": "set_cursor_result", "rescan_blocks": "rescan_result"}.get(kind, "watch_add_rejected")
        too_old = kind.startswith("add") and start is not None and start < self.blocks[-1].height - HORIZON
        refused = too_old or (busy and not kind.startswith("remove"))
        if refused:
            self.say(result, outcome="rejected", reason="too_old" if too_old else "rate_limited")
        elif result != "watch_add_rejected":
            self.say(result, outcome="accepted")
        self.say("ack", request_id=control["request_id"], applied=not refused, skipped=0, error="")
        if refused:
            return
        if kind == "assure":
            self.told = self.blocks[int(control["cursor"]["block_hash"])]
            self.rewind()
        elif kind == "rescan_blocks":
            self.rescan = slice(start, control["to_height"] + 1)
            return
        else:
            self.edit(control)
        if self.told:
            self.checkpoint()

    def edit(self, control):
        keys = control.get("addresses") or [control["descriptor"]]
        for key in keys:
            if control["type"].startswith("remove"):
                self.watched.pop(key, None)
                continue
            window = self.watched.setdefault(key, Window(1))
            window.size, window.gap = max(window.size, control.get("gap_limit", 1)), control.get("extend", 0)
            heights = [control.get("from_height"), control.get("extend_from"), self.told and self.told.height + 1]
            window.since = min([window.since, *(height for height in heights if height is not None)])
        if "from_height" in control:
            self.search(self.told.chain[control["from_height"] :], keys)
