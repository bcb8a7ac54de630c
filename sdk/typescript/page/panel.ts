// Draws a view: its figures, and a row for each transaction.

import { type LedgerPayment, MATURITY, type Transaction } from "satcast";

import { byId, field, figure, fill, hash, make } from "./dom.js";
import { fateOf, hasAmount } from "./fate.js";
import { coins, count } from "./format.js";
import { departures } from "./mempool.js";
import type { Subject, View } from "./view.js";

const ROWS = 20;
const LABELS = 3;

let shown: { subject: Subject; view: View } | undefined;
let first = 0;

export function showPanel(next: typeof shown): void {
  if (next?.subject !== shown?.subject) first = 0;
  shown = next;
  byId("panel").hidden = !shown;
  byId("welcome").hidden = !!shown;
  if (!shown) return;
  const { subject, view } = shown;
  const unit = () => make("small", "", view.network === "mainnet" ? " BTC" : " test BTC");
  fill(byId("subject"), subject.kind === "ledger" ? `Ledger ${subject.text}` : make("code", "", subject.text));
  fill(byId("figures"), ...view.figures.map(({ label, sat, signed }) => figure(label, coins(sat, signed), unit())));
  fill(byId("note"), view.note);

  const total = view.transactions.length;
  first = Math.min(first, Math.floor(Math.max(0, total - 1) / ROWS) * ROWS);
  const all = new Map(view.transactions.map((t) => [t.txid, t]));
  fill(byId("rows"), ...view.transactions.slice(first, first + ROWS).map((t) => row(t, view, all)));
  byId("empty").hidden = total > 0;
  byId("pager").hidden = total <= ROWS;
  fill(byId("range"), `${first + 1}–${Math.min(first + ROWS, total)} of ${total}`);
  field("newer").disabled = first === 0;
  field("older").disabled = first + ROWS >= total;
}

export function turnPage(by: 1 | -1): void {
  first = Math.max(0, first + by * ROWS);
  showPanel(shown);
}

function row(t: Transaction, view: View, all: ReadonlyMap<string, Transaction>): HTMLElement {
  const amount = make("b", t.netSat > 0n ? "amount in" : "amount", hasAmount(t) ? coins(t.netSat, true) : "");
  const head = make("p", "head", make("span", "", titleOf(t), ...labelsOf(t)), amount);
  if (!t.withdrawn) {
    const time = t.matches[0]?.blockTime;
    const when = time ? new Date(1000 * time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "";
    return make("li", "", head, make("p", "facts", standing(t, view), make("span", "note", when), hash(t.txid)));
  }
  const { title, loss, why, replacedBy } = fateOf(t, all, departures);
  const by = replacedBy ? [make("span", "by", "Replaced by ", hash(replacedBy))] : [];
  const facts = make("p", "facts", make("span", loss ? "tag bad" : "tag", title), hash(t.txid));
  return make("li", "void", head, facts, make("p", "why", ...by, make("span", "", why)));
}

function titleOf(t: Transaction): string {
  if (!hasAmount(t)) return t.matches[0]?.kind === "spent_outpoint" ? "Spent the output" : "Transaction";
  if (t.matches[0]?.coinbase) return "Mining reward";
  return t.netSat < 0n ? "Sent" : "Received";
}

function labelsOf({ matches }: Transaction): HTMLElement[] {
  const labels = [...new Set((matches as LedgerPayment[]).flatMap(({ label }) => label || []))];
  const rest = labels.length > LABELS ? [`and ${labels.length - LABELS} more`] : [];
  return [...labels.slice(0, LABELS), ...rest].map((label) => make("bdi", "label", label));
}

function standing(t: Transaction, view: View): HTMLElement {
  if (t.height === undefined) return make("span", "tag wait", "Pending");
  const n = view.confirmations(t);
  if (n === "final") return make("span", "tag good", "Final");
  const young = t.matches[0]?.coinbase && n < MATURITY;
  return make("span", young ? "tag wait" : "tag good", young ? `${n} of ${MATURITY} confirmations` : count(n, "confirmation"));
}
