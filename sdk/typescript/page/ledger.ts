import type { Client, FeedPlace, Ledger, LedgerPayment, Match, Transaction } from "satcast";
import { hasCode, MAX_TRANSACTIONS, newestFirst, SatcastError } from "satcast";

import { count } from "./format.js";
import { balanceFigures, type View } from "./view.js";

export async function* followLedger(client: Client, name: string, signal: AbortSignal): AsyncGenerator<View, void> {
  const { network } = await client.status({ signal });
  for (;;) {
    try {
      yield* follow(client.ledger(name), network, signal);
    } catch (error) {
      if (!hasCode(error, "gone", "conflict")) throw error; // either means that the payments must be listed again
    }
  }
}

async function* follow(ledger: Ledger, network: string, signal: AbortSignal): AsyncGenerator<View, void> {
  const payments = new Map<string, LedgerPayment>();
  const record = (list: LedgerPayment[]) => {
    for (const payment of list) payments.set(payment.paymentId, payment);
    if (payments.size > MAX_TRANSACTIONS) throw new SatcastError("too_large", `this page shows at most ${count(MAX_TRANSACTIONS, "payment")}`);
  };
  let after: FeedPlace | undefined;
  for await (const page of ledger.payments({ signal })) {
    record(page.payments);
    after = page;
  }
  let view: View | undefined;
  let settled = false;
  for await (const events of ledger.feed({ after, signal }).pages()) {
    record(events);
    if (!view || !settled || events.length > 0) {
      const [info, balance] = await Promise.all([ledger.info({ signal }), ledger.balance({ signal })]);
      const lag = info.inSync ? "" : " The ledger is catching up, and may lack payments.";
      const note = `${count(info.items, "item")}. A payment is final at ${count(info.confirmations, "confirmation")}.${lag}`;
      view = { network, figures: balanceFigures(balance), note, transactions: transactionsOf(payments.values()), confirmations };
      settled = info.inSync;
    }
    yield view;
  }
}

// A ledger sends no more events once a payment is final.
function confirmations({ matches }: Transaction): number | "final" {
  const confirming = (matches as LedgerPayment[]).find((payment) => payment.status === "confirming");
  return confirming?.confirmations ?? "final";
}

function transactionsOf(payments: Iterable<LedgerPayment>): Transaction[] {
  const byTxid = new Map<string, Transaction>();
  let atHeight = 0; // A ledger does not say when a payment went, so it stays among those that came with it.
  for (const payment of payments) {
    const { txid, height, status, kind, amountSat = 0n, reason = "missing", replacedBy } = payment;
    atHeight = Math.max(atHeight, height ?? 0);
    const withdrawn = status === "withdrawn" ? { reason, replacedBy, atHeight } : undefined;
    const transaction = byTxid.get(txid) ?? { txid, matches: [], netSat: 0n, height, withdrawn };
    transaction.matches.push(payment as Match);
    if (kind === "received") transaction.netSat += amountSat;
    if (kind === "spent") transaction.netSat -= amountSat;
    byTxid.set(txid, transaction);
  }
  return newestFirst([...byTxid.values()]);
}
