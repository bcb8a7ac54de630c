import type { ChainEvent, FeesResponse, Withdrawal } from "satcast";

import { byId, figure, fill, make, paced } from "./dom.js";
import { count } from "./format.js";

/** The lowest rate of each bar, in sat/vB. */
const BARS = [0, 1, 2, 5, 10, 20, 50, 100];
/** Beyond these, the oldest entry of either list is forgotten. */
const MAX_KNOWN = 50_000;

const waiting = new Map<string, { bar: number; vsize: number }>();
/** Why transactions left unmined. A watch that was cut off learns only that they are missing. */
export const departures = new Map<string, Withdrawal>();

/** A replay may not reach back to all that left meanwhile. */
export function clearMempool(): void {
  waiting.clear();
}

export function noteMempool(event: ChainEvent): void {
  if (event.type === "entered") {
    const rate = Number(event.feeSat) / event.vsize;
    remember(waiting, event.txid, { bar: BARS.findLastIndex((lowest) => rate >= lowest), vsize: event.vsize });
    departures.delete(event.txid);
  } else if (event.type === "left") {
    waiting.delete(event.txid);
    if (event.reason !== "confirmed") remember(departures, event.txid, { reason: event.reason, replacedBy: event.replacedBy });
  }
  draw();
}

function remember<T>(known: Map<string, T>, txid: string, value: T): void {
  if (known.set(txid, value).size > MAX_KNOWN) known.delete(known.keys().next().value as string);
}

const draw = paced(500, () => {
  const sizes = BARS.map(() => 0);
  for (const { bar, vsize } of waiting.values()) sizes[bar] = (sizes[bar] ?? 0) + vsize;
  const tallest = Math.max(1, ...sizes);
  const bars = sizes.map((vsize, i) => {
    const bar = make("span", "bar", vsize > 0 ? vsize.toLocaleString("en", { notation: "compact" }) : "");
    bar.style.setProperty("--share", String(vsize / tallest));
    return make("li", vsize > 0 ? "" : "none", bar, make("span", "", i === 0 ? "<1" : `${BARS[i] ?? 0}+`));
  });
  fill(byId("chart"), ...bars);
  fill(byId("waiting"), waiting.size > 0 ? `${count(waiting.size, "recent transaction")} waiting` : "No recent transaction is waiting");
});

export function showFees(fees: FeesResponse | undefined): void {
  const rates = (fees?.estimates ?? []).filter(({ blocks }) => [1, 6, 144].includes(blocks));
  const figures = rates.map(({ blocks, satPerKvb }) =>
    figure(blocks === 1 ? "Next block" : `${blocks} blocks`, (Number(satPerKvb) / 1000).toFixed(1), make("small", "", " sat/vB")),
  );
  fill(byId("fees"), ...figures);
}
