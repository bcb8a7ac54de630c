import type { Control } from "./frames.js";
import { readItem, type Reading } from "./items.js";

/** The most items in one control, which keeps it under a WebSocket's limit of 256 KiB. */
const CHUNK = 2000;
export const DEFAULT_GAP = 20;

/** An address, a descriptor, an extended public key, a txid or TXID:VOUT. The second form is for a wallet. */
export type Item =
  | string
  | {
      item: string;
      /** The fewest unused indexes to watch beyond the last used one. The default is 20. */
      gap?: number;
      /** The fewest indexes to watch on each branch. The default is twice the gap. Raise it for a wallet that has been used. */
      indexes?: number;
    };

/** How far a wallet has grown. */
export interface Range {
  /** How many indexes are watched on each branch. */
  watched: number;
  /** The first block in which a new index is searched for. */
  since: number;
}

export type Target = Reading & { gap: number; indexes: number };

export function targetsOf(items: readonly Item[]): Target[] {
  return items.flatMap((given) => {
    const { item, gap = DEFAULT_GAP, indexes = 2 * gap } = typeof given === "string" ? { item: given } : given;
    return readItem(item).map((reading) => ({ ...reading, gap, indexes: Math.max(indexes, gap) }));
  });
}

/** Yields the controls that add the targets. A wallet's new indexes are searched from `since`, if its range does not go further back. */
export function* addsOf(targets: readonly Target[], ranges: ReadonlyMap<string, Range>, since: number): Generator<Control> {
  function* chunks(kind: Reading["kind"]): Generator<string[]> {
    const texts = targets.filter((target) => target.kind === kind).map((target) => target.text);
    while (texts.length > 0) yield texts.splice(0, CHUNK);
  }
  for (const addresses of chunks("address")) yield { type: "add_scripts", addresses };
  for (const txids of chunks("txid")) yield { type: "add_transactions", txids };
  for (const texts of chunks("outpoint")) {
    yield { type: "add_outpoints", outpoints: texts.map((text) => ({ txid: text.slice(0, 64), vout: Number(text.slice(65)) })) };
  }
  for (const { kind, text: descriptor, gap, indexes } of targets) {
    if (kind === "script") yield { type: "add_descriptor", descriptor, gap_limit: 1 };
    if (kind !== "wallet") continue;
    const range = ranges.get(descriptor) ?? { watched: 0, since };
    const from = heightOrNone(Math.min(range.since, since));
    yield { type: "add_descriptor", descriptor, extend: gap, gap_limit: Math.max(range.watched, indexes), extend_from: from };
  }
}

/** Infinity stands for a height that is not known yet, which a control leaves out. */
export function heightOrNone(height: number): number | undefined {
  return height === Infinity ? undefined : height;
}
