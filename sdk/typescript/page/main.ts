import { readItem } from "satcast";

import { byId, field, fill } from "./dom.js";
import { choose, complain, type Entry, restore, resume } from "./follow.js";
import { cause, sentence } from "./format.js";
import { followNetwork } from "./network.js";
import { turnPage } from "./panel.js";
import type { Subject } from "./view.js";

const PROMPTS = {
  item: { label: "Address, xpub, descriptor or txid", empty: "Enter an address, an extended public key, a descriptor, a txid or TXID:VOUT." },
  ledger: { label: "Ledger's name", empty: "Enter a ledger's name." },
};

let token = "";
let network = new AbortController();

function kind(): Subject["kind"] {
  return field("mode-ledger").checked ? "ledger" : "item";
}

function prompt(): void {
  fill(byId("prompt"), PROMPTS[kind()].label);
  complain("");
}

function showEntry(): void {
  const subject = (history.state as Entry | null)?.subject;
  field(`mode-${subject?.kind ?? "item"}`).checked = true;
  field("query").value = subject?.text ?? "";
  prompt();
  restore(token);
}

function watchQuery(): void {
  const text = field("query").value;
  if (!text.trim()) return complain(PROMPTS[kind()].empty);
  complain("");
  if (kind() === "ledger") return choose({ kind: "ledger", text }, token);
  try {
    // One item has one spelling here, so that entering it again changes nothing. A key keeps its own.
    const [first] = readItem(text);
    choose({ kind: "item", text: first && first.kind !== "wallet" ? first.text : text.trim() }, token);
  } catch (error) {
    complain(sentence(cause(error)));
  }
}

function onSubmit(id: string, act: () => void): void {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

onSubmit("search", watchQuery);
onSubmit("access", () => {
  token = field("token").value;
  byId("access").hidden = true;
  network.abort();
  network = new AbortController();
  void followNetwork(token, network.signal);
  complain("");
  resume(token);
  if (field("query").value) watchQuery();
});
byId("modes").addEventListener("change", prompt);
byId("newer").addEventListener("click", () => turnPage(-1));
byId("older").addEventListener("click", () => turnPage(1));
addEventListener("popstate", showEntry);

void followNetwork(token, network.signal);
showEntry();
