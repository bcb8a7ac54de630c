// Follows the subject that the visitor has chosen. The browser's history holds it and its book, which keeps both out of
// the URL, and brings them back after a reload or Back.

import { hasCode } from "satcast";

import { connect } from "./connection.js";
import { byId, fill, paced } from "./dom.js";
import { cause, sentence } from "./format.js";
import { followItem, refusedAs } from "./item.js";
import { followLedger } from "./ledger.js";
import { showPanel } from "./panel.js";
import { report } from "./status.js";
import type { Memory, Subject, View } from "./view.js";

/** A larger book is read again after a reload, since each entry of the history is copied whole at each change. */
const MAX_REMEMBERED = 2000;

export interface Entry {
  subject: Subject;
  memory?: Memory;
}

let shown: { subject: Subject; view: View } | undefined;
let withdrawn = new Set<string>();
let running = new AbortController();

const draw = paced(250, () => {
  showPanel(shown);
  if (!shown) return;
  const { subject, view } = shown;
  history.replaceState({ subject, memory: view.transactions.length <= MAX_REMEMBERED ? view.memory : undefined } satisfies Entry, "");
});

/** Draws again if a transaction that is shown as withdrawn has just been heard of. */
export function explain(txid: string): void {
  if (withdrawn.has(txid)) draw();
}

export function complain(text: string): void {
  fill(byId("problem"), text);
}

function idle(): void {
  report({ behind: false });
  fill(byId("welcome"), "Enter a wallet above to see its payments as they happen.");
}

/** Shows the history's present entry. */
export function restore(token: string): void {
  running.abort();
  shown = undefined;
  showPanel(undefined);
  idle();
  const entry = history.state as Entry | null;
  if (entry) void follow(entry, token, false);
}

/** Turns to a subject. What is shown stays until the new one has loaded, and goes on if that fails. */
export function choose(subject: Subject, token: string): void {
  const present = (history.state as Entry | null)?.subject;
  if (present?.kind === subject.kind && present.text === subject.text) resume(token);
  else void follow({ subject }, token, true);
}

/** Goes on with what is shown, as after a change of token. */
export function resume(token: string): void {
  if (shown) void follow({ subject: shown.subject, memory: shown.view.memory }, token, false);
  else restore(token);
}

async function follow({ subject, memory }: Entry, token: string, isNew: boolean): Promise<void> {
  running.abort();
  const { signal } = (running = new AbortController());
  const client = connect(token, () => report({ behind: true }));
  const views = subject.kind === "ledger" ? followLedger(client, subject.text, signal) : followItem(client, subject.text, memory, signal);
  let loaded = false;
  report({ behind: true });
  fill(byId("welcome"), "Loading…");
  try {
    for await (const view of views) {
      if (isNew && !loaded) history.pushState({ subject } satisfies Entry, "");
      loaded = true;
      shown = { subject, view };
      withdrawn = new Set(view.transactions.filter((t) => t.withdrawn).map((t) => t.txid));
      byId("panel").classList.remove("stopped");
      report({ behind: false });
      draw();
    }
  } catch (error) {
    if (signal.aborted) return;
    idle();
    // The gateway has come back with another chain.
    if (loaded && refusedAs(error, "unknown_block", "too_old")) return follow({ subject }, token, false);
    // The status line tells of a bad token.
    if (!hasCode(error, "unauthenticated")) complain(`${loaded ? "Stopped watching. " : ""}${sentence(cause(error))}`);
    if (hasCode(error, "permission_denied") || refusedAs(error, "permission_denied")) byId("access").hidden = false;
    if (isNew && !loaded) resume(token);
    else byId("panel").classList.add("stopped");
  }
}
