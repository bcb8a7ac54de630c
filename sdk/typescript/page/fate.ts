import type { Transaction, Withdrawal } from "satcast";

import { coins } from "./format.js";

const REASONS: Partial<Record<string, string>> = {
  block_conflict: "A rival transaction was mined.",
  expiry: "It waited too long, and the mempool dropped it.",
  full_pool: "The mempool was full, and its fee was too low.",
  missing: "It left the mempool unmined, while nobody was watching.",
  policy: "The mempool no longer accepts it.",
  reorg: "A reorg took it out of the chain.",
};

/** What became of a withdrawn transaction. */
export interface Fate {
  title: string;
  /** Whether money that was coming is not. */
  loss: boolean;
  why: string;
  replacedBy?: string;
}

/** Tells a fee bump from a loss. `heard` has what the mempool said of transactions that a watch found missing. */
export function fateOf(lost: Transaction, all: ReadonlyMap<string, Transaction>, heard: ReadonlyMap<string, Withdrawal>): Fate {
  const withdrawal = (txid: string) => {
    const known = all.get(txid)?.withdrawn;
    return all.has(txid) && known?.reason !== "missing" ? known : (heard.get(txid) ?? known);
  };
  const { reason = "missing", replacedBy } = withdrawal(lost.txid) ?? {};
  const incoming = lost.netSat > 0n;
  if (!replacedBy) return { title: "Dropped", loss: incoming, why: REASONS[reason] ?? `The mempool dropped it: ${reason}.` };

  // A replacement may have been replaced too, and a reorg can close that chain into a ring.
  const chain = new Set([replacedBy]);
  let last = replacedBy;
  for (const txid of chain) chain.add((last = withdrawal(txid)?.replacedBy ?? txid));
  const heir = all.get(last);
  const replaced = (loss: boolean, why: string) => ({ title: "Replaced", loss, why, replacedBy: last });
  if (!heir || heir.withdrawn) return replaced(incoming, incoming ? "Nothing is paid here in its place." : "");
  if (!hasAmount(lost)) return replaced(false, "");
  if (worth(heir) === worth(lost)) return { title: "Fee bump", loss: false, why: "The same payment goes on.", replacedBy: last };
  return replaced(incoming && heir.netSat < lost.netSat, `The amount is now ${coins(heir.netSat, true)}.`);
}

/** A watched txid or outpoint has no amount. */
export function hasAmount({ matches }: Transaction): boolean {
  return matches.some(({ kind }) => kind === "received" || kind === "spent");
}

// The sender pays the fee, so a bump changes its net and not what it sends.
function worth({ netSat, matches }: Transaction): bigint {
  return netSat + (matches.find(({ kind }) => kind === "spent")?.feeSat ?? 0n);
}
