import type { MatchBody, WireCursor } from "./frames.js";
import type { Payment } from "./gen/satcast/v1/history_pb.js";

/** What a transaction has to do with a watched item. It has a `height` once it is confirmed. */
export type Match = Omit<Payment, "$typeName" | "$unknown" | "status" | "kind" | "confirmations" | "label" | "items"> & {
  kind: "received" | "spent" | "spent_outpoint" | "transaction";
};

export function matchOf(body: MatchBody, cursor: WireCursor | null | undefined): Match {
  const block = body.confirmed ? cursor : undefined;
  const shared = {
    txid: body.display_txid,
    height: block?.height,
    blockHash: block?.block_hash,
    blockTime: body.block_time ?? undefined,
    feeSat: body.fee === null ? undefined : BigInt(body.fee),
  };
  switch (body.category) {
    case "txid_matched":
      return { ...shared, kind: "transaction", index: 0, coinbase: false };
    case "outpoint_spent": {
      const spentTxid = body.outpoint_txid.match(/../g)?.reverse().join(""); // satd's own keys have its byte order
      return { ...shared, kind: "spent_outpoint", index: body.spending_vin, coinbase: false, spentTxid, spentVout: body.outpoint_vout };
    }
    case "script_matched":
      return {
        ...shared,
        kind: body.is_output ? "received" : "spent",
        index: body.index,
        coinbase: body.coinbase,
        address: body.address ?? undefined,
        amountSat: body.has_amount ? BigInt(body.amount) : undefined,
        spentTxid: body.spent_txid ?? undefined,
        spentVout: body.spent_vout ?? undefined,
        branch: body.descriptor_matches[0]?.branch,
        derivationIndex: body.descriptor_matches[0]?.derivation_index,
      };
  }
}
