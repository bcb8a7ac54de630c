import { reach, send } from "./call.js";
import { errorOf, SatcastError } from "./errors.js";
import { type Abortable, Attempts, type Gateways, sleep, within } from "./gateways.js";
import { Link } from "./link.js";

/** Paces the renewals of a token that is about to expire. */
const MIN_RENEWAL_MS = 250;
/** Paces those of one that has expired by this machine's clock, which must be ahead, or the stream would have ended. */
const BLIND_RENEWAL_MS = 30_000;

export interface StreamOptions extends Abortable {
  /**
   * Names the stream, so that a restarted program has its quota at once. The earlier stream of the same token and name
   * ends with the code `replaced`. The default is a random name, which does the same for this stream's own reconnects.
   */
  session?: string;
}

/** Yields what `use` makes of each connection, and connects again whenever that may help. */
export async function* persist<T>(
  gateways: Gateways,
  { session, signal }: StreamOptions,
  query: () => Record<string, string>,
  use: (link: Link) => AsyncIterable<T>,
): AsyncGenerator<T, never> {
  if (typeof WebSocket === "undefined") {
    throw new SatcastError("invalid", "there is no WebSocket: use Node.js 22, or give Node.js 20 --experimental-websocket");
  }
  const attempts = new Attempts(gateways);
  const nextName = namer(session);
  const url = (path: string) => `${attempts.server}/${path}?${new URLSearchParams({ ...query(), ...nextName() }).toString()}`;
  for (;;) {
    const renewal = new AbortController();
    let link: Link | undefined;
    let failure: unknown;
    try {
      const token = await within(gateways.answerMs, signal, (inner) => gateways.token(inner));
      const { opened } = (link = new Link(gateways, url("ws"), token, signal));
      const isOpen = await within(gateways.answerMs, signal, () => opened);
      if (!isOpen) throw await within(gateways.answerMs, signal, (inner) => whyRefused(url("sse"), token, inner));
      if (gateways.renewsToken) void renew(gateways, link, token, renewal.signal);
      for await (const value of use(link)) {
        attempts.succeeded();
        yield value;
      }
    } catch (error) {
      failure = error;
    } finally {
      renewal.abort();
      link?.close();
    }
    await attempts.failed(failure, signal);
  }
}

// The age rises with each attempt, so that the gateway can refuse one that a later one has overtaken.
function namer(session: string | undefined): () => Record<string, string> {
  // Unlike crypto.randomUUID, this works on a page without HTTPS.
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let started: number | undefined;
  let age = -1;
  return () => {
    const now = Date.now();
    age = Math.max(age + 1, now - (started ??= now));
    return { session: session || id, session_attempt: `${id}:${age}` };
  };
}

// A WebSocket hides why it was refused. /sse admits by the same rules, and fetch shows its answer.
async function whyRefused(url: string, token: string, signal: AbortSignal): Promise<SatcastError> {
  const response = await send(url, token, { signal });
  if (!response.ok) return errorOf(response, await reach(response.text()));
  return new SatcastError("unavailable", "the gateway answers, but no WebSocket opens; a proxy must pass on Upgrade, Host and Sec-WebSocket-Protocol");
}

/** Sends a fresh token whenever half of what was left of the last one's life has passed. */
async function renew(gateways: Gateways, link: Link, token: string, signal: AbortSignal): Promise<void> {
  for (let expiry = expiryOf(token); expiry !== undefined && !signal.aborted; ) {
    try {
      const left = expiry - Date.now();
      await sleep(left < 0 ? BLIND_RENEWAL_MS : Math.max(left / 2, MIN_RENEWAL_MS), signal);
      const fresh = await within(gateways.answerMs, signal, (inner) => gateways.token(inner));
      link.send({ type: "authenticate", token: fresh });
      expiry = expiryOf(fresh);
    } catch (error) {
      if (error instanceof SatcastError) gateways.options.onRetry?.(error);
    }
  }
}

/** Returns nothing unless the token is a JWT that expires. */
function expiryOf(token: string): number | undefined {
  try {
    const { exp } = JSON.parse(atob(token.split(".")[1]?.replaceAll("-", "+").replaceAll("_", "/") ?? "")) as { exp?: unknown };
    return typeof exp === "number" ? 1000 * exp : undefined;
  } catch {
    return undefined;
  }
}
