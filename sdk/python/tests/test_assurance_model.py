"""Every batch keeps the promise, whatever the order of edits, blocks, reorgs, refusals and failures."""

import random
from dataclasses import dataclass

import pytest
from model import Block, Stream

from satcast import Checkpoint, Rewound, ScriptMatched, Wallet, _assurance
from satcast._assurance import Assurance
from satcast._controls import NEVER
from satcast._json import decode
from satcast.types import Cursor

ADDRESSES, WALLETS = ["a", "b", "c"], ["v", "w"]


@dataclass
class Promise:
    """An item is owed the blocks that were mined after its add, and those from a height that it asked for."""

    item: object
    serial: int
    height: int = NEVER
    uncommitted_height: int = NEVER


class World:
    def __init__(self, seed):
        self.random, self.blocks = random.Random(seed), [Block(0, (), ())]
        self.promises, self.books, self.last = {}, set(), None
        self.stored = Checkpoint(decode(Cursor, self.blocks[0].cursor())).dumps()
        self.restart()

    def restart(self):
        self.client = Assurance(Checkpoint.loads(self.stored), lambda _: 0)
        for promise in self.promises.values():
            self.client.add([promise.item], promise.uncommitted_height)
        self.disconnect()

    def disconnect(self):
        self.stream = Stream(self.blocks)
        self.client.reconnect()

    def mine(self, parent=None):
        payments = [(key, 0) for key in ADDRESSES] + [(key, self.random.randrange(12)) for key in WALLETS]
        self.blocks.append(Block(len(self.blocks), (parent or self.blocks[-1]).chain, tuple(payments)))

    def reorg(self):
        tip = self.blocks[-1]
        self.mine(self.random.choice(tip.chain[-4:]))
        while self.blocks[-1].height <= tip.height:
            self.mine()

    def some_height(self):
        return self.random.randint(0, self.blocks[-1].height + 1)

    def ask(self, promise, height):
        promise.height = min(promise.height, height)
        promise.uncommitted_height = min(promise.uncommitted_height, height)

    def add(self):
        key = self.random.choice(ADDRESSES + WALLETS)
        item = Wallet(key, gap=self.random.randint(2, 4)) if key in WALLETS else key
        height = self.random.choice([NEVER, NEVER, self.some_height()])
        promise = self.promises.setdefault(key, Promise(item, len(self.blocks)))
        promise.item = item
        self.ask(promise, height)
        self.client.add([item], height)

    def remove(self):
        if promise := self.promises.pop(self.random.choice(ADDRESSES + WALLETS), None):
            self.client.remove([promise.item])

    def rescan(self):
        height = self.some_height()
        for promise in self.promises.values():
            self.ask(promise, height)
        self.client.rescan(height)

    def send(self):
        if control := self.client.outgoing(0):
            self.stream.up.append(control)

    def serve(self):
        if self.stream.up:
            self.stream.read(busy=self.random.random() < 0.1)

    def advance(self):
        return self.stream.advance()

    def receive(self):
        for _ in range(self.random.randint(1, 12)):
            self.send()
            if self.stream.down and (batch := self.client.receive(self.stream.down.popleft(), 0)):
                self.commit(batch)

    def commit(self, batch):
        for event in batch.events:
            if isinstance(event, Rewound):
                self.books = {match for match in self.books if match[0].height <= event.height}
            elif isinstance(event, ScriptMatched):
                self.books.add((self.blocks[int(event.txid)], event.address, event.index))
        self.stored, self.last = batch.checkpoint.dumps(), batch
        chain = self.blocks[int(batch.checkpoint.cursor.block_hash)].chain
        assert {block for block, _, _ in self.books} <= set(chain), "a false match"
        for key, promise in self.promises.items():
            owed = [block for block in chain if block.serial >= promise.serial or block.height >= promise.height]
            paid = sorted(((b, k, i) for b in owed for k, i in b.payments if k == key), key=lambda match: match[2])
            used = 0
            for match in paid:
                if match[2] < used + getattr(promise.item, "gap", 1):
                    assert match in self.books, "a missed payment"
                    used = match[2] + 1
            if promise.uncommitted_height <= len(chain):
                promise.uncommitted_height = NEVER


@pytest.mark.parametrize("seeds", [range(start, start + 100) for start in range(0, 400, 100)], ids=str)
def test_each_batch_keeps_the_promise(seeds, monkeypatch):
    monkeypatch.setattr(_assurance, "RESCAN_SPAN", 4)
    for seed in seeds:
        w = World(seed)
        steps = {w.mine: 3, w.reorg: 2, w.add: 5, w.remove: 2, w.rescan: 0.5, w.disconnect: 0.5, w.restart: 0.5}
        steps |= {w.serve: 14, w.advance: 12, w.receive: 22}
        print("seed", seed)
        for step in w.random.choices(list(steps), list(steps.values()), k=150):
            step()

        w.mine()
        while w.send() or w.stream.up or w.stream.down or w.advance():
            w.serve()
            w.receive()
        assert w.last.live
        assert w.last.checkpoint.cursor.block_hash == str(w.blocks[-1].serial)
        assert set(w.stream.watched) == set(w.promises)
