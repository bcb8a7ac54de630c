import assert from "node:assert/strict";
import { test } from "node:test";

import fc from "fast-check";
import { Book, type Match, type WatchEvent } from "satcast";

import { fateOf } from "../page/fate.js";

function apply(book: Book, height: number, live: boolean, ...events: (WatchEvent | Match)[]): Book {
  book.apply({ events: events.map((event) => ("type" in event ? event : { type: "match", match: event })), checkpoint: { cursor: { height } }, live });
  return book;
}

const received = (txid: string, amountSat: bigint, more: Partial<Match> = {}): Match => ({ kind: "received", txid, index: 0, coinbase: false, amountSat, ...more });
const spent = (txid: string, spentTxid: string, more: Partial<Match> = {}): Match => ({ kind: "spent", txid, index: 0, coinbase: false, spentTxid, spentVout: 0, ...more });
const replaced = (txid: string, replacedBy: string): WatchEvent => ({ type: "retracted", txid, reason: "replaced", replacedBy });

test("at each live batch a book holds what the chain does, and calls withdrawn only what has gone", () => {
  const step = fc.record({ do: fc.constantFrom("pay", "pay", "mine", "evict", "reorg", "reconnect", "reload"), pick: fc.nat(5) });
  const property = fc.property(fc.array(step, { maxLength: 40 }), (steps) => {
    const truth = new Map<string, number | undefined>(); // each payment's height
    const match = (txid: string) => received(txid, 1n << BigInt(txid), { height: truth.get(txid) });
    const gone = new Set<string>();
    const remove = (txid: string) => truth.delete(txid) && gone.add(txid);
    let book = new Book();
    let tip = 10;
    steps.forEach((step, n) => {
      const pending = [...truth.keys()].filter((txid) => truth.get(txid) === undefined);
      const victim = pending[step.pick];
      if (step.do === "pay") {
        truth.set(String(n), undefined);
        apply(book, tip, true, match(String(n)));
      } else if (step.do === "mine") {
        tip++;
        for (const txid of pending.slice(step.pick)) truth.set(txid, tip);
        apply(book, tip, true, ...pending.slice(step.pick).map(match));
      } else if (step.do === "evict" && victim) {
        remove(victim);
        apply(book, tip, true, { type: "retracted", txid: victim, reason: "expiry" });
      } else {
        if (step.do === "reload") book = new Book(structuredClone(book.save()));
        const fork = step.do === "reorg" ? tip - step.pick : tip;
        const undone = [...truth.keys()].filter((txid) => (truth.get(txid) ?? Infinity) > fork);
        apply(book, fork, false, { type: "rewound", height: fork });
        assert.equal(book.transactions().filter((t) => t.withdrawn).length, gone.size);
        if (undone[step.pick]) remove(undone[step.pick] as string);
        const back = undone.filter((txid) => truth.has(txid));
        for (const txid of back) truth.set(txid, undefined);
        apply(book, tip, true, ...back.map(match));
      }
      const sum = (confirmed: boolean) => [...truth].reduce((sat, [txid, h]) => ((h !== undefined) === confirmed ? sat + (1n << BigInt(txid)) : sat), 0n);
      assert.deepEqual(book.balance(), { confirmedSat: sum(true), pendingSat: sum(false), immatureSat: 0n });
      assert.deepEqual(new Set(book.transactions().filter((t) => t.withdrawn).map((t) => t.txid)), gone);
    });
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a balance counts the coins that were seen arriving", () => {
  const book = apply(new Book(), 100, true,
    received("ripe", 1n, { height: 1, coinbase: true }), received("young", 10n, { height: 2, coinbase: true }),
    received("used", 100n, { height: 3 }), spent("a", "used", { height: 4 }),
    received("leaving", 1000n, { height: 3 }), spent("withheld", "leaving"),
    received("passing", 10_000n), spent("b", "passing"),
    spent("c", "older", { height: 5, amountSat: 100_000n }));
  assert.deepEqual(book.balance(), { confirmedSat: 1011n, pendingSat: -1000n, immatureSat: 10n });
  assert.equal(book.transactions().find((t) => t.txid === "withheld")?.netSat, -1000n);
});

test("a confirmed payment outlasts a repeat of its pending twin, and its retraction", () => {
  const book = apply(new Book(), 5, true, received("a", 1n, { height: 5 }), received("a", 1n), replaced("a", "b"));
  assert.equal(book.balance().confirmedSat, 1n);
});

test("the page tells a fee bump from a loss", () => {
  const fate = (first: Match[], ...later: (WatchEvent | Match)[]) => {
    const all = new Map(apply(apply(new Book(), 1, true, ...first), 1, true, ...later).transactions().map((t) => [t.txid, t]));
    const { title, loss, replacedBy } = fateOf(all.get("a") ?? assert.fail(), all, new Map());
    return [title, loss, replacedBy].join();
  };
  const paid = [received("a", 500n)];
  assert.equal(fate(paid, replaced("a", "b"), received("b", 500n), replaced("b", "c"), received("c", 500n)), "Fee bump,false,c");
  assert.equal(fate(paid, replaced("a", "b"), received("b", 499n)), "Replaced,true,b");
  assert.equal(fate(paid, replaced("a", "b"), received("b", 501n)), "Replaced,false,b");
  assert.equal(fate(paid, replaced("a", "b")), "Replaced,true,b");
  assert.equal(fate(paid, replaced("a", "b"), received("b", 500n), replaced("b", "a")), "Replaced,true,b");
  assert.equal(fate(paid, { type: "rewound", height: 1 }), "Dropped,true,");
  const sent = (txid: string, feeSat: bigint) => [spent(txid, "coin", { amountSat: 900n, feeSat }), received(txid, 400n - feeSat)];
  assert.equal(fate(sent("a", 10n), replaced("a", "b"), ...sent("b", 50n)), "Fee bump,false,b");
});
