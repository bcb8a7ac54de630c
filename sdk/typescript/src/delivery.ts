// The entry point "satcast/webhooks". It stands apart so that a browser's bundle has no signature code.

import { fromJson, type JsonValue } from "@bufbuild/protobuf";
import { Webhook } from "standardwebhooks";

import type { LedgerEvent } from "./feed.js";
import { WebhookDeliverySchema } from "./gen/satcast/v1/webhooks_pb.js";

export { WebhookVerificationError } from "standardwebhooks";

export interface Delivery {
  /** A retry has the same id. Store it, and skip a delivery that you have had. */
  id: string;
  /** Oldest first. Set your credit for each `paymentId` to its `creditedSat`. */
  events: LedgerEvent[];
}

/**
 * Checks a delivery's signature and age, and throws a WebhookVerificationError if either is wrong.
 * Give the body as it came, before any parsing, and the headers of a Request or of Node's IncomingMessage.
 */
export function verifyDelivery(secret: string, body: string | Uint8Array, headers: Headers | Record<string, string | string[] | undefined>): Delivery {
  const given = headers instanceof Headers ? [...headers] : Object.entries(headers);
  const plain = Object.fromEntries(given.map(([name, value]) => [name.toLowerCase(), String(value ?? "")]));
  const json = new Webhook(secret).verify(body, plain) as JsonValue;
  const { data } = fromJson(WebhookDeliverySchema, json, { ignoreUnknownFields: true });
  return { id: plain["webhook-id"] as string, events: (data?.events ?? []) as LedgerEvent[] };
}
