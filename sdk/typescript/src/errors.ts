/** What went wrong. The SDK retries `unavailable` and `rate_limited` before it throws them. */
export type ErrorCode =
  | "invalid"
  | "unauthenticated"
  | "permission_denied"
  | "not_found"
  | "conflict"
  | "gone"
  | "rate_limited"
  | "unavailable"
  | "internal"
  | "refused"
  | "replaced"
  | "too_large";

/** Every error of the SDK's, but for an aborted signal's reason. */
export class SatcastError extends Error {
  override readonly name = "SatcastError";
  /** With the code `refused`, the gateway's word for why, such as `quota_exceeded` or `unknown_block`. */
  readonly reason: string | undefined;
  /** How long the gateway asked to be left alone, or 0. */
  readonly retryAfterMs: number;

  constructor(
    readonly code: ErrorCode,
    message: string,
    details: { reason?: string; retryAfterMs?: number; cause?: unknown } = {},
  ) {
    super(message, details);
    this.reason = details.reason;
    this.retryAfterMs = details.retryAfterMs ?? 0;
  }
}

/** Tells whether an error is the SDK's, with one of these codes. */
export function hasCode(error: unknown, ...codes: ErrorCode[]): error is SatcastError {
  return error instanceof SatcastError && codes.includes(error.code);
}

const byStatus: Partial<Record<number, ErrorCode>> = {
  401: "unauthenticated",
  403: "permission_denied",
  404: "not_found",
  408: "unavailable",
  409: "conflict",
  410: "gone",
  429: "rate_limited",
};

/** Reads a refusal: a call's is JSON, a stream's is plain text, and anything else is a proxy's. */
export function errorOf(response: Response, body: string): SatcastError {
  const { status, headers } = response;
  const message = headers.get("Content-Type")?.startsWith("text/plain") ? body.trim() : messageIn(body);
  let code = byStatus[status] ?? (status < 500 ? "invalid" : "unavailable");
  if (status === 500 && message) code = "internal";
  if (status === 409 && message.startsWith("session replaced")) code = "replaced";
  const retryAfterMs = 1000 * (Number(headers.get("Retry-After")) || 0);
  return new SatcastError(code, message || `a proxy answered with HTTP status ${status}`, { retryAfterMs });
}

function messageIn(body: string): string {
  try {
    const { code, message } = JSON.parse(body) as { code?: unknown; message?: unknown };
    return typeof code === "number" && typeof message === "string" ? message : "";
  } catch {
    return "";
  }
}
