// A watch-only wallet over satcast's WebSocket, for a browser or Node.js. It has no dependencies.

/** The firehose's categories, as a mask. */
export const MEMPOOL = 1, CHAIN = 2, HEARTBEAT = 4;

/** How the cause begins when a ledger is too old, or from another chain. */
export const CANNOT_RESUME = "cannot resume from the last block seen";

const FIRST_BACKOFF_MS = 500, LONGEST_BACKOFF_MS = 30_000;
const FINAL_STATUSES = [400, 401, 403, 409], FINAL_CLOSE_CODES = [1008, 1009, 4409];

/** Returns a session's name that nobody else has. Unlike crypto.randomUUID, it works without HTTPS. */
export function randomName() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * Wallet keeps a ledger of its addresses' payments and spends, across reconnections and reorgs.
 *
 *   onCheckpoint(ledger, live)  gets the whole ledger, {cursor, matches}, which can be stored as JSON.
 *                               Unless it is live, later blocks and the mempool are still to come.
 *   saved                       is such a ledger, of the same addresses. Without one it starts now.
 *
 * The other options are Stream's.
 */
export class Wallet {
  #addresses;
  #onCheckpoint;
  #stream;
  #ledger; // as of the last checkpoint
  #draft; // its matches with the changes since, by key; null until the gateway accepts Assure
  #rejection; // why the last add was refused

  constructor({ addresses, saved = { cursor: null, matches: [] }, onCheckpoint, ...options }) {
    this.#addresses = addresses;
    this.#ledger = saved;
    this.#onCheckpoint = onCheckpoint;
    this.#stream = new Stream({
      ...options,
      categories: HEARTBEAT, // Matches ignore the mask, so the firehose can be muted.
      onOpen: () => this.#begin(),
      onEvent: (event) => (this.#draft ? this.#apply(event) : this.#negotiate(event)),
    });
  }

  close() {
    this.#stream.close();
  }

  #begin() {
    this.#draft = this.#rejection = null; // What no checkpoint followed is discarded.
    this.#add();
  }

  #add() {
    this.#stream.send({ type: "add_scripts", addresses: this.#addresses, request_id: 1 });
  }

  #assure() {
    this.#stream.send({ type: "assure", cursor: this.#ledger.cursor });
  }

  // Assure waits for the add's Ack, since a catch-up would pass over an address that is not watched.
  // A spent rate is waited out on this connection, because opening another would spend it again.
  #negotiate({ body }) {
    switch (body.category) {
      case "watch_add_rejected":
        this.#rejection = body;
        break;
      case "ack": {
        const { reason, retry_after_secs } = this.#rejection ?? {};
        this.#rejection = null;
        if (body.applied) this.#assure();
        else if (reason === "rate_limited") this.#stream.after(retry_after_secs * 1000, () => this.#add());
        // The token's other streams may give some of it back.
        else if (reason === "quota_exceeded") this.#stream.retry(body.error);
        else this.#stream.giveUp(body.error);
        break;
      }
      case "set_cursor_result":
        if (body.outcome === "accepted") this.#draft = new Map(this.#ledger.matches.map((m) => [m.key, m]));
        else if (body.reason === "rate_limited") this.#stream.after(1000, () => this.#assure());
        else if (body.reason === "too_old") this.#stream.giveUp(`${CANNOT_RESUME}, which is too old`);
        else if (body.reason === "unknown_block") this.#stream.giveUp(`${CANNOT_RESUME}, which the gateway does not know`);
        else this.#stream.retry(`the gateway refused assured delivery (${body.reason})`);
    }
  }

  // The four rules of assured delivery.
  #apply({ body, cursor }) {
    switch (body.category) {
      case "rewound":
        this.#forget((m) => m.height === null || m.height > cursor.height);
        break;
      case "script_matched": {
        const match = toMatch(body, cursor);
        if (body.confirmed || !this.#draft.has(match.key)) this.#draft.set(match.key, match);
        break;
      }
      case "match_retracted":
        this.#forget((m) => m.height === null && m.txid === body.display_txid);
        break;
      case "checkpoint":
        this.#ledger = { cursor, matches: [...this.#draft.values()] };
        this.#stream.working(body.live);
        this.#onCheckpoint(this.#ledger, body.live);
    }
  }

  #forget(isVoid) {
    for (const [key, match] of this.#draft) if (isVoid(match)) this.#draft.delete(key);
  }
}

function toMatch(body, cursor) {
  return {
    key: `${body.display_txid}:${body.is_output ? "out" : "in"}:${body.index}`,
    txid: body.display_txid,
    address: body.address,
    isOutput: body.is_output,
    coinbase: body.coinbase,
    // One amount is below 2^53, so its number is exact. A gateway may withhold an unconfirmed spend's.
    satoshis: body.has_amount ? body.amount : null,
    height: body.confirmed ? cursor.height : null,
  };
}

/** Returns a match's confirmations: 0 in the mempool. */
export function depth(ledger, match) {
  return match.height === null ? 0 : ledger.cursor.height - match.height + 1;
}

/** Returns what a match does to the balance, in satoshis, as a BigInt: sums of numbers could round. */
export function change(match) {
  return BigInt(match.satoshis ?? 0) * (match.isOutput ? 1n : -1n);
}

/** Returns the sum of the changes that have at least that many confirmations. */
export function balance(ledger, confirmations) {
  return ledger.matches.filter((m) => depth(ledger, m) >= confirmations).reduce((sum, m) => sum + change(m), 0n);
}

/**
 * Stream is a WebSocket to a gateway, which is opened again whenever that may help.
 *
 *   url                    is the gateway's HTTP address, with any path prefix.
 *   token                  is its secret or JWT, if it needs one. It is never put in a URL, which proxies log.
 *   session                is a name by which this stream ends an earlier one, and has its quota at once.
 *                          Without one, it does that only to its own earlier connections.
 *   categories             is the mask. It must have HEARTBEAT, or a quiet spell passes for a dead link.
 *   silenceMs              is how long nothing may come. Heartbeats are due every second.
 *   onState(state, cause)  gets "connecting", "catching up", "live", "retrying" or, last, "refused".
 *   onOpen(), onEvent(event)
 */
export class Stream {
  #options;
  #token; // in UTF-8, with a character for each byte, as a header takes it
  #id = randomName();
  #started; // when the first attempt to connect was made
  #age = -1; // of the latest, in milliseconds since then
  #socket;
  #inquiry; // aborts the request that asks why the socket did not open
  #silenceTimer;
  #waitTimer;
  #backoffMs = FIRST_BACKOFF_MS;
  #state;

  constructor(options) {
    this.#options = { silenceMs: 30_000, ...options };
    // A header cannot hold a line break, and the gateway trims one that it gets.
    this.#token = String.fromCharCode(...new TextEncoder().encode((options.token ?? "").replace(/[\0\r\n]/g, " ").trim()));
    this.#connect();
    this.#report("connecting");
  }

  send(control) {
    this.#socket.send(JSON.stringify(control));
  }

  /** Runs an action later, unless this connection ends first. */
  after(ms, action) {
    this.#waitTimer = setTimeout(action, ms);
  }

  /** Says that the connection does its job. Only this resets the backoff, as opening proves little. */
  working(live) {
    this.#backoffMs = FIRST_BACKOFF_MS;
    const state = live ? "live" : "catching up";
    if (state !== this.#state) this.#report(state);
  }

  retry(cause) {
    this.close();
    // The jitter keeps a dead gateway's clients from arriving at the next one together.
    this.after((this.#backoffMs * (1 + Math.random())) / 2, () => this.#connect());
    this.#backoffMs = Math.min(2 * this.#backoffMs, LONGEST_BACKOFF_MS);
    this.#report("retrying", cause);
  }

  giveUp(cause) {
    this.close();
    this.#report("refused", cause);
  }

  close() {
    clearTimeout(this.#silenceTimer);
    clearTimeout(this.#waitTimer);
    this.#inquiry?.abort();
    // Closing a dead link takes long, so nothing waits for it or hears from it.
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onerror = this.#socket.onclose = null;
    this.#socket.close();
  }

  #report(state, cause) {
    this.#state = state;
    this.#options.onState(state, cause);
  }

  // The age rises with each attempt, so that the gateway can refuse one that a later one has overtaken.
  #nextURL(path) {
    const { url, categories, session } = this.#options;
    const now = Date.now();
    this.#age = Math.max(this.#age + 1, now - (this.#started ??= now));
    const query = new URLSearchParams({ categories, session: session || this.#id, session_attempt: `${this.#id}:${this.#age}` });
    return `${url.replace(/\/$/, "")}/${path}?${query}`;
  }

  // Subprotocols are the only header that a browser lets a WebSocket set. They take few characters.
  #subprotocols() {
    const escaped = this.#token.replace(/[^\w.-]/g, (byte) => `%${byte.charCodeAt(0).toString(16).padStart(2, "0")}`);
    return escaped ? ["satcast", `bearer.${escaped}`] : [];
  }

  #connect() {
    const socket = (this.#socket = new WebSocket(this.#nextURL("ws").replace(/^http/, "ws"), this.#subprotocols()));
    this.#resetSilence();
    socket.onerror = () => this.#askWhy();
    socket.onopen = () => {
      socket.onerror = null;
      socket.onclose = ({ code, reason }) => this.#end(reason || "the connection was lost", FINAL_CLOSE_CODES.includes(code));
      this.#options.onOpen();
    };
    socket.onmessage = ({ data }) => {
      this.#resetSilence();
      this.#options.onEvent(JSON.parse(data));
    };
  }

  #resetSilence() {
    clearTimeout(this.#silenceTimer);
    this.#silenceTimer = setTimeout(() => this.retry("the gateway has gone silent"), this.#options.silenceMs);
  }

  #end(cause, final) {
    if (final) this.giveUp(cause);
    else this.retry(cause);
  }

  // A browser hides why a WebSocket was refused. /sse admits by the same rules, and fetch shows its answer.
  async #askWhy() {
    const { signal } = (this.#inquiry = new AbortController());
    let cause = "the gateway cannot be reached, or does not allow this page's origin";
    let final = false;
    try {
      const headers = this.#token ? { Authorization: `Bearer ${this.#token}` } : {};
      const response = await fetch(this.#nextURL("sse"), { headers, signal, cache: "no-store" });
      final = FINAL_STATUSES.includes(response.status);
      if (response.ok) cause = "the gateway answers, but no WebSocket opens; a proxy must pass on Upgrade, Host and Sec-WebSocket-Protocol";
      else if (response.headers.get("Content-Type")?.startsWith("text/plain")) cause = (await response.text()).trim();
      else cause = `a proxy answered with HTTP status ${response.status}`;
    } catch {
      // The first cause stands.
    }
    if (!signal.aborted) this.#end(cause, final);
  }
}
