import { create, type DescMethodUnary, type DescMessage, fromJsonString, type MessageInitShape, type MessageShape, toJson } from "@bufbuild/protobuf";

import { errorOf, SatcastError } from "./errors.js";
import { type Abortable, Attempts, type Gateways, within } from "./gateways.js";

const ROUNDS = 4;
/** Outlasts a gateway's own limit. */
const CALL_MS = 130_000;

/** A request's fields, without those that the SDK fills in. */
export type Fields<Request extends DescMessage, Filled extends string = never> = Omit<
  Extract<MessageInitShape<Request>, { $typeName?: undefined }>,
  Filled | "$typeName" | "$unknown"
> &
  Abortable;

/** A route as the request API's manual writes it, such as `GET /v1/ledgers/{name}`. */
export type Route = `${"GET" | "POST" | "PUT" | "DELETE"} /v1/${string}`;

/** Makes a call, and goes on to the next server after a failure that may pass. Every call is safe to repeat. */
export async function call<I extends DescMessage, O extends DescMessage>(
  gateways: Gateways,
  route: Route,
  method: DescMethodUnary<I, O>,
  request: MessageInitShape<I> & Abortable,
): Promise<MessageShape<O>> {
  const attempts = new Attempts(gateways, ROUNDS * gateways.servers.length);
  for (;;) {
    try {
      const reply = await within(CALL_MS, request.signal, (signal) => callOnce(gateways, attempts.server, route, method, request, signal));
      attempts.succeeded();
      return reply;
    } catch (error) {
      await attempts.failed(error, request.signal);
    }
  }
}

/** Yields every page of a list. */
export async function* pages<Page extends { nextPage: string }>(read: (page: string) => Promise<Page>): AsyncGenerator<Page, void> {
  let page = "";
  do {
    const reply = await read(page);
    page = reply.nextPage;
    yield reply;
  } while (page);
}

export async function callOnce<I extends DescMessage, O extends DescMessage>(
  gateways: Gateways,
  server: string,
  route: Route,
  method: DescMethodUnary<I, O>,
  request: MessageInitShape<I>,
  signal: AbortSignal,
): Promise<MessageShape<O>> {
  const [verb, template] = route.split(" ") as [string, string];
  const fields = new Map(Object.entries(encode(method.input, request)));
  const path = template.replace(/\{(\w+)\}/, (_, key: string) => {
    const value = fields.get(key) ?? "";
    // A URL would resolve these, and so name something else.
    if (/^\.{0,2}$/.test(value)) throw new SatcastError("invalid", `${key} cannot be empty, "." or ".."`);
    fields.delete(key);
    return encodeURIComponent(value);
  });
  const body = verb === "POST" || verb === "PUT" ? JSON.stringify(Object.fromEntries(fields)) : undefined;
  const query = body === undefined && fields.size > 0 ? `?${new URLSearchParams([...fields]).toString()}` : "";
  const response = await send(server + path + query, await gateways.token(signal), { method: verb, body, signal });
  const text = await reach(response.text());
  if (!response.ok) throw errorOf(response, text);
  try {
    return fromJsonString(method.output, text, { ignoreUnknownFields: true });
  } catch (cause) {
    throw new SatcastError("unavailable", "the answer is not a gateway's", { cause });
  }
}

// The values are typed for a path or a query, whose fields are all scalars.
function encode<I extends DescMessage>(schema: I, request: MessageInitShape<I>): Record<string, string> {
  // create would drop it, and a misspelt fromHeight or afterId loses payments.
  const stray = Object.keys(request).find((key) => !(key in schema.field) && key !== "signal" && key !== "$typeName");
  if (stray !== undefined) throw new SatcastError("invalid", `${schema.name} has no field ${stray}`);
  return toJson(schema, create(schema, request), { useProtoFieldName: true }) as Record<string, string>;
}

/** Is fetch with a token. */
export function send(url: string, token: string, init: RequestInit): Promise<Response> {
  // A header takes a byte for each character.
  const headers = token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : undefined;
  return reach(fetch(url, { ...init, headers, cache: "no-store" }));
}

export async function reach<T>(transfer: Promise<T>): Promise<T> {
  try {
    return await transfer;
  } catch (cause) {
    throw new SatcastError("unavailable", "the gateway cannot be reached", { cause });
  }
}
