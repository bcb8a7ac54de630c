import { DEFAULT_GAP, type Item, targetsOf } from "./adds.js";
import { Book } from "./book.js";
import type { Client } from "./client.js";
import { hasCode } from "./errors.js";
import type { Cursor } from "./gen/satcast/v1/history_pb.js";
import { withoutChecksum } from "./items.js";
import type { Match } from "./match.js";
import type { StreamOptions } from "./stream.js";

export interface WalletOptions extends StreamOptions {
  /** A book of the same items to go on from. If it has a checkpoint, no history is read. */
  book?: Book;
}

export async function* wallet(client: Client, items: readonly Item[], options: WalletOptions): AsyncGenerator<Book, void> {
  const book = options.book?.checkpoint ? options.book : await readPast(client, items, options.signal);
  for await (const batch of client.watch(items, { ...options, from: book.checkpoint })) {
    book.apply(batch);
    if (batch.live) yield book;
  }
}

/** Returns a book of the confirmed payments, whose checkpoint has each wallet's used range. */
async function readPast(client: Client, items: readonly Item[], signal: AbortSignal | undefined): Promise<Book> {
  const targets = targetsOf(items);
  const gap = targets.reduce((most, target) => Math.max(most, target.gap), DEFAULT_GAP);
  for (;;) {
    const book = new Book();
    try {
      for await (const page of client.history({ items: targets.map((target) => target.text), gap, signal })) {
        for (const payment of page.payments) if (payment.height !== undefined) book.record(payment as Match);
        const { height, txIndex, mempoolSeq, instanceId, blockHash } = page.cursor as Cursor;
        const ranges = targets.filter((target) => target.kind === "wallet").map(({ text }) => {
          const used = page.nextIndexes.filter((next) => next.descriptor === withoutChecksum(text)).map((next) => next.index);
          // An index beyond the gap may have been paid at any time, and counts once the range reaches it.
          return [text, { watched: Math.max(0, ...used) + gap, since: 0 }] as const;
        });
        const cursor = { height, txIndex, mempoolSeq: String(mempoolSeq), instanceId: String(instanceId), blockHash };
        book.checkpoint = { cursor, ranges: Object.fromEntries(ranges) };
      }
      return book;
    } catch (error) {
      if (!book.checkpoint || !hasCode(error, "conflict")) throw error; // a reorg between two pages
    }
  }
}
