// The scenario program that sdk/README.md describes.

import { createInterface } from "node:readline";

import { type Checkpoint, Client, SatcastError, type Watch, type WatchEvent } from "satcast";

interface Command {
  do: "watch" | "add" | "follow" | "payments" | "stop";
  servers?: string[];
  token?: string;
  token_url?: string;
  silence_ms?: number;
  addresses?: string[];
  wallets?: { descriptor: string; gap: number }[];
  from?: Checkpoint;
  from_height?: number;
  session?: string;
  ledger?: string;
  after?: string;
  after_id?: string;
}

const NAMED_ERRORS = ["refused", "unauthenticated", "gone", "not_found", "replaced"];

let watch: Watch | undefined;
let job: { end: AbortController; done: Promise<void> } | undefined;

function say(line: object): void {
  console.log(JSON.stringify(line, (_, value: unknown) => (typeof value === "bigint" ? String(value) : value)));
}

async function fetchToken(url: string): Promise<string> {
  const response = await fetch(url);
  const body = await response.text();
  if (response.status !== 200) throw new Error(body);
  return body;
}

function eventLine(event: WatchEvent): object {
  if (event.type === "retracted") return { ...event, replaced_by: event.replacedBy };
  if (event.type !== "match") return event;
  const { txid, index, kind, amountSat, height } = event.match;
  return { type: "match", txid, index, is_output: kind === "received", amount_sat: amountSat, height };
}

async function run(c: Command, signal: AbortSignal): Promise<void> {
  const token = c.token_url ? fetchToken.bind(null, c.token_url) : c.token;
  const client = new Client({ servers: c.servers ?? [], token, silenceMs: c.silence_ms, minBackoffMs: 10 });
  const ledger = client.ledger(c.ledger ?? "");
  if (c.do === "watch") {
    const wallets = c.wallets?.map(({ descriptor, gap }) => ({ item: descriptor, gap })) ?? [];
    watch = client.watch([...(c.addresses ?? []), ...wallets], { from: c.from, session: c.session, signal });
    for await (const { events, checkpoint, live } of watch) {
      say({ events: events.map(eventLine), block_hash: checkpoint.cursor.blockHash, live, checkpoint });
    }
  } else if (c.do === "follow") {
    for await (const event of ledger.feed({ after: { seq: BigInt(c.after ?? 0), id: c.after_id ?? "" }, signal })) {
      const { seq, id, txid, status, label, creditSat } = event;
      say({ seq, id, txid, status, label, credit_sat: creditSat });
    }
  } else {
    const pages = [];
    for await (const page of ledger.payments({ signal })) pages.push(page);
    const payments = pages.flatMap((page) => page.payments).map(({ txid, creditedSat }) => ({ txid, credited_sat: creditedSat }));
    say({ seq: pages[0]?.seq, id: pages[0]?.id, payments });
  }
}

function start(command: Command): void {
  const end = new AbortController();
  const done = run(command, end.signal).catch((error: unknown) => {
    if (end.signal.aborted) return;
    const known = error instanceof SatcastError && NAMED_ERRORS.includes(error.code) ? error : undefined;
    say({ error: known?.code ?? "other", reason: known?.reason, message: String(error) });
  });
  job = { end, done };
}

for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line) as Command;
  if (command.do === "add") {
    watch?.add(command.addresses ?? [], { fromHeight: command.from_height });
  } else if (command.do === "stop") {
    job?.end.abort();
    await job?.done;
    say({ stopped: true });
  } else {
    start(command);
  }
}
job?.end.abort();
