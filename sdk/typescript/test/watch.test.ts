import assert from "node:assert/strict";
import { test } from "node:test";

import fc from "fast-check";
import type { Batch } from "satcast";

import type { Control } from "../src/frames.js";
import { MAX_UNREAD } from "../src/link.js";
import { type Script, scripted, type Socket } from "./gateway.js";
import { first } from "./helpers.js";

const WALLET = "wpkh(KEY/*)";
const txid = (n: number) => n.toString(16).padStart(64, "0");
const matched = (batch: Batch) => batch.events.flatMap((event) => (event.type === "match" ? [event.match.txid] : []));
const from = (height: number) => ({ from: { cursor: { height } } });

/** Takes every control, with the tip at a height. */
const agreeable = (tip: number): Script => (socket, control) => {
  if (control.type === "assure") socket.accept(control, tip);
  else socket.ack(control);
  socket.checkpoint(tip);
};

function range(socket: Socket, fields: object): void {
  socket.emit({ category: "descriptor_range", descriptor: WALLET, gap_limit: 40, extend_from: 1, searched_from: 1, short: false, error: "", ...fields });
}

function reject(socket: Socket, control: Control, reason: string): void {
  socket.emit({ category: "watch_add_rejected", reason, retry_after_secs: 0 });
  socket.ack(control, { applied: false, error: reason });
}

test("an add covers every block after the last batch, whatever comes before its ack", async () => {
  // Each step is a new block, a reorg of that depth, or the connection's end.
  const step = fc.oneof(fc.constant("block"), fc.integer({ min: 1, max: 3 }), fc.constant("drop"));
  const property = fc.asyncProperty(fc.array(fc.array(step, { maxLength: 3 }), { maxLength: 4 }), async (delays) => {
    let tip = 100;
    let owed = 101; // the first block that the item must be matched against
    let covered = Infinity;
    const { client } = scripted((socket, control) => {
      if (control.type === "assure") {
        covered = Math.min(owed, 101);
        socket.accept(control, covered - 1);
      } else if (control.from_height === undefined) {
        return socket.ack(control);
      } else {
        for (const event of delays.shift() ?? []) {
          if (event === "drop") {
            covered = Infinity;
            return socket.drop();
          } else if (event !== "block") {
            owed = Math.min(owed, tip - event + 1);
            socket.emit({ category: "rewound" }, tip - event);
          }
          socket.checkpoint(++tip);
        }
        covered = Math.min(covered, control.from_height as number);
        socket.ack(control);
      }
      socket.checkpoint(tip);
    });
    const watch = client.watch([], from(100));
    const batches = watch[Symbol.asyncIterator]();
    await batches.next();
    covered = Infinity;
    watch.add([txid(1)]);
    await batches.next();
    await batches.return(undefined as never);
    assert.ok(covered <= owed, `a batch came with the item matched from ${covered}, and not ${owed}`);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test("what no checkpoint followed is discarded with its connection", async () => {
  const { client, sockets } = scripted((socket, control) => {
    if (sockets.length > 1) return agreeable(7)(socket, control);
    socket.accept(control, 7);
    socket.confirm(txid(1), 8);
    range(socket, { gap_limit: 80 });
    socket.drop();
  });
  const batch = await first(client.watch([], from(7)));
  assert.deepEqual([batch.events, batch.checkpoint.ranges], [[{ type: "rewound", height: 7 }], {}]);
  assert.ok(sockets.every((socket) => socket.closed));
});

for (const cause of ["a wallet's growth", "an add from a height"]) {
  test(`the blocks that the gateway will not search for ${cause} are rescanned before the batch`, async () => {
    const rescans: unknown[] = [];
    const { client } = scripted((socket, control) => {
      if (control.type === "rescan_blocks") {
        rescans.push([control.from_height, control.to_height]);
        socket.ack(control);
        socket.checkpoint(25_000);
        socket.confirm(txid(rescans.length), control.from_height as number);
        socket.emit({ category: "rescan_complete" });
      } else if (control.from_height !== undefined) {
        reject(socket, control, "too_old");
      } else if (control.type === "assure") {
        socket.accept(control, 25_000);
        if (cause === "a wallet's growth") range(socket, { gap_limit: 60, searched_from: 15_001 });
      } else {
        socket.ack(control);
      }
      socket.checkpoint(25_000);
    });
    const watch = client.watch([WALLET], from(25_000));
    if (cause === "an add from a height") watch.add([txid(9)], { fromHeight: 1 });
    assert.deepEqual(matched(await first(watch)), [txid(1), txid(2), txid(3)]);
    assert.deepEqual(rescans, [[1, 10_000], [10_001, 20_000], [20_001, 25_000]]);
  });
}

test("a wallet that cannot grow ends the watch before its batch", async () => {
  const { client } = scripted((socket, control) => {
    if (control.type !== "assure") return socket.ack(control);
    socket.accept(control, 7);
    socket.emit({ category: "watch_add_rejected", reason: "quota_exceeded", retry_after_secs: 0 });
    range(socket, { short: true, error: "no room" });
    socket.checkpoint(7);
  });
  await assert.rejects(first(client.watch([WALLET])), { code: "refused", reason: "quota_exceeded", message: "no room" });
});

test("a skipped item is a refusal, and so is the tenth rate limit", async () => {
  const skipping = scripted((socket, control) => {
    if (control.type === "assure") agreeable(7)(socket, control);
    else socket.ack(control, { skipped: 1, error: "bad" });
  });
  await assert.rejects(first(skipping.client.watch([txid(1)])), { code: "refused", reason: "malformed" });

  let tries = 0;
  const limiting = scripted((socket, control) => {
    tries++;
    reject(socket, control, "rate_limited");
  });
  await assert.rejects(first(limiting.client.watch([txid(1)])), { code: "refused", reason: "rate_limited" });
  assert.deepEqual([tries, limiting.sockets.length], [10, 1]);
});

test("many items go in controls that a gateway takes", async () => {
  const sent: Control[] = [];
  const { client } = scripted((socket, control) => {
    sent.push(control);
    agreeable(7)(socket, control);
  });
  const outpoints = Array.from({ length: 4001 }, (_, i) => `${txid(i)}:4294967295`);
  await first(client.watch(outpoints));
  assert.equal(sent.flatMap((control) => control.outpoints ?? []).length, outpoints.length);
  assert.ok(sent.every((control) => JSON.stringify(control).length < 256 << 10));
});

test("a reader that falls far behind gets what had come, and resumes from there", async () => {
  const cursors: unknown[] = [];
  const { client, sockets } = scripted((socket, control) => {
    cursors.push(control.cursor);
    agreeable(sockets.length === 1 ? 7 : 10)(socket, control);
  });
  const heights = [];
  for await (const { checkpoint } of client.watch([], from(7))) {
    if (heights.push(checkpoint.cursor.height) === 3) break;
    sockets[0]?.checkpoint(8);
    sockets[0]?.emit({ category: "heartbeat", padding: "x".repeat(MAX_UNREAD) });
    sockets[0]?.checkpoint(9);
  }
  assert.deepEqual([heights, cursors], [[7, 8, 10], [{ height: 7 }, { height: 8 }]]);
});

test("an abort closes the socket at once, even while the loop is busy", async () => {
  const { client, sockets } = scripted(agreeable(7));
  const end = new AbortController();
  const batches = client.watch([], { signal: end.signal })[Symbol.asyncIterator]();
  await batches.next();
  sockets[0]?.checkpoint(8);
  end.abort(new Error("enough"));
  assert.equal(sockets[0]?.closed, true);
  await assert.rejects(batches.next(), { message: "enough" });
});

test("a cursor in place of a checkpoint is refused", () => {
  assert.throws(() => scripted(agreeable(7)).client.watch([], { from: { height: 7 } as never }), { code: "invalid" });
});

test("a subscription that has had no block resumes from where it began", async () => {
  const head = { height: 7, tx_index: 0, mempool_seq: 3, instance_id: "18446744073709551615" };
  const tellHead: Script = (socket) => {
    socket.emit({ category: "set_cursor_result", current_head: head });
    socket.drop();
  };
  const { client, sockets } = scripted(tellHead, { maxAttempts: 2, silenceMs: 1 });
  await assert.rejects(first(client.subscribe()), { code: "unavailable" });
  assert.equal(new URL(sockets[1]?.url ?? "").searchParams.get("from_cursor"), "7:0:3:18446744073709551615");
});

test("a runtime without WebSocket is told what to do", async () => {
  const { client } = scripted(agreeable(7));
  Object.assign(globalThis, { WebSocket: undefined });
  await assert.rejects(first(client.watch([])), /--experimental-websocket/);
});
