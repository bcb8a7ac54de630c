import { SatcastError } from "satcast";

export function coins(sat: bigint, signed = false): string {
  const digits = String(sat < 0n ? -sat : sat).padStart(9, "0");
  const plus = signed && sat > 0n ? "+" : "";
  return `${sat < 0n ? "−" : plus}${digits.slice(0, -8)}.${digits.slice(-8)}`;
}

export function count(n: number | bigint, noun: string): string {
  return `${n.toLocaleString("en")} ${noun}${Number(n) === 1 ? "" : "s"}`;
}

/** Returns an error's words, without the labels that only a program needs. */
export function cause(error: unknown): string {
  const text = error instanceof SatcastError ? error.message : String(error);
  return text.replace(/^(\w+\[\d+\]|unauthenticated|permission denied): /, "").replace(/\.$/, "");
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}
