// The page's one status line.

import { byId, fill } from "./dom.js";

interface Facts {
  /** Of the stream of blocks. */
  link: "connecting" | "live" | "lost" | "refused";
  cause: string;
  /** Why the node is out of sync, if it is. */
  syncCause: string | undefined;
  /** The wallet or ledger that is shown has yet to catch up. */
  behind: boolean;
}

const facts: Facts = { link: "connecting", cause: "", syncCause: undefined, behind: false };

export function report(news: Partial<Facts>): void {
  const [state, text] = describe(Object.assign(facts, news));
  document.body.dataset.state = state;
  fill(byId("status"), text);
}

function describe({ link, cause, syncCause, behind }: Facts): [state: "live" | "waiting" | "refused", text: string] {
  if (link === "refused") return ["refused", `Refused: ${cause}`];
  if (link === "lost") return ["waiting", `Reconnecting: ${cause}`];
  if (link === "connecting") return ["waiting", "Connecting…"];
  if (syncCause !== undefined) return ["waiting", `The node is out of sync: ${syncCause}`];
  return behind ? ["waiting", "Catching up…"] : ["live", "Live"];
}
