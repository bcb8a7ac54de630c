// The page's script. It follows wallet.mjs in one module, and so uses its names without an import.

const MAX_BLOCKS = 8, MAX_ARRIVALS = 8, MAX_PAYMENTS = 100;
const MEMPOOL_REDRAW_MS = 1000;

// Whatever path led to this page is the gateway's prefix.
const gatewayURL = location.origin + location.pathname;

const byId = (id) => document.getElementById(id);

// Writing the same text again would undo the user's selection, and a screen reader would repeat it.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// addRow puts a row on top of a table's body, and drops the oldest beyond the limit.
function addRow(body, limit, ...texts) {
  const row = body.insertRow(0);
  for (const text of texts) row.insertCell().textContent = text;
  if (body.rows.length > limit) body.deleteRow(-1);
  return row;
}

function bitcoins(satoshis) {
  const digits = String(satoshis < 0n ? -satoshis : satoshis).padStart(9, "0");
  return `${satoshis < 0n ? "−" : "+"}${digits.slice(0, -8)}.${digits.slice(-8)}`;
}

// showState fills the status line of a part of the page, which is dimmed unless it is live.
function showState(part, state, cause = "") {
  const plain = cause.replace(/^(addresses\[0\]|unauthenticated|permission denied): /, "");
  const hint = cause.startsWith("unauthenticated") ? " Enter a token and press Watch." : "";
  byId(part).dataset.state = state;
  setText(byId(`${part}-state`), {
    idle: "",
    connecting: "Connecting…",
    "catching up": "Catching up…",
    live: "Live",
    retrying: `Trying again: ${plain}.`,
    refused: `Refused: ${plain}.${hint}`,
  }[state]);
}

// The chain and the mempool.

let firehose, firehoseToken;
const mempool = { counts: { enter: 0, leave_confirmed: 0, leave_replaced: 0, leave_evicted: 0 }, arrivals: [], redraw: null };

function openFirehose(token) {
  firehose?.close();
  firehoseToken = token;
  firehose = new Stream({
    url: gatewayURL,
    token,
    categories: MEMPOOL | CHAIN | HEARTBEAT,
    onState: (state, cause) => showState("firehose", state, cause),
    onOpen: askForTip,
    onEvent: showEvent,
  });
}

// A SetCursor without a cursor changes nothing and costs no rate, and its answer names the tip.
function askForTip() {
  firehose.send({ type: "set_cursor" });
}

function showEvent({ stamp, cursor, body }) {
  if (stamp) setText(byId("region"), stamp.region ?? "not set");
  switch (body.category) {
    case "set_cursor_result":
      startBlocks(body.current_head);
      firehose.working(true);
      break;
    case "lagged":
      firehose.retry("some events were missed");
      break;
    case "chain":
      showChainEvent(body, cursor);
      break;
    case "mempool":
      countMempoolEvent(body);
  }
}

function showTip({ height, block_hash }) {
  setText(byId("height"), String(height));
  setText(byId("hash"), block_hash);
}

// If the tip moved unseen, a reorg may have taken any of the blocks shown.
function startBlocks(tip) {
  if (tip.block_hash === byId("hash").textContent) return;
  byId("blocks").replaceChildren();
  addRow(byId("blocks"), MAX_BLOCKS, tip.height, "earlier", tip.block_hash);
  showTip(tip);
}

function showChainEvent({ kind, height, hash }, cursor) {
  if (kind === "block_connected") addRow(byId("blocks"), MAX_BLOCKS, height, new Date().toLocaleTimeString(), hash);
  if (kind === "block_disconnected") {
    for (const row of byId("blocks").rows) {
      if (row.cells[2].textContent !== hash) continue;
      row.className = "void";
      row.cells[1].textContent = "reorged out";
    }
  }
  if (cursor) showTip(cursor);
}

// A block takes thousands of transactions at once, so events are only counted, and drawn later.
function countMempoolEvent(event) {
  mempool.counts[event.kind]++;
  if (event.kind === "enter" && mempool.arrivals.push(event) > MAX_ARRIVALS) mempool.arrivals.shift();
  mempool.redraw ??= setTimeout(drawMempool, MEMPOOL_REDRAW_MS);
}

function drawMempool() {
  mempool.redraw = null;
  for (const [kind, count] of Object.entries(mempool.counts)) setText(byId(kind), count.toLocaleString());
  for (const { fee_rate_sat_per_kvb: rate, vsize, txid } of mempool.arrivals.splice(0)) {
    addRow(byId("arrivals"), MAX_ARRIVALS, (rate / 1000).toFixed(1), vsize, txid);
  }
}

// The watched address.

let wallet;
let watched = { address: "" };
// Each wallet takes over the last one's quota. The name is not stored, since a copied tab would share it.
const walletSession = randomName();

function watch(address, token) {
  wallet?.close();
  // The same address goes on from its ledger, so that a change of token loses nothing.
  if (address !== watched.address || watched.lost) {
    watched = { address };
    byId("payments").replaceChildren();
    byId("ledger").hidden = true;
  }
  if (!address) return showState("watch", "idle");
  wallet = new Wallet({
    url: gatewayURL,
    token,
    session: walletSession,
    addresses: [address],
    saved: watched.ledger,
    onState(state, cause) {
      watched.lost = cause?.startsWith(CANNOT_RESUME);
      showState("watch", state, watched.lost ? `${cause}. Press Watch to start afresh` : cause);
    },
    // During a catch-up, a payment that is yet to be sent again would look withdrawn.
    onCheckpoint: (ledger, live) => live && showLedger(ledger),
  });
}

function showLedger(ledger) {
  const body = byId("payments");
  if (!watched.ledger) setText(byId("since"), String(ledger.cursor.height));
  const known = new Set([...(watched.ledger?.matches ?? []).map((m) => m.key), ...[...body.rows].map((row) => row.dataset.key)]);
  watched.ledger = ledger;

  for (const m of ledger.matches.filter((m) => !known.has(m.key)).slice(-MAX_PAYMENTS)) {
    addRow(body, MAX_PAYMENTS, "", "", m.txid).dataset.key = m.key;
  }
  const matches = new Map(ledger.matches.map((m) => [m.key, m]));
  for (const row of body.rows) {
    const match = matches.get(row.dataset.key);
    row.className = match ? "" : "void";
    if (match) setText(row.cells[0], match.satoshis === null ? "a spend" : bitcoins(change(match)));
    setText(row.cells[1], match ? standing(ledger, match) : "withdrawn");
  }
  const confirmed = balance(ledger, 1);
  setText(byId("confirmed"), bitcoins(confirmed));
  setText(byId("pending"), bitcoins(balance(ledger, 0) - confirmed));
  byId("ledger").hidden = false;
}

function standing(ledger, match) {
  const n = depth(ledger, match);
  if (n === 0) return "pending";
  return `${n} confirmation${n > 1 ? "s" : ""}${match.coinbase ? ", block reward" : ""}`;
}

// Wallets print an address in groups or inside a link, and a copy can pick up invisible characters.
const bareAddress = (text) => text.replace(/[\s\p{Cf}]/gu, "").replace(/^bitcoin:([^?]+).*/i, "$1");

byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = byId("token").value.trim();
  if (token !== firehoseToken || byId("firehose").dataset.state !== "live") openFirehose(token);
  watch(bareAddress(byId("address").value), token);
});

openFirehose("");
