import { type Item, type Range, type Target, targetsOf } from "./adds.js";
import { SatcastError } from "./errors.js";
import { type Cursor, HEARTBEAT } from "./frames.js";
import type { Gateways } from "./gateways.js";
import type { Link } from "./link.js";
import type { Match } from "./match.js";
import { persist, type StreamOptions } from "./stream.js";
import { WatchRun } from "./watch_run.js";

/** All that a watch needs to resume, but for its items. It is plain JSON. */
export interface Checkpoint {
  /** A match at height h has `cursor.height - h + 1` confirmations. */
  cursor: Cursor;
  /** By each wallet's descriptor. */
  ranges?: Record<string, Range>;
}

export type WatchEvent =
  /** Record it. A confirmed match replaces its unconfirmed twin, and a repeat changes nothing. */
  | { type: "match"; match: Match }
  /** Forget the transaction's unconfirmed matches. */
  | { type: "retracted"; txid: string; reason: string; replacedBy?: string }
  /** Forget every unconfirmed match, and those above the height. Any that still hold come again, by the next live batch. */
  | { type: "rewound"; height: number }
  /** These watched transactions may be mined, but too long ago for the node to find. They are still watched. */
  | { type: "unplaced"; txids: string[] };

/** Apply its events in order, and commit them in one transaction with its checkpoint. */
export interface Batch {
  events: WatchEvent[];
  checkpoint: Checkpoint;
  /** The watch has caught up, so you hold the mempool's matches too. Tell a user that a payment is gone only now. */
  live: boolean;
}

export interface WatchOptions extends StreamOptions {
  /** The last checkpoint that you committed. Without it the watch starts at its first batch, so commit that before you hand out an address. */
  from?: Checkpoint;
}

/** What outlives a connection. */
export interface WatchState {
  checkpoint: Checkpoint | undefined;
  targets: Map<string, Target>;
  /** Those since the last batch. `fromHeight` is Infinity for one that asks for no past. */
  adds: { targets: Target[]; fromHeight: number }[];
}

/**
 * An assured watch. At each batch's checkpoint you hold no false match, and every match of each item since it was added.
 * Read it once, with `for await`. Asking for the next batch says that the last is committed, and an error is final.
 */
export class Watch implements AsyncIterable<Batch> {
  readonly #state: WatchState;
  readonly #batches: AsyncGenerator<Batch, never>;
  #link: Link | undefined;

  constructor(gateways: Gateways, items: readonly Item[], options: WatchOptions) {
    // Any other object would start now, and miss what came meanwhile.
    if (options.from && !Number.isInteger((options.from as Partial<Checkpoint>).cursor?.height)) {
      throw new SatcastError("invalid", "from is a checkpoint, such as { cursor: { height: 100 } }");
    }
    this.#state = { checkpoint: options.from, targets: new Map(), adds: [] };
    this.#batches = persist(
      gateways,
      options,
      () => ({ categories: String(HEARTBEAT) }),
      (link) => new WatchRun(gateways, (this.#link = link), this.#state).batches(),
    );
    this.add(items);
  }

  /**
   * Watches more items, in the mempool and in every block after the last batch's. With `fromHeight`, the next batch also
   * has their matches from that block on. If the gateway refuses them, the loop ends with the code `refused`.
   */
  add(items: readonly Item[], { fromHeight = Infinity }: { fromHeight?: number } = {}): void {
    const targets = targetsOf(items);
    for (const target of targets) this.#state.targets.set(target.text, target);
    if (targets.length > 0) this.#state.adds.push({ targets, fromHeight });
    this.#link?.wake();
  }

  [Symbol.asyncIterator](): AsyncGenerator<Batch, never> {
    return this.#batches;
  }
}
