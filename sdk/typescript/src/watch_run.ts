import { addsOf, heightOrNone, type Range, type Target } from "./adds.js";
import { SatcastError } from "./errors.js";
import { type Control, type Cursor, cursorOf, type Frame, type RangeBody, wireCursor, type WireCursor } from "./frames.js";
import type { Gateways } from "./gateways.js";
import type { Link, Waits } from "./link.js";
import { matchOf } from "./match.js";
import type { Batch, WatchEvent, WatchState } from "./watch.js";

/** The most blocks that one rescan may have without the address index. */
const MAX_RESCAN = 10_000;
/** The most events that wait for a checkpoint. One more ends the watch. */
const MAX_BATCH = 1_000_000;
/** How often an add may be rate-limited before that counts as a refusal. */
const MAX_THROTTLED = 10;
const BUSY = ["rate_limited", "concurrent_reanchor", "concurrent_rescan"];

/**
 * A watch on one connection. The gateway goes on sending checkpoints while an add or a rescan is owed, so one
 * becomes a batch only when nothing is. One control is in flight at a time, so every answer belongs to that one.
 */
export class WatchRun {
  #request = 0;
  #assured = false;
  #events: WatchEvent[] = [];
  /** The latest checkpoint, unless something has come that another must follow. */
  #last: { cursor: Cursor; live: boolean } | undefined;
  /** The first block that no batch has. Without a cursor, it is Infinity until the gateway says where "now" is. */
  #uncommitted: number;
  /** They enter the checkpoint only with a batch: until then, the new indexes' matches may be lost with the connection. */
  readonly #ranges: Map<string, Range>;
  /** The first block that the gateway would not search by itself. */
  #rescanFrom = Infinity;
  #rescanning = false;
  #rejection = { reason: "malformed", retryAfterMs: 0 };

  constructor(
    private readonly gateways: Gateways,
    private readonly link: Link,
    private readonly state: WatchState,
  ) {
    this.#uncommitted = (state.checkpoint?.cursor.height ?? Infinity) + 1;
    this.#ranges = new Map(Object.entries(state.checkpoint?.ranges ?? {}));
  }

  async *batches(): AsyncGenerator<Batch, never> {
    const { state } = this;
    // The catch-up covers every item that is added before it, so of the earlier adds only their pasts are owed.
    state.adds = state.adds.filter((add) => add.fromHeight !== Infinity);
    for (const add of addsOf([...state.targets.values()], this.#ranges, this.#uncommitted)) await this.#insist(add, MAX_THROTTLED);
    await this.#insist({ type: "assure", cursor: state.checkpoint && wireCursor(state.checkpoint.cursor), find_mined: true });

    for (let sent = 0; ; ) {
      const add = state.adds[sent];
      if (add) {
        await this.#add(add.targets, add.fromHeight);
        sent++;
      } else if (!this.#last || this.#rescanning) {
        await this.#read();
      } else if (this.#rescanFrom <= this.#last.cursor.height) {
        await this.#rescan(this.#last.cursor.height);
      } else {
        const { cursor, live } = this.#last;
        const batch = { events: this.#events, checkpoint: { cursor, ranges: Object.fromEntries(this.#ranges) }, live };
        state.checkpoint = structuredClone(batch.checkpoint);
        state.adds = [];
        sent = 0;
        this.#events = [];
        this.#last = undefined;
        this.#uncommitted = cursor.height + 1;
        this.#rescanFrom = Infinity;
        yield batch;
      }
    }
  }

  /** Adds targets so that they cover every block that no batch has, even if a reorg brings such blocks meanwhile. */
  async #add(targets: Target[], fromHeight: number): Promise<void> {
    let from: number;
    do {
      from = Math.min(fromHeight, this.#uncommitted);
      try {
        await this.#addFrom(targets, from, from);
      } catch (error) {
        if (!(error instanceof SatcastError && error.reason === "too_old")) throw error;
        await this.#addFrom(targets, Infinity, from);
        this.#rescanFrom = Math.min(this.#rescanFrom, from);
      }
    } while (this.#uncommitted < from);
  }

  async #addFrom(targets: Target[], from: number, since: number): Promise<void> {
    for (const add of addsOf(targets, this.#ranges, since)) await this.#insist({ ...add, from_height: heightOrNone(from) }, MAX_THROTTLED);
    this.#last = undefined;
  }

  async #rescan(tip: number): Promise<void> {
    const from = this.#rescanFrom;
    const to = Math.min(from + MAX_RESCAN - 1, tip);
    this.#rescanFrom = to < tip ? to + 1 : Infinity;
    this.#rescanning = true;
    try {
      await this.#insist({ type: "rescan_blocks", from_height: from, to_height: to });
    } catch (error) {
      // A reorg has taken those blocks, and its catch-up covers the new ones.
      if (!(error instanceof SatcastError && error.reason === "invalid_range")) throw error;
      this.#rescanning = false;
    }
  }

  /** Sends a control, and again while the gateway is busy. It waits on this connection, since another would spend the rate too. */
  async #insist(control: Control, limit = Infinity): Promise<void> {
    for (let tries = 1; ; tries++) {
      const refusal = await this.#call(control);
      if (!refusal) return;
      if (!BUSY.includes(refusal.reason ?? "") || tries === limit) throw refusal;
      const due = performance.now() + Math.max(refusal.retryAfterMs, this.gateways.backoffMs(tries - 1));
      while (performance.now() < due) await this.#read({ patienceMs: due - performance.now() });
    }
  }

  /** Returns at the control's ack, with its refusal if it was not applied in full. */
  async #call(control: Control): Promise<SatcastError | undefined> {
    this.#rejection = { reason: "malformed", retryAfterMs: 0 };
    this.link.send({ ...control, request_id: ++this.#request });
    for (;;) {
      // A gateway sends no heartbeats in the 5 s that it waits for a cursor's block.
      const body = (await this.#read({ silenceMs: this.gateways.answerMs }))?.body;
      if (body?.category !== "ack" || body.request_id !== this.#request) continue;
      if (body.unplaced) this.#events.push({ type: "unplaced", txids: body.unplaced.txids });
      return body.applied && body.skipped === 0 ? undefined : new SatcastError("refused", body.error, this.#rejection);
    }
  }

  async #read(waits?: Waits): Promise<Frame | undefined> {
    const frame = await this.link.next(waits);
    if (!frame) return undefined;
    const { body } = frame;
    if (body.category === "watch_add_rejected") {
      this.#rejection = { reason: body.reason, retryAfterMs: 1000 * body.retry_after_secs };
    } else if (body.category === "set_cursor_result" || body.category === "rescan_result") {
      if (body.outcome === "accepted") this.#assured = true;
      else this.#rejection = { reason: body.reason ?? "malformed", retryAfterMs: 0 };
    } else if (this.#assured) {
      this.#receive(frame);
    }
    return frame;
  }

  #receive({ body, cursor }: Frame): void {
    switch (body.category) {
      case "checkpoint":
        this.#last = { cursor: cursorOf(cursor as WireCursor), live: body.live };
        break;
      case "script_matched":
      case "outpoint_spent":
      case "txid_matched":
        this.#record({ type: "match", match: matchOf(body, cursor) });
        break;
      case "match_retracted":
        this.#record({ type: "retracted", txid: body.display_txid, reason: body.reason, replacedBy: body.replacing_txid ?? undefined });
        break;
      case "rewound": {
        const { height } = cursor as WireCursor;
        this.#uncommitted = Math.min(this.#uncommitted, height + 1);
        for (const [descriptor, range] of this.#ranges) this.#ranges.set(descriptor, { ...range, since: Math.min(range.since, height + 1) });
        this.#record({ type: "rewound", height });
        break;
      }
      case "descriptor_range":
        this.#noteRange(body);
        break;
      case "rescan_complete":
        this.#rescanning = false;
        this.#last = undefined;
        break;
      case "lagged":
        throw new SatcastError("unavailable", "some events were missed");
    }
  }

  #record(event: WatchEvent): void {
    if (this.#events.push(event) > MAX_BATCH) throw new SatcastError("too_large", `a batch has over ${MAX_BATCH} events`);
    this.#last = undefined;
  }

  #noteRange(body: RangeBody): void {
    if (body.short) throw new SatcastError("refused", body.error, this.#rejection);
    const old = this.#ranges.get(body.descriptor) ?? { watched: 0, since: Infinity };
    const since = Math.min(old.since, body.extend_from);
    const grew = body.gap_limit > Math.max(old.watched, this.state.targets.get(body.descriptor)?.indexes ?? 0);
    if (grew && body.searched_from > since) this.#rescanFrom = Math.min(this.#rescanFrom, since);
    this.#ranges.set(body.descriptor, { watched: Math.max(old.watched, body.gap_limit), since });
  }
}
