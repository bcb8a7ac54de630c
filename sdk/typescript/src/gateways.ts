import { hasCode, SatcastError } from "./errors.js";

export interface ClientOptions {
  /** Each gateway's HTTP address, with any path prefix. After a failure, the next one is tried. */
  servers: string | readonly string[];
  /** A secret, or a function that gives a fresh signed token. It is never put in a URL. */
  token?: string | (() => string | Promise<string>);
  /** Lets the token go over `http:` to another machine. */
  allowPlaintextToken?: boolean;
  /** How long a stream may be silent before it reconnects. Heartbeats come every second. The default is 30,000. */
  silenceMs?: number;
  /** The first wait after a failure. It doubles with each round of servers. The default is 500. */
  minBackoffMs?: number;
  /** The longest wait. The default is 30,000. */
  maxBackoffMs?: number;
  /** How many failures in a row are final. By default a call tries each server four times, and a stream never gives up. */
  maxAttempts?: number;
  /** Hears of each failure that will be retried. */
  onRetry?: (error: SatcastError) => void;
}

export interface Abortable {
  signal?: AbortSignal;
}

/** A client's options, and which of its gateways to try first. */
export class Gateways {
  readonly servers: string[];
  readonly silenceMs: number;
  /** How long a gateway may take to answer, which includes making the connection. */
  readonly answerMs: number;
  preferred = 0;

  constructor(readonly options: ClientOptions) {
    this.servers = [options.servers].flat().map((server) => baseURL(server, options));
    if (this.servers.length === 0) throw new SatcastError("invalid", "servers is empty");
    this.silenceMs = options.silenceMs ?? 30_000;
    this.answerMs = Math.max(this.silenceMs, 10_000);
  }

  get renewsToken(): boolean {
    return typeof this.options.token === "function";
  }

  /** Returns the token to send now, or "". */
  async token(signal: AbortSignal): Promise<string> {
    const { token = "" } = this.options;
    let text: string;
    try {
      text = (typeof token === "string" ? token : await unlessAborted(token(), signal)).trim();
    } catch (cause) {
      signal.throwIfAborted();
      throw new SatcastError("unavailable", "no fresh token could be had", { cause });
    }
    // fetch would quote such a token in its error.
    if (/\p{Cc}/u.test(text)) throw new SatcastError("unauthenticated", "the token has a line break or another control character");
    return text;
  }

  /** Returns the wait after that many doublings. The jitter spreads out a dead gateway's clients. */
  backoffMs(doublings: number): number {
    const { minBackoffMs = 500, maxBackoffMs = 30_000 } = this.options;
    return Math.min(minBackoffMs * 2 ** doublings, maxBackoffMs) * (1 - Math.random() / 2);
  }
}

/** Paces the attempts of one call or stream. */
export class Attempts {
  #failures = 0;
  #index: number;

  constructor(
    private readonly gateways: Gateways,
    private readonly usualLimit = Infinity,
  ) {
    this.#index = gateways.preferred;
  }

  get server(): string {
    return this.gateways.servers[this.#index] as string;
  }

  succeeded(): void {
    this.#failures = 0;
    this.gateways.preferred = this.#index;
  }

  /** Turns to the next server and waits, or throws the error if it is final. */
  async failed(error: unknown, signal: AbortSignal | undefined): Promise<void> {
    signal?.throwIfAborted();
    const { servers, options } = this.gateways;
    if (!hasCode(error, "unavailable", "rate_limited") || ++this.#failures >= (options.maxAttempts ?? this.usualLimit)) throw error;
    options.onRetry?.(error);
    this.#index = (this.#index + 1) % servers.length;
    const backoffMs = this.gateways.backoffMs(Math.floor((this.#failures - 1) / servers.length));
    await sleep(Math.max(error.retryAfterMs, backoffMs), signal);
  }
}

function baseURL(server: string, { token, allowPlaintextToken }: ClientOptions): string {
  if (!/^https?:\/\//i.test(server)) throw new SatcastError("invalid", "a server is an http:// or https:// URL");
  const url = new URL(server);
  if (token && url.protocol === "http:" && !allowPlaintextToken && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)) {
    throw new SatcastError("invalid", `the token would go to ${url.host} in plaintext: use https, or set allowPlaintextToken`);
  }
  return url.origin + url.pathname.replace(/\/$/, "");
}

async function unlessAborted<T>(work: T | Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  let abort = (): void => undefined;
  const aborted = new Promise<never>((_, reject) => (abort = () => reject(signal?.reason as Error)));
  signal?.addEventListener("abort", abort);
  if (signal?.aborted) abort();
  try {
    return await Promise.race([aborted, work]);
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

export async function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  try {
    await unlessAborted(new Promise((resolve) => (timer = setTimeout(resolve, ms))), signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Runs work under a signal that ends with the caller's, at the time limit, and once the work is done. */
export async function within<T>(ms: number, outer: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const inner = new AbortController();
  const timer = setTimeout(() => inner.abort(new SatcastError("unavailable", "the gateway does not answer")), ms);
  try {
    outer?.throwIfAborted();
    return await unlessAborted(unlessAborted(work(inner.signal), inner.signal), outer);
  } finally {
    clearTimeout(timer);
    inner.abort();
  }
}
