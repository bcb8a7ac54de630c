import { SatcastError } from "./errors.js";
import type { Match } from "./match.js";
import type { Batch, Checkpoint } from "./watch.js";

/** The confirmations at which a mining reward can be spent. */
export const MATURITY = 100;
/** One more is an error. A ledger has no such limit. */
export const MAX_TRANSACTIONS = 100_000;
/** Beyond these, the oldest withdrawal is forgotten. */
const MAX_WITHDRAWN = 1000;

export interface Withdrawal {
  /** `replaced`, `reorg`, why the mempool evicted it, or `missing` if it went while nobody was connected. */
  reason: string;
  replacedBy?: string;
}

/** All of one transaction's matches. */
export interface Transaction {
  txid: string;
  matches: Match[];
  /** What the items received in it, less what they spent. */
  netSat: bigint;
  /** Absent unless it is confirmed. */
  height?: number;
  /** Present if neither the chain nor the mempool has it any more. */
  withdrawn?: Withdrawal & {
    /** The tip's height when it went. */
    atHeight: number;
  };
}

/** It counts only the coins that the book saw arrive. */
export interface Balance {
  /** Unspent on the chain. */
  confirmedSat: bigint;
  /** The mempool's net change to that. */
  pendingSat: bigint;
  /** The part of `confirmedSat` that is mining rewards too young to spend. */
  immatureSat: bigint;
}

/** A book as plain data, for IndexedDB or anything else that takes bigints. */
export interface SavedBook {
  checkpoint: Checkpoint | undefined;
  transactions: Transaction[];
}

/** Sorts transactions that are in the order of their arrival. The pending ones come first, so that none is buried. */
export function newestFirst(transactions: Transaction[]): Transaction[] {
  const rank = (t: Transaction) => (t.withdrawn ? t.withdrawn.atHeight + 0.5 : (t.height ?? Number.MAX_SAFE_INTEGER));
  return transactions.toReversed().sort((a, b) => rank(b) - rank(a));
}

/** Keeps a watch's matches in memory, by the four rules of assured delivery. Read it after a live batch. */
export class Book {
  checkpoint: Checkpoint | undefined;
  /** By txid, and then by kind and index. */
  readonly #held = new Map<string, Map<string, Match>>();
  /** What has been taken back since the last live batch, and may yet come again. */
  readonly #doubted = new Map<string, Transaction>();
  readonly #withdrawn = new Map<string, Transaction>();

  constructor(saved?: SavedBook) {
    this.checkpoint = saved?.checkpoint;
    for (const transaction of saved?.transactions.toReversed() ?? []) {
      if (transaction.withdrawn) this.#withdrawn.set(transaction.txid, transaction);
      else for (const match of transaction.matches) this.record(match);
    }
  }

  apply({ events, checkpoint, live }: Batch): void {
    for (const event of events) {
      if (event.type === "match") this.record(event.match);
      if (event.type === "retracted") this.#takeBack(event.txid, Infinity, { reason: event.reason, replacedBy: event.replacedBy });
      if (event.type === "rewound") for (const txid of this.#held.keys()) this.#takeBack(txid, event.height);
    }
    this.checkpoint = checkpoint;
    if (!live) return;
    for (const [txid, transaction] of this.#doubted) this.#withdrawn.set(txid, transaction);
    this.#doubted.clear();
    for (const txid of this.#withdrawn.keys()) if (this.#withdrawn.size > MAX_WITHDRAWN) this.#withdrawn.delete(txid);
  }

  /** Adds one match, such as a history's. */
  record(match: Match): void {
    const matches = this.#held.get(match.txid) ?? new Map<string, Match>();
    const key = `${match.kind}:${match.index}`;
    // A repeat may say less, as for a transaction that the gateway has looked up.
    if (matches.get(key)?.height === undefined) matches.set(key, match);
    this.#held.set(match.txid, matches);
    this.#doubted.delete(match.txid);
    this.#withdrawn.delete(match.txid);
    if (this.#held.size > MAX_TRANSACTIONS) throw new SatcastError("too_large", `there are over ${MAX_TRANSACTIONS} transactions`);
  }

  balance(): Balance {
    const matches = [...this.#held.values()].flatMap((byKey) => [...byKey.values()]);
    const spends = new Map(matches.filter((m) => m.kind === "spent").map((m) => [`${m.spentTxid ?? ""}:${m.spentVout ?? 0}`, m]));
    const tip = this.checkpoint?.cursor.height ?? 0;
    const balance = { confirmedSat: 0n, pendingSat: 0n, immatureSat: 0n };
    for (const { kind, txid, index, amountSat = 0n, height, coinbase } of matches) {
      const spend = spends.get(`${txid}:${index}`);
      if (kind !== "received" || spend?.height !== undefined) continue;
      if (height === undefined) balance.pendingSat += amountSat;
      else balance.confirmedSat += amountSat;
      if (spend) balance.pendingSat -= amountSat;
      if (coinbase && height !== undefined && tip - height + 1 < MATURITY) balance.immatureSat += amountSat;
    }
    return balance;
  }

  /** Returns them newest first, withdrawn ones too. */
  transactions(): Transaction[] {
    const held = [...this.#held].map(([txid, matches]) => this.#summary(txid, [...matches.values()]));
    return newestFirst([...held, ...this.#withdrawn.values()]);
  }

  save(): SavedBook {
    return { checkpoint: this.checkpoint, transactions: this.transactions() };
  }

  /** Forgets a transaction, unless it is confirmed at or below that height. */
  #takeBack(txid: string, keepTo: number, why?: Withdrawal): void {
    const matches = [...(this.#held.get(txid)?.values() ?? [])];
    const height = matches.find((m) => m.height !== undefined)?.height;
    if (matches.length === 0 || (height !== undefined && height <= keepTo)) return;
    const withdrawn = { reason: height === undefined ? "missing" : "reorg", ...why, atHeight: this.checkpoint?.cursor.height ?? 0 };
    this.#doubted.set(txid, { ...this.#summary(txid, matches), height: undefined, withdrawn });
    this.#held.delete(txid);
  }

  #summary(txid: string, matches: Match[]): Transaction {
    let netSat = 0n;
    for (const { kind, amountSat, spentTxid = "", spentVout = 0 } of matches) {
      if (kind === "received") netSat += amountSat ?? 0n;
      // A gateway may withhold the amount of an unconfirmed spend.
      if (kind === "spent") netSat -= amountSat ?? this.#held.get(spentTxid)?.get(`received:${spentVout}`)?.amountSat ?? 0n;
    }
    return { txid, matches, netSat, height: matches.find((m) => m.height !== undefined)?.height };
  }
}
