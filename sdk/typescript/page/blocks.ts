import type { ChainEvent } from "satcast";

import { byId, fill, hash, make, paced } from "./dom.js";

export const RECENT_BLOCKS = 8;

/** Newest first. */
let blocks: { height: number; hash: string; note: string; gone: boolean }[] = [];
/** Whether a replayed block came while the page was open. */
let resumed = false;

export function clearBlocks(): void {
  blocks = [];
  resumed = false;
}

export function noteBlock(event: ChainEvent): void {
  if (event.type === "heartbeat") resumed = true;
  if (event.type === "block_connected") {
    const replayNote = resumed ? "while offline" : "earlier";
    const note = event.replayed ? replayNote : new Date().toLocaleTimeString();
    blocks = [{ ...event, note, gone: false }, ...blocks.filter((block) => block.hash !== event.hash)].slice(0, RECENT_BLOCKS);
    draw();
  } else if (event.type === "block_disconnected") {
    blocks = blocks.map((block) => (block.hash === event.hash ? { ...block, note: "reorged out", gone: true } : block));
    draw();
  }
}

const draw = paced(100, () => {
  const rows = blocks.map((b) => make("li", b.gone ? "void" : "", make("b", "", String(b.height)), hash(b.hash), make("span", "note", b.note)));
  fill(byId("blocks"), ...rows);
});
