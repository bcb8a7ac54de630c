import { call, type Fields } from "./call.js";
import type { Abortable, Gateways } from "./gateways.js";
import type * as pb from "./gen/satcast/v1/webhooks_pb.js";
import { Webhooks } from "./gen/satcast/v1/webhooks_pb.js";

const rpc = Webhooks.method;

/** A stored position in a feed, whose events are posted to your server. */
export class Webhook {
  constructor(
    private readonly gateways: Gateways,
    readonly name: string,
  ) {}

  /** Creates or changes the webhook. The answer has its `secret` only if this call created it. */
  put(settings: Fields<typeof pb.PutWebhookRequestSchema, "name"> & { url: string }): Promise<pb.Webhook> {
    const request = { ...settings, initialSecret: settings.initialSecret ?? newSecret(), name: this.name };
    return call(this.gateways, "PUT /v1/webhooks/{name}", rpc.putWebhook, request);
  }

  info(options: Abortable = {}): Promise<pb.Webhook> {
    return call(this.gateways, "GET /v1/webhooks/{name}", rpc.getWebhook, { ...options, name: this.name });
  }

  /** The answer has the new `secret`. For a while, deliveries are signed with the last one too. */
  rotateSecret(options: Fields<typeof pb.RotateWebhookSecretRequestSchema, "name"> = {}): Promise<pb.Webhook> {
    const request = { ...options, secret: options.secret ?? newSecret(), name: this.name };
    return call(this.gateways, "POST /v1/webhooks/{name}/rotate", rpc.rotateWebhookSecret, request);
  }

  async delete(options: Abortable = {}): Promise<void> {
    await call(this.gateways, "DELETE /v1/webhooks/{name}", rpc.deleteWebhook, { ...options, name: this.name });
  }
}

// A secret that the server chose would be lost with its answer, and a retry would not bring it back.
function newSecret(): string {
  return `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))))}`;
}
