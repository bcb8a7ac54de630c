// A scripted gateway, for what the real one cannot be made to do in a short test.

import { Client, type ClientOptions } from "satcast";

import type { Control } from "../src/frames.js";

export class Socket {
  onopen?: () => void;
  onerror?: () => void;
  onmessage?: ((event: { data: string }) => void) | null;
  onclose?: ((event: { code: number; reason: string }) => void) | null;
  closed = false;

  constructor(
    readonly url: string,
    readonly protocols: string[],
    private readonly answer: Script,
  ) {
    queueMicrotask(() => this.onopen?.());
  }

  send(text: string): void {
    queueMicrotask(() => this.answer(this, JSON.parse(text) as Control));
  }

  close(): void {
    this.closed = true;
  }

  emit(body: object, height?: number): void {
    this.onmessage?.({ data: JSON.stringify({ body, cursor: height === undefined ? null : { height } }) });
  }

  ack(control: Control, fields: object = {}): void {
    this.emit({ category: "ack", request_id: control.request_id, applied: true, skipped: 0, error: "", ...fields });
  }

  accept(assure: Control, height: number): void {
    this.emit({ category: "set_cursor_result", outcome: "accepted" });
    this.ack(assure);
    this.emit({ category: "rewound" }, height);
  }

  checkpoint(height: number): void {
    this.emit({ category: "checkpoint", live: true }, height);
  }

  confirm(txid: string, height: number): void {
    this.emit({ category: "txid_matched", display_txid: txid, confirmed: true, block_time: null, fee: null }, height);
  }

  drop(code = 1006, reason = ""): void {
    this.onclose?.({ code, reason });
  }
}

export type Script = (socket: Socket, control: Control) => void;

/** Returns a client whose WebSockets follow a script, and the list of those that it has opened. */
export function scripted(script: Script, options: Partial<ClientOptions> = {}): { client: Client; sockets: Socket[] } {
  const sockets: Socket[] = [];
  class Scripted extends Socket {
    constructor(url: string, protocols: string[]) {
      super(url, protocols, script);
      sockets.push(this);
    }
  }
  Object.assign(globalThis, { WebSocket: Scripted });
  return { client: new Client({ servers: "http://127.0.0.1:1", minBackoffMs: 0, ...options }), sockets };
}
