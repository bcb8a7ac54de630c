import { SatcastError } from "./errors.js";
import { CHAIN, type Cursor, cursorOf, type Frame, HEARTBEAT, MEMPOOL } from "./frames.js";
import type { Gateways } from "./gateways.js";
import { persist, type StreamOptions } from "./stream.js";

export interface SubscribeOptions extends StreamOptions {
  /** Replays the blocks after this one, up to the newest 10,000, and the mempool's recent changes. Without it, the stream starts now. */
  from?: Cursor;
  /** Also sends each change of the mempool. A reconnect repeats those since the last block, and may miss some. */
  mempool?: boolean;
}

export type ChainEvent =
  | { type: "block_connected" | "block_disconnected"; height: number; hash: string; replayed: boolean; cursor?: Cursor }
  | { type: "entered"; txid: string; feeSat: bigint; vsize: number }
  /** The reason is `confirmed`, `replaced`, or why it was evicted. */
  | { type: "left"; txid: string; reason: string; replacedBy?: string }
  | { type: "heartbeat"; region?: string };

export function subscribe(gateways: Gateways, options: SubscribeOptions): AsyncGenerator<ChainEvent, never> {
  let at = options.from;
  const categories = String(CHAIN | HEARTBEAT | (options.mempool ? MEMPOOL : 0));
  const query = () => ({ categories, ...(at && { from_cursor: cursorText(at) }) });
  return persist(gateways, options, query, async function* (link) {
    // Without a cursor this changes nothing and costs no rate, and its answer says where a reconnect must resume.
    if (!at) link.send({ type: "set_cursor" });
    for (;;) {
      const frame = await link.next();
      if (frame?.body.category === "set_cursor_result" && frame.body.current_head) at ??= cursorOf(frame.body.current_head);
      if (frame?.body.category === "lagged") {
        at = cursorOf(frame.body.resume_cursor);
        throw new SatcastError("unavailable", "some events were missed");
      }
      const event = frame && eventOf(frame);
      if (frame?.cursor) at = cursorOf(frame.cursor);
      if (event) yield event;
    }
  });
}

function cursorText({ height, txIndex = 0, mempoolSeq = "0", instanceId = "0", blockHash }: Cursor): string {
  return [height, txIndex, mempoolSeq, instanceId, ...(blockHash ? [blockHash] : [])].join(":");
}

function eventOf({ stamp, cursor, body }: Frame): ChainEvent | undefined {
  if (body.category === "heartbeat") return { type: "heartbeat", region: stamp?.region ?? undefined };
  if (body.category === "chain" && body.kind !== "reorg") {
    return { type: body.kind, height: body.height, hash: body.hash, replayed: !stamp?.seq, cursor: cursor ? cursorOf(cursor) : undefined };
  }
  if (body.category !== "mempool") return undefined;
  if (body.kind === "enter") return { type: "entered", txid: body.txid, feeSat: BigInt(body.fee), vsize: body.vsize };
  return { type: "left", txid: body.txid, reason: body.reason ?? body.kind.slice("leave_".length), replacedBy: body.replacing_txid };
}
