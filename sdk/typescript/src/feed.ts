import { callOnce } from "./call.js";
import { hasCode, SatcastError } from "./errors.js";
import { type Abortable, Attempts, type Gateways, within } from "./gateways.js";
import type { LedgerPayment } from "./gen/satcast/v1/ledger_payment_pb.js";
import { type EventsResponse, Ledgers } from "./gen/satcast/v1/ledgers_pb.js";

/** Proxies often cut a request that is quiet for a minute. */
const LONGEST_WAIT_S = 30;

/** A change in how a payment stands. */
export type LedgerEvent = LedgerPayment & { seq: bigint; id: string; ledger: string; creditSat: bigint };

/** The place just after an event. An event is one, and so is a page of payments. */
export interface FeedPlace {
  seq: bigint;
  id: string;
}

export interface FeedOptions extends Abortable {
  /** The last event that you have stored. Without it, the feed is read from its start. */
  after?: FeedPlace;
}

/** The events of one ledger, or of all of a tenant's. */
export class Feed implements AsyncIterable<LedgerEvent> {
  constructor(
    private readonly gateways: Gateways,
    private readonly name: string | undefined,
    private readonly options: FeedOptions,
  ) {}

  /** Yields each event once, in order. It reconnects by itself, so an error is final. */
  async *[Symbol.asyncIterator](): AsyncGenerator<LedgerEvent, void> {
    for await (const events of this.pages()) {
      for (const event of events) {
        this.options.signal?.throwIfAborted();
        yield event;
      }
    }
  }

  /** Yields the same events up to 1,000 at a time. A page is empty when the gateway has answered with no news. */
  async *pages(): AsyncGenerator<LedgerEvent[], never> {
    const { gateways, options } = this;
    const attempts = new Attempts(gateways);
    let { seq, id } = options.after ?? { seq: 0n, id: "" };
    // The first poll of each connection does not wait, which tells a refused token from one that ran out meanwhile.
    for (let wait = 0; ; ) {
      let page: EventsResponse;
      try {
        page = await within(1000 * wait + gateways.answerMs, options.signal, (signal) => this.#poll(attempts.server, { seq, id }, wait, signal));
      } catch (error) {
        if (!(wait > 0 && gateways.renewsToken && hasCode(error, "unauthenticated"))) await attempts.failed(error, options.signal);
        wait = 0;
        continue;
      }
      attempts.succeeded();
      for (const event of page.events) {
        if (event.seq !== ++seq) throw new SatcastError("internal", `the gateway did not send event ${seq} next`);
        id = event.id ?? "";
      }
      wait = Math.min(Math.ceil(gateways.silenceMs / 1000), LONGEST_WAIT_S);
      yield page.events as LedgerEvent[];
    }
  }

  #poll(server: string, place: FeedPlace, wait: number, signal: AbortSignal): Promise<EventsResponse> {
    const request = { after: place.seq, afterId: place.id, wait };
    return this.name === undefined
      ? callOnce(this.gateways, server, "GET /v1/events", Ledgers.method.tenantEvents, request, signal)
      : callOnce(this.gateways, server, "GET /v1/ledgers/{name}/events", Ledgers.method.events, { ...request, name: this.name }, signal);
  }
}
