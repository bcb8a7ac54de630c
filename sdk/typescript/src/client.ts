import type { Item } from "./adds.js";
import type { Book } from "./book.js";
import { call, type Fields, pages } from "./call.js";
import { Feed, type FeedOptions } from "./feed.js";
import { type Abortable, type ClientOptions, Gateways } from "./gateways.js";
import type * as chain from "./gen/satcast/v1/chain_pb.js";
import { Chain } from "./gen/satcast/v1/chain_pb.js";
import type { HistoryRequestSchema, HistoryResponse } from "./gen/satcast/v1/history_pb.js";
import { Ledgers, type ListLedgersRequestSchema, type ListLedgersResponse } from "./gen/satcast/v1/ledgers_pb.js";
import { type ListWebhooksRequestSchema, type ListWebhooksResponse, Webhooks } from "./gen/satcast/v1/webhooks_pb.js";
import { Ledger } from "./ledger.js";
import { type ChainEvent, subscribe, type SubscribeOptions } from "./subscribe.js";
import { wallet, type WalletOptions } from "./wallet.js";
import { Watch, type WatchOptions } from "./watch.js";
import { Webhook } from "./webhook.js";

/** A client of one cluster. It holds no connection of its own, so there is nothing to close. */
export class Client {
  readonly #gateways: Gateways;

  constructor(options: ClientOptions) {
    this.#gateways = new Gateways(options);
  }

  /** The tip, and which optional features are on. */
  status(options: Abortable = {}): Promise<chain.StatusResponse> {
    return call(this.#gateways, "GET /v1/status", Chain.method.status, options);
  }

  fees(options: Abortable = {}): Promise<chain.FeesResponse> {
    return call(this.#gateways, "GET /v1/fees", Chain.method.fees, options);
  }

  /** Sends a transaction as `hex`, or a `package`. Sending it again is no error. The node's refusal has the code `invalid`. */
  broadcast(request: Fields<typeof chain.BroadcastRequestSchema>): Promise<chain.BroadcastResponse> {
    return call(this.#gateways, "POST /v1/transactions", Chain.method.broadcast, request);
  }

  transaction(txid: string, options: Fields<typeof chain.GetTransactionRequestSchema, "txid"> = {}): Promise<chain.GetTransactionResponse> {
    return call(this.#gateways, "GET /v1/transactions/{txid}", Chain.method.getTransaction, { ...options, txid });
  }

  /** Yields the pages of the items' past. The last has the balance. After the code `conflict`, start again. */
  history(request: Fields<typeof HistoryRequestSchema, "page"> & { items: string[] }): AsyncGenerator<HistoryResponse, void> {
    return pages((page) => call(this.#gateways, "POST /v1/history", Chain.method.history, { ...request, page }));
  }

  /** Reads the items' history, and then yields their book whenever it may have changed. It needs the address index. */
  wallet(items: readonly Item[], options: WalletOptions = {}): AsyncGenerator<Book, void> {
    return wallet(this, items, options);
  }

  /** Returns an assured watch, which connects when it is read. Give it every item at each start. */
  watch(items: readonly Item[], options: WatchOptions = {}): Watch {
    return new Watch(this.#gateways, items, options);
  }

  /** Yields blocks and heartbeats, and the mempool if you ask. It reconnects from the last block's cursor. */
  subscribe(options: SubscribeOptions = {}): AsyncGenerator<ChainEvent, never> {
    return subscribe(this.#gateways, options);
  }

  ledger(name: string): Ledger {
    return new Ledger(this.#gateways, name);
  }

  ledgers(options: Fields<typeof ListLedgersRequestSchema, "page"> = {}): AsyncGenerator<ListLedgersResponse, void> {
    return pages((page) => call(this.#gateways, "GET /v1/ledgers", Ledgers.method.listLedgers, { ...options, page }));
  }

  /** The feed of all of the tenant's ledgers. */
  feed(options: FeedOptions = {}): Feed {
    return new Feed(this.#gateways, undefined, options);
  }

  webhook(name: string): Webhook {
    return new Webhook(this.#gateways, name);
  }

  webhooks(options: Fields<typeof ListWebhooksRequestSchema, "page"> = {}): AsyncGenerator<ListWebhooksResponse, void> {
    return pages((page) => call(this.#gateways, "GET /v1/webhooks", Webhooks.method.listWebhooks, { ...options, page }));
  }
}
