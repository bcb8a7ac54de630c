import type { Balance, SavedBook, Transaction } from "satcast";

/** What the visitor has asked to see. */
export interface Subject {
  kind: "item" | "ledger";
  text: string;
}

/** A wallet's book, and how much of the wallet it covers. */
export interface Memory {
  book: SavedBook;
  /** The block after which the book begins, or nothing if it has the whole past. */
  since: number | undefined;
  note: string;
}

/** A subject as it stands. */
export interface View {
  network: string;
  figures: Figure[];
  note: string;
  transactions: Transaction[];
  /** Returns the confirmations of a transaction that has a height, or "final" if the count is no longer kept. */
  confirmations(transaction: Transaction): number | "final";
  memory?: Memory;
}

export interface Figure {
  label: string;
  sat: bigint;
  signed: boolean;
}

export function balanceFigures({ confirmedSat, pendingSat, immatureSat }: Balance): Figure[] {
  const immature = immatureSat > 0n ? [{ label: "Not yet spendable", sat: immatureSat, signed: false }] : [];
  return [{ label: "Balance", sat: confirmedSat, signed: false }, { label: "Pending", sat: pendingSat, signed: true }, ...immature];
}
