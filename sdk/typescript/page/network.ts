// What the page shows of the node, whatever is being watched.

import { type Client, hasCode, type StatusResponse } from "satcast";

import { clearBlocks, noteBlock, RECENT_BLOCKS } from "./blocks.js";
import { connect } from "./connection.js";
import { byId, fill } from "./dom.js";
import { explain, resume } from "./follow.js";
import { cause } from "./format.js";
import { clearMempool, noteMempool, showFees } from "./mempool.js";
import { report } from "./status.js";

/** Nothing in a stream says that the node has fallen out of sync, so the page asks. */
const POLL_MS = 5000;

/** Follows the chain and the mempool until the signal, or until the gateway refuses. */
export async function followNetwork(token: string, signal: AbortSignal): Promise<void> {
  report({ link: "connecting" });
  for (;;) {
    const round = new AbortController();
    try {
      await followChain(token, AbortSignal.any([signal, round.signal]), () => round.abort());
    } catch (error) {
      if (signal.aborted) return;
      if (round.signal.aborted || hasCode(error, "conflict")) continue; // the gateway has come back with another chain
      if (hasCode(error, "unauthenticated", "permission_denied")) byId("access").hidden = false;
      return report({ link: "refused", cause: cause(error) });
    } finally {
      round.abort();
    }
  }
}

async function followChain(token: string, signal: AbortSignal, startAgain: () => void): Promise<void> {
  let live = false;
  let tip = 0;
  const ask = asker(connect(token), signal, (status) => {
    // The gateway would hold the stream back until its chain was as long as the one that the page knows.
    if (!live && status.inSync && status.height < tip) {
      startAgain();
      resume(token);
    }
  });
  const client = connect(token, (error) => {
    live = false;
    clearMempool();
    report({ link: "lost", cause: cause(error) });
    ask();
  });
  const status = await client.status({ signal });
  showNode(status);
  clearBlocks();
  clearMempool();
  const poll = setInterval(ask, POLL_MS);
  signal.addEventListener("abort", () => clearInterval(poll));
  for await (const event of client.subscribe({ from: { height: Math.max(0, status.height - RECENT_BLOCKS) }, mempool: true, signal })) {
    if (!live) {
      live = true;
      report({ link: "live" });
      ask();
    }
    if (event.type === "heartbeat") fill(byId("region"), event.region ?? "");
    if (event.type === "block_connected") tip = event.height;
    if (event.type === "left" && event.reason !== "confirmed") explain(event.txid);
    noteBlock(event);
    noteMempool(event);
  }
}

/** Returns a function that refreshes the node's status and fees, unless that is under way. The stream reports any failure. */
function asker(client: Client, signal: AbortSignal, onStatus: (status: StatusResponse) => void): () => void {
  let asking = false;
  let mayReadFees = true;
  async function ask(): Promise<void> {
    // A call that hangs would hold up the next ones.
    const soon = () => ({ signal: AbortSignal.any([signal, AbortSignal.timeout(2 * POLL_MS)]) });
    const status = await client.status(soon());
    showNode(status);
    onStatus(status);
    showFees(status.inSync && mayReadFees ? await client.fees(soon()) : undefined);
  }
  return () => {
    if (asking) return;
    asking = true;
    void ask()
      .catch((error: unknown) => (mayReadFees &&= !hasCode(error, "permission_denied")))
      .finally(() => (asking = false));
  };
}

function showNode({ network, inSync, syncCause, features }: StatusResponse): void {
  const real = network === "mainnet";
  document.body.dataset.coins = real ? "real" : "test";
  document.title = `satcast · ${network}`;
  fill(byId("network"), real ? network : `${network} · not real coins`);
  byId("modes").hidden = !features?.ledgers;
  report({ syncCause: inSync ? undefined : (syncCause ?? "") });
}
