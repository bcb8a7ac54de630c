import { call, type Fields, pages } from "./call.js";
import { Feed, type FeedOptions } from "./feed.js";
import type { Abortable, Gateways } from "./gateways.js";
import type * as pb from "./gen/satcast/v1/ledgers_pb.js";
import { Ledgers } from "./gen/satcast/v1/ledgers_pb.js";

const rpc = Ledgers.method;

/** Picks a label's or an address's share of a ledger, and the size of a page. */
export type LedgerFilter = Fields<typeof pb.ListRecordedRequestSchema, "name" | "page">;

/** A named set of items that satcast keeps watching, and the payments that it has found. */
export class Ledger {
  constructor(
    private readonly gateways: Gateways,
    readonly name: string,
  ) {}

  /** Makes the ledger, or changes the settings that are given. */
  put(settings: Fields<typeof pb.PutLedgerRequestSchema, "name"> = {}): Promise<pb.Ledger> {
    return call(this.gateways, "PUT /v1/ledgers/{name}", rpc.putLedger, { ...settings, name: this.name });
  }

  info(options: Abortable = {}): Promise<pb.Ledger> {
    return call(this.gateways, "GET /v1/ledgers/{name}", rpc.getLedger, { ...options, name: this.name });
  }

  async delete(options: Abortable = {}): Promise<void> {
    await call(this.gateways, "DELETE /v1/ledgers/{name}", rpc.deleteLedger, { ...options, name: this.name });
  }

  /** Adds all of the items or none, and returns how many were new. */
  async add(items: { item: string; label?: string }[], options: Fields<typeof pb.AddItemsRequestSchema, "name" | "items"> = {}): Promise<number> {
    return (await call(this.gateways, "POST /v1/ledgers/{name}/items", rpc.addItems, { ...options, items, name: this.name })).added;
  }

  /** Stops watching items, and returns how many the ledger had. Their recorded payments stay. */
  async remove(items: string[], options: Abortable = {}): Promise<number> {
    const request = { ...options, items: items.map((item) => ({ item })), name: this.name };
    return (await call(this.gateways, "POST /v1/ledgers/{name}/items/remove", rpc.removeItems, request)).removed;
  }

  items(options: Fields<typeof pb.ListItemsRequestSchema, "name" | "page"> = {}): AsyncGenerator<pb.ListItemsResponse, void> {
    return pages((page) => call(this.gateways, "GET /v1/ledgers/{name}/items", rpc.listItems, { ...options, page, name: this.name }));
  }

  /** Gives a label the next unused address of the ledger's wallet, or the one that it has. */
  address(label: string, options: Fields<typeof pb.HandOutAddressRequestSchema, "name" | "label"> = {}): Promise<pb.HandOutAddressResponse> {
    return call(this.gateways, "POST /v1/ledgers/{name}/addresses", rpc.handOutAddress, { ...options, label, name: this.name });
  }

  balance(filter: Fields<typeof pb.GetBalanceRequestSchema, "name"> = {}): Promise<pb.GetBalanceResponse> {
    return call(this.gateways, "GET /v1/ledgers/{name}/balance", rpc.getBalance, { ...filter, name: this.name });
  }

  utxos(filter: LedgerFilter = {}): AsyncGenerator<pb.ListUtxosResponse, void> {
    return pages((page) => call(this.gateways, "GET /v1/ledgers/{name}/utxos", rpc.listUtxos, { ...filter, page, name: this.name }));
  }

  /** All pages are as of one event. Give any of them to `feed` as `after` to go on from there. */
  payments(filter: LedgerFilter = {}): AsyncGenerator<pb.ListPaymentsResponse, void> {
    return pages((page) => call(this.gateways, "GET /v1/ledgers/{name}/payments", rpc.listPayments, { ...filter, page, name: this.name }));
  }

  feed(options: FeedOptions = {}): Feed {
    return new Feed(this.gateways, this.name, options);
  }
}
