import { type ErrorCode, SatcastError } from "./errors.js";
import type { Control, Frame } from "./frames.js";
import type { Gateways } from "./gateways.js";

/**
 * A WebSocket cannot be told to pause. When this many characters wait unread, the link is closed.
 * The reader gets what had come, and then reconnects from its cursor.
 */
export const MAX_UNREAD = 32 << 20;

const closeCodes: Partial<Record<number, ErrorCode>> = { 1008: "unauthenticated", 1009: "too_large", 1011: "internal", 4409: "replaced" };

export interface Waits {
  patienceMs?: number;
  silenceMs?: number;
}

/** One WebSocket, read a frame at a time. */
export class Link {
  /** Tells whether the socket has opened. */
  readonly opened: Promise<boolean>;
  readonly #socket: WebSocket;
  #inbox: string[] = [];
  #reading: string[] = []; // older than the inbox, and reversed
  #unread = 0;
  #ending: SatcastError | undefined;
  #wake: (() => void) | undefined;

  constructor(
    private readonly gateways: Gateways,
    url: string,
    token: string,
    private readonly signal: AbortSignal | undefined,
  ) {
    // Subprotocols are the only header that a browser lets a WebSocket set. They take few characters.
    const escaped = encodeURIComponent(token).replace(/[!'()*~]/g, (c) => `%${c.charCodeAt(0).toString(16)}`);
    const socket = (this.#socket = new WebSocket(url.replace(/^http/, "ws"), token ? ["satcast", `bearer.${escaped}`] : []));
    this.opened = new Promise((resolve) => {
      socket.onopen = () => resolve(true);
      socket.onerror = () => resolve(false);
    });
    socket.onclose = ({ code, reason }) => this.#end(this.#closeCode(code, reason), reason || "the connection was lost");
    socket.onmessage = ({ data }: MessageEvent<string>) => {
      this.#inbox.push(data);
      this.#unread += data.length;
      if (this.#unread > MAX_UNREAD) this.#end("unavailable", "events came faster than they were read");
      this.wake();
    };
    signal?.addEventListener("abort", this.close);
  }

  send(control: Control): void {
    if (!this.#ending) this.#socket.send(JSON.stringify(control));
  }

  /** Returns the next frame, or nothing after `wake` or `patienceMs`. Only time spent in here counts as silence. */
  async next({ patienceMs = Infinity, silenceMs = this.gateways.silenceMs }: Waits = {}): Promise<Frame | undefined> {
    if (this.#unread === 0 && !this.#ending) {
      const giveUp = () => (patienceMs < silenceMs ? this.wake() : this.#end("unavailable", "the gateway has gone silent"));
      const timer = setTimeout(giveUp, Math.min(patienceMs, silenceMs));
      await new Promise<void>((resolve) => (this.#wake = resolve));
      clearTimeout(timer);
    }
    this.signal?.throwIfAborted();
    if (this.#reading.length === 0) [this.#reading, this.#inbox] = [this.#inbox.reverse(), []];
    const text = this.#reading.pop();
    if (text === undefined) {
      if (this.#ending) throw this.#ending;
      return undefined;
    }
    this.#unread -= text.length;
    return JSON.parse(text) as Frame;
  }

  wake(): void {
    this.#wake?.();
  }

  readonly close = (): void => this.#end("unavailable", "the connection was closed");

  #closeCode(code: number, reason: string): ErrorCode {
    if (code === 1008 && reason.startsWith("permission denied")) return "permission_denied";
    // A token that has run out can be replaced, and one that is refused at opening is final.
    if (code === 1008 && this.gateways.renewsToken) return "unavailable";
    return closeCodes[code] ?? "unavailable";
  }

  #end(code: ErrorCode, message: string): void {
    this.#ending ??= new SatcastError(code, message);
    this.signal?.removeEventListener("abort", this.close);
    // Closing a dead link takes long, so nothing waits for it or hears from it.
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.wake();
  }
}
