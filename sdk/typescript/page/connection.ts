import { Client, type SatcastError } from "satcast";

/** A heartbeat is due every second, so this tells a hung gateway soon. */
const SILENCE_MS = 4000;

/** Returns a client of the gateway that served the page, which keeps trying for as long as that may help. */
export function connect(token: string, onRetry?: (error: SatcastError) => void): Client {
  return new Client({
    servers: location.origin + location.pathname, // whatever path led here is the gateway's prefix
    token,
    allowPlaintextToken: true, // how the page is served is its operator's choice
    silenceMs: SILENCE_MS,
    maxBackoffMs: 4000,
    maxAttempts: Infinity,
    onRetry,
  });
}
