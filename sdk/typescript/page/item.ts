import { Book, type Client, hasCode, type Item, readItem, type Reading, type StatusResponse, type Transaction } from "satcast";

import { cause } from "./format.js";
import { balanceFigures, type Figure, type Memory, type View } from "./view.js";

/** The addresses to watch on each branch of a wallet whose use is not known, and then the fewest under a tight quota. */
const WIDE = 1000;
const NARROW = 40;
// Each watch takes over the last one's quota. The name is not stored, since a copied tab would share it.
const session = crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Follows an item from what was remembered, or else from its history, or else from now. */
export async function* followItem(client: Client, text: string, memory: Memory | undefined, signal: AbortSignal): AsyncGenerator<View, void> {
  const readings = readItem(text);
  const status = await client.status({ signal });
  const items = readings.map((reading) => reading.text);
  const view = (book: Book, since: number | undefined, note: string) => viewOf(status.network, readings, book, since, note);

  // A gateway would wait for its chain to be as long as the remembered one, which may be another.
  if (memory && !(status.inSync && status.height < (memory.book.checkpoint?.cursor.height ?? 0))) {
    try {
      for await (const book of client.wallet(items, { book: new Book(memory.book), session, signal })) yield view(book, memory.since, memory.note);
    } catch (error) {
      if (!refusedAs(error, "too_old", "unknown_block")) throw error;
    }
    return yield* followItem(client, text, undefined, signal);
  }

  let noPast = whyNoPast(status);
  // A watch finds a txid by itself, and takes one that has yet to be sent.
  if (noPast === undefined && readings[0]?.kind !== "txid") {
    try {
      for await (const book of client.wallet(items, { session, signal })) yield view(book, undefined, "");
    } catch (error) {
      // If it is the item that is bad, the watch will say so.
      if (!hasCode(error, "invalid", "permission_denied", "too_large")) throw error;
      noPast = cause(error);
    }
  }

  for (const indexes of [WIDE, NARROW]) {
    const book = new Book();
    let since: number | undefined;
    let unplaced = false;
    try {
      for await (const batch of client.watch(items.map((item): Item => ({ item, indexes })), { session, signal })) {
        book.apply(batch);
        since ??= batch.checkpoint.cursor.height;
        unplaced ||= batch.events.some((event) => event.type === "unplaced");
        if (batch.live) yield view(book, since, readings[0]?.kind === "txid" ? txidNote(unplaced) : partialNote(readings, noPast ?? "", indexes));
      }
    } catch (error) {
      if (since !== undefined || indexes === NARROW || !refusedAs(error, "quota_exceeded", "cap_exceeded")) throw error;
    }
  }
}

export function refusedAs(error: unknown, ...reasons: string[]): boolean {
  return hasCode(error, "refused") && reasons.includes(error.reason ?? "");
}

function whyNoPast({ addressIndex }: StatusResponse): string | undefined {
  if (!addressIndex) return "the address index is off";
  return addressIndex.building ? "the address index is still being built" : undefined;
}

function txidNote(unplaced: boolean): string {
  return unplaced ? "If this transaction was mined long ago, the node needs its transaction index to find it." : "";
}

function partialNote(readings: Reading[], noPast: string, indexes: number): string {
  const range = readings.some((reading) => reading.kind === "wallet") ? ` The watch began with the first ${indexes} addresses of each branch.` : "";
  return `${readings[0]?.kind === "outpoint" ? "An earlier spend is" : "This is not a balance. Earlier payments are"} not shown: ${noPast}.${range}`;
}

function viewOf(network: string, readings: Reading[], book: Book, since: number | undefined, note: string): View {
  const saved = book.save();
  const tip = saved.checkpoint?.cursor.height ?? 0;
  let figures = since === undefined ? balanceFigures(book.balance()) : changeFigures(saved.transactions, since);
  if (readings[0]?.kind === "txid" || readings[0]?.kind === "outpoint") figures = [];
  return {
    network,
    figures,
    note: readings[0]?.kind === "txid" && saved.transactions.length > 0 ? "" : note,
    transactions: saved.transactions,
    confirmations: ({ height = tip }) => tip - height + 1,
    memory: { book: saved, since, note },
  };
}

function changeFigures(transactions: Transaction[], since: number): Figure[] {
  const sum = (confirmed: boolean) =>
    transactions.filter((t) => !t.withdrawn && (t.height !== undefined) === confirmed).reduce((sat, t) => sat + t.netSat, 0n);
  return [
    { label: `Change since block ${since}`, sat: sum(true), signed: true },
    { label: "Pending", sat: sum(false), signed: true },
  ];
}
