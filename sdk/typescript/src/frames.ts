// The stream's JSON is satd's, and not protobuf's, so its types cannot be generated. These are the keys that the SDK reads.

/** A place in the chain. Store it whole. */
export interface Cursor {
  height: number;
  txIndex?: number;
  mempoolSeq?: string;
  instanceId?: string;
  blockHash?: string;
}

export interface WireCursor {
  height: number;
  tx_index?: number;
  mempool_seq?: number | string;
  instance_id?: string;
  block_hash?: string;
}

export function cursorOf(c: WireCursor): Cursor {
  return { height: c.height, txIndex: c.tx_index, mempoolSeq: c.mempool_seq?.toString(), instanceId: c.instance_id, blockHash: c.block_hash };
}

export function wireCursor(c: Cursor): WireCursor {
  return { height: c.height, tx_index: c.txIndex, mempool_seq: c.mempoolSeq, instance_id: c.instanceId, block_hash: c.blockHash };
}

// One amount is below 2^53, so its number is exact.
interface Matched {
  display_txid: string;
  confirmed: boolean;
  block_time: number | null;
  fee: number | null;
}

export type MatchBody =
  | (Matched & { category: "txid_matched" })
  | (Matched & { category: "outpoint_spent"; outpoint_txid: string; outpoint_vout: number; spending_vin: number })
  | (Matched & {
      category: "script_matched";
      address: string | null;
      is_output: boolean;
      index: number;
      coinbase: boolean;
      amount: number;
      has_amount: boolean;
      spent_txid: string | null;
      spent_vout: number | null;
      descriptor_matches: { branch: number; derivation_index: number }[];
    });

export interface RangeBody {
  category: "descriptor_range";
  descriptor: string;
  gap_limit: number;
  extend_from: number;
  searched_from: number;
  short: boolean;
  error: string;
}

export type Body =
  | MatchBody
  | RangeBody
  | { category: "ack"; request_id: number; applied: boolean; skipped: number; error: string; unplaced?: { txids: string[] } }
  | { category: "watch_add_rejected"; reason: string; retry_after_secs: number }
  | { category: "set_cursor_result" | "rescan_result"; outcome: "accepted" | "rejected"; reason?: string; current_head?: WireCursor | null }
  | { category: "match_retracted"; display_txid: string; reason: string; replacing_txid: string | null }
  | { category: "checkpoint"; live: boolean }
  | { category: "rewound" | "rescan_complete" | "heartbeat" }
  | { category: "lagged"; resume_cursor: WireCursor }
  | { category: "chain"; kind: "block_connected" | "block_disconnected"; hash: string; height: number }
  | { category: "chain"; kind: "reorg" }
  | { category: "mempool"; kind: "enter"; txid: string; fee: number; vsize: number }
  | { category: "mempool"; kind: "leave_confirmed" | "leave_replaced" | "leave_evicted"; txid: string; reason?: string; replacing_txid?: string };

export interface Frame {
  stamp?: { region: string | null; seq: number };
  cursor?: WireCursor | null;
  body: Body;
}

export interface Control {
  type: string;
  [key: string]: unknown;
}

/** The firehose's categories, as a mask. */
export const MEMPOOL = 1;
export const CHAIN = 2;
export const HEARTBEAT = 4;
