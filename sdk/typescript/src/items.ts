import { SatcastError } from "./errors.js";

/** One thing for a stream to watch. A `wallet` is a descriptor with a wildcard, and a `script` is one without. */
export interface Reading {
  kind: "address" | "txid" | "outpoint" | "script" | "wallet";
  text: string;
}

const KEY = "[a-zA-Z]pub[0-9a-zA-Z]{20,}";
/** [ORIGIN]KEY/PATH-[SUFFIX], of which only the key is needed. It captures the origin's purpose. */
const KEY_FORM = new RegExp(String.raw`^(?:\[(?:[0-9a-fA-F]{8}|m)(?:/m)?(?:/(\d+)[/\d'hH]*)?\])?(${KEY})(/[^-]*)?(?:-\[(\w+)\])?$`);
const BTCPAY_MULTISIG = new RegExp(String.raw`^(\d+)-of((?:-${KEY})+)((?:-\[(?:p2sh|legacy|keeporder)\])*)$`, "i");
/** A descriptor's key that stops at the account or at a branch. */
const SHORT_KEY = new RegExp(String.raw`(${KEY})(/[01]|/<\d+;\d+>)?(?=[,)])`, "g");
const PRIVATE_KEY = /\b[a-zA-Z]prv[0-9a-zA-Z]{46}|\b(?![0-9a-fA-F]+\b)[5KL9c][0-9a-zA-Z]{50,51}\b/;

/** Each script, and what speaks for it: a key's first letter, the purpose in its path, or BTCPay's suffix. */
const SCRIPTS = [
  { form: "pkh(KEY)", signs: ["44", "legacy"] },
  { form: "sh(wpkh(KEY))", signs: ["y", "u", "49", "p2sh"] },
  { form: "wpkh(KEY)", signs: ["z", "v", "84"] },
  { form: "tr(KEY)", signs: ["86", "taproot"] },
];
const COSIGNER_SIGNS = ["Y", "Z", "U", "V", "45", "48", "87"];

/**
 * Reads an item as typed or pasted, in each of the ways that it may be meant, since a wrong guess would miss payments.
 * It goes by shape, and leaves checksums to the gateway. Other text may be a secret, so it is neither passed on nor quoted.
 */
export function readItem(given: string): Reading[] {
  const plain = given.normalize("NFKC").replace(/[\s\p{Cf}]/gu, "").replace(/[‘’]/g, "'");
  const text = plain.replace(/^["'`]+|["'`]+$/g, "").replace(/^bitcoin:(?:\/\/)?([^?]*).*/i, "$1");
  if (PRIVATE_KEY.test(text)) throw invalid("private keys are not accepted; give the public form");
  if (/^([Bb]c(rt)?|[Tt]b)1[a-z0-9]{1,87}$|^(BC(RT)?|TB)1[A-Z0-9]{1,87}$/.test(text)) return [{ kind: "address", text: text.toLowerCase() }];
  if (/^[123mn][a-zA-Z0-9]{24,35}$/.test(text)) return [{ kind: "address", text }];
  if (/^[0-9a-f]{64}$/i.test(text)) return [{ kind: "txid", text: text.toLowerCase() }];
  if (/^[0-9a-f]{64}:\d{1,10}$/i.test(text)) return [{ kind: "outpoint", text: text.toLowerCase() }];
  if (/^[a-z]+\(.*\)(#\w*)?$/.test(text)) return readDescriptor(text);
  const [, threshold, keys, flags] = BTCPAY_MULTISIG.exec(text) ?? [];
  if (threshold && keys) return readBTCPayMultisig(threshold, keys, flags?.toLowerCase() ?? "");
  const [, purpose, key, path = "/<0;1>/*", suffix] = KEY_FORM.exec(text) ?? [];
  if (!key) throw invalid("this is not an address, a descriptor, an extended public key, a txid or TXID:VOUT");
  const says = (sign: string) => [key[0], purpose, suffix?.toLowerCase()].includes(sign);
  if (COSIGNER_SIGNS.some(says)) throw invalid("this is one signer's key of a multisig wallet; give the wallet's descriptor");
  const named = SCRIPTS.filter(({ signs }) => signs.some(says));
  return (named.length > 0 ? named : SCRIPTS).flatMap(({ form }) => readDescriptor(form.replace("KEY", () => key + path)));
}

function readBTCPayMultisig(threshold: string, keys: string, flags: string): Reading[] {
  const multi = `${flags.includes("keeporder") ? "multi" : "sortedmulti"}(${threshold}${keys.replace(/-(\w+)/g, ",$1/<0;1>/*")})`;
  if (flags.includes("legacy")) return readDescriptor(`sh(${multi})`);
  return readDescriptor(flags.includes("p2sh") ? `sh(wsh(${multi}))` : `wsh(${multi})`);
}

// Wallets that export a key without a wildcard mean the whole account.
function readDescriptor(text: string): Reading[] {
  if (text.includes("*")) return [{ kind: "wallet", text }];
  const plain = withoutChecksum(text);
  const account = plain.replace(SHORT_KEY, (_, key: string, branch: string | undefined) => `${key}${branch ?? "/<0;1>"}/*`);
  return [{ kind: "script", text }, ...(account === plain ? [] : [{ kind: "wallet", text: account } as const])];
}

export function withoutChecksum(descriptor: string): string {
  return descriptor.replace(/#.*/, "");
}

function invalid(message: string): SatcastError {
  return new SatcastError("invalid", message);
}
