// Makes every call of a real gateway. integration/sdk_typescript_test.go runs it, with a transaction that pays 5,000 sat to an address.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

import { Client, type Match } from "satcast";
import { verifyDelivery, WebhookVerificationError } from "satcast/webhooks";

import { all, first } from "./helpers.js";

const [servers = "", token, hex, address = "", descriptor = "", spent = ""] = process.argv.slice(2);
const client = new Client({ servers, token, minBackoffMs: 10 });

assert.equal((await client.status()).network, "regtest");
assert.equal(typeof (await client.fees()).minimumSatPerKvb, "bigint");

const name = "eu/shop ?#%é";
const label = "a&b=<c> é";
const ledger = client.ledger(name);
assert.equal((await ledger.put({ confirmations: 2, minCreditSat: 9n })).minCreditSat, 9n);
assert.equal(await ledger.add([{ item: address, label }, { item: descriptor }]), 2);
assert.deepEqual((await all(ledger.items({ limit: 1 }))).flatMap((page) => page.items.map(({ item }) => item)), [address, descriptor]);
assert.ok((await all(client.ledgers())).some((page) => page.ledgers.some((l) => l.name === name)));

const receiver = createServer().listen(0, "127.0.0.1");
await once(receiver, "listening");
const delivered = once(receiver, "request") as Promise<[IncomingMessage, ServerResponse]>;
const hook = client.webhook(name);
const { secret = "" } = await hook.put({ url: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`, ledger: name });

assert.equal((await client.broadcast({ hex, dryRun: true })).dryRun, true);
await assert.rejects(client.broadcast({ hex: "00" }), { code: "invalid" });
const { txid = "" } = await client.broadcast({ hex });
assert.equal((await client.transaction(txid)).hex, hex);
assert.equal((await all(client.history({ items: [address] }))).at(-1)?.balance?.pendingSat, 5000n);

const event = await first(ledger.feed());
assert.deepEqual([event.seq, event.txid, event.label, event.amountSat, event.creditSat], [1n, txid, label, 5000n, 0n]);
for await (const other of client.feed()) if (other.paymentId === event.paymentId) break;
assert.equal((await ledger.balance({ label })).pendingSat, 5000n);
assert.equal((await ledger.balance({ label: "" })).pendingSat, 0n);
assert.equal((await first(ledger.utxos({ address }))).utxos[0]?.txid, txid);
assert.equal((await first(ledger.payments())).id, event.id);

const [request, response] = await delivered;
const body = await buffer(request);
response.writeHead(204, { Connection: "close" }).end();
receiver.close();
assert.deepEqual(verifyDelivery(secret, body, request.headers), { id: request.headers["webhook-id"], events: [event] });
assert.equal(verifyDelivery(secret, body.toString(), new Headers(request.headers as Record<string, string>)).events.length, 1);
assert.throws(() => verifyDelivery(secret, body.toString().replace("5000", "9000"), request.headers), WebhookVerificationError);
const { secret: rotated = "" } = await hook.rotateSecret({ overlapSeconds: 0 });
assert.throws(() => verifyDelivery(rotated, body, request.headers), WebhookVerificationError);
assert.equal((await first(client.webhooks())).webhooks[0]?.name, name);
await hook.delete();
await assert.rejects(hook.info(), { code: "not_found" });

// The stream gives some hashes in reverse, so its matches must be checked against a history's.
const watched = [address, txid, spent];
const facts = (m: Match) => [m.kind, m.txid, m.index, m.spentTxid, m.spentVout, m.feeSat].join();
const past = (await first(client.history({ items: watched }))).payments as Match[];
const matches = (await first(client.watch(watched), (batch) => batch.live)).events.flatMap((e) => (e.type === "match" ? [e.match] : []));
assert.equal(past.length, 3);
assert.deepEqual(matches.map(facts).sort(), past.map(facts).sort());

while (!(await ledger.info()).inSync) continue;
assert.equal((await ledger.address("bob")).derivationIndex, 0);
assert.equal(await ledger.remove([address]), 1);
await ledger.delete();
await assert.rejects(ledger.info(), { code: "not_found" });
