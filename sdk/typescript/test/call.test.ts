import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { test, type TestContext } from "node:test";

import fc from "fast-check";
import { Client, type ClientOptions } from "satcast";

import { Gateways } from "../src/gateways.js";
import { all, first } from "./helpers.js";

/** Returns a client of two path prefixes on one server, and the paths that it has asked for. */
async function serve(t: TestContext, answer: RequestListener, options: Partial<ClientOptions> = {}): Promise<{ client: Client; paths: string[] }> {
  const paths: string[] = [];
  const server = createServer((request, response) => {
    paths.push(request.url ?? "");
    answer(request, response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { client: new Client({ servers: [`${origin}/a`, `${origin}/b/`], minBackoffMs: 0, ...options }), paths };
}

test("a call turns to the next server, and the next call stays there", async (t) => {
  const { client, paths } = await serve(t, ({ url }, response) => {
    if (url?.startsWith("/a")) response.writeHead(500, { "Content-Type": "text/html" }).end("<h1>");
    else response.end('{"height":7,"a_newer_key":1}');
  });
  await client.status();
  assert.equal((await client.status()).height, 7);
  assert.deepEqual(paths, ["/a/v1/status", "/b/v1/status", "/b/v1/status"]);
});

test("a call gives up after four rounds, or at once if the failure is final", async (t) => {
  for (const [status, code, tries] of [[503, "unavailable", 8], [429, "rate_limited", 8], [500, "internal", 1], [403, "permission_denied", 1]] as const) {
    const { client, paths } = await serve(t, (_, response) => response.writeHead(status).end('{"code":1,"message":"why"}'));
    await assert.rejects(client.fees(), { code, message: "why" });
    assert.equal(paths.length, tries);
  }
});

test("an abort ends a call that gets no answer, or that waits out Retry-After", async (t) => {
  const hung = new AbortController();
  const silent = await serve(t, () => hung.abort());
  await assert.rejects(silent.client.status({ signal: hung.signal }), { name: "AbortError" });

  const told = new AbortController();
  const busy = await serve(t, (_, response) => response.writeHead(429, { "Retry-After": "3600" }).end(), {
    onRetry: (error) => told.abort(error),
  });
  await assert.rejects(busy.client.status({ signal: told.signal }), { retryAfterMs: 3_600_000 });
});

test("a slip is refused before anything is sent", async (t) => {
  const { client, paths } = await serve(t, (_, response) => response.end("{}"));
  await assert.rejects(first(client.ledger("..").feed().pages()), { code: "invalid" });
  await assert.rejects(client.ledger("shop").add([], { from_height: 1 } as never), /no field from_height/);
  assert.deepEqual(paths, []);
  assert.throws(() => new Client({ servers: "http://gateway.example", token: "secret" }), /plaintext/);
  assert.throws(() => new Client({ servers: "127.0.0.1:7351" }), /http:\/\//);
});

test("a feed keeps all 64 bits, and refuses a gap", async (t) => {
  const { client, paths } = await serve(t, (_, response) => {
    response.end(`{"events":[{"seq":"${paths.length === 1 ? "9007199254740993" : "9007199254740995"}","id":"b"}]}`);
  });
  await assert.rejects(all(client.feed({ after: { seq: 2n ** 53n, id: "a" } })), /did not send event 9007199254740994/);
  assert.equal(paths[1], "/a/v1/events?after=9007199254740993&after_id=b&wait=30");
});

test("each wait is from half to all of its doubling, up to the longest", () => {
  const gateways = new Gateways({ servers: "http://127.0.0.1:1" });
  const property = fc.property(fc.nat(2000), (doublings) => {
    const most = Math.min(500 * 2 ** doublings, 30_000);
    const waits = Array.from({ length: 20 }, () => gateways.backoffMs(doublings));
    assert.ok(waits.every((ms) => ms >= most / 2 && ms <= most) && new Set(waits).size > 1);
  });
  fc.assert(property, { seed: 1 });
});
