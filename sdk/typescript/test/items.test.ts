import assert from "node:assert/strict";
import { test } from "node:test";

import fc from "fast-check";
import { hasCode, readItem } from "satcast";

const ADDRESS = "bcrt1qcr8te4kr609gcawutmrza0j4xv80jy8zeqchgx";
const BODY = "pub6rFR7y4Q2AijBEqTUquhVz398htDFrtymD9xYYfG1m4wAcvPhXNfE3EfH1r1ADqtfSdVCToUG868RvUUkgDKf31mGDtKsAYz2oz2AGutZYs";
const TXID = "c0".repeat(32);
const read = (text: string) => readItem(text).map((r) => `${r.kind} ${r.text.replace(new RegExp(`.${BODY}`, "g"), "K").replaceAll("/<0;1>/*", "/**")}`).join(", ");

const READINGS = {
  [ADDRESS.toUpperCase()]: `address ${ADDRESS}`,
  [`bitcoin:${ADDRESS}?amount=1&label=a%20b`]: `address ${ADDRESS}`,
  '"mokQCuwA2J1akSg6qAWRsmbUumJjFT6bxQ"': "address mokQCuwA2J1akSg6qAWRsmbUumJjFT6bxQ",
  [TXID.toUpperCase()]: `txid ${TXID}`,
  [`${TXID}:7`]: `outpoint ${TXID}:7`,
  [`x${BODY}`]: "wallet pkh(K/**), wallet sh(wpkh(K/**)), wallet wpkh(K/**), wallet tr(K/**)",
  [`z${BODY}`]: "wallet wpkh(K/**)",
  [`u${BODY}/0/*`]: "wallet sh(wpkh(K/0/*))",
  [`[d34db33f/86'/0'/0']x${BODY}`]: "wallet tr(K/**)",
  [`[d34db33f/44h/0h/0h]z${BODY}`]: "wallet pkh(K/**), wallet wpkh(K/**)",
  [`t${BODY}-[p2sh]`]: "wallet sh(wpkh(K/**))",
  [`2-of-x${BODY}-x${BODY}`]: "wallet wsh(sortedmulti(2,K/**,K/**))",
  [`1-of-x${BODY}-[keeporder]-[p2sh]`]: "wallet sh(wsh(multi(1,K/**)))",
  [`tr(x${BODY}/**)#abcdefgh`]: "wallet tr(K/**)#abcdefgh",
  [`wpkh(x${BODY})#abcdefgh`]: "script wpkh(K)#abcdefgh, wallet wpkh(K/**)",
  [`wpkh(x${BODY}/1)`]: "script wpkh(K/1), wallet wpkh(K/1/*)",
  [`addr(${ADDRESS})`]: `script addr(${ADDRESS})`,
};

test("an item is read in each way that it may be meant", () => {
  for (const [text, readings] of Object.entries(READINGS)) assert.equal(read(text), readings);
});

test("spaces, line breaks and invisible characters change no reading", () => {
  const noise = fc.array(fc.tuple(fc.nat(), fc.constantFrom(" ", "\r\n", "\u00a0", "\u200b", "\ufeff")), { maxLength: 3 });
  const property = fc.property(fc.constantFrom(...Object.keys(READINGS)), noise, (text, insertions) => {
    const noisy = insertions.reduce((s, [at, c]) => s.slice(0, at % (s.length + 1)) + c + s.slice(at % (s.length + 1)), text);
    assert.deepEqual(readItem(noisy), readItem(text));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("a secret is neither passed on nor quoted, wherever it stands", () => {
  const secrets = [`xprv${BODY.slice(3)}`, `K${BODY.slice(3, 54)}`, `5${BODY.slice(3, 53)}`];
  const places = ["$", "wpkh($)", "tr([d34db33f/86h]$/**)", `wsh(multi(1,x${BODY}/*,$))`, `${ADDRESS} $`];
  const texts = [...places.flatMap((place) => secrets.map((secret) => place.replace("$", secret))), "zoo ".repeat(11) + "wrong"];
  for (const text of texts) assert.throws(() => readItem(text), (error) => hasCode(error, "invalid") && !/\w{20}|zoo/.test(error.message), text);
});

test("an address or a key that merely has the letters of a private one is taken", () => {
  for (const text of [`bc1pxprv${"q".repeat(54)}`, `zpub6xprv${BODY.slice(8)}`, `mprv${"A".repeat(30)}`]) assert.equal(readItem(text).length, 1);
});

test("one signer's key is refused, since its addresses would never be paid", () => {
  for (const text of [`Z${BODY}`, `[d34db33f/48h/0h/0h/2h]x${BODY}`]) assert.throws(() => readItem(text), /multisig/);
});
