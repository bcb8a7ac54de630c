CREATE TABLE IF NOT EXISTS addresses (
  -- Matches are joined by script, since an address has more than one spelling.
  script_hash TEXT PRIMARY KEY,
  address     TEXT NOT NULL,
  account     TEXT NOT NULL,
  -- Set by the follower. Hand out an address only once it is.
  watched     INTEGER NOT NULL DEFAULT FALSE
) STRICT;
CREATE INDEX IF NOT EXISTS unwatched ON addresses (watched) WHERE NOT watched;

-- Each output that has been seen to pay an address, and where it is now.
CREATE TABLE IF NOT EXISTS deposits (
  outpoint    TEXT PRIMARY KEY,
  txid        TEXT NOT NULL,
  account     TEXT NOT NULL,
  amount      INTEGER NOT NULL, -- satoshis
  coinbase    INTEGER NOT NULL,
  state       TEXT NOT NULL CHECK (state IN ('pending', 'confirmed', 'withdrawn')),
  height      INTEGER NOT NULL, -- 0 unless it is confirmed
  credited    INTEGER NOT NULL DEFAULT FALSE,
  -- Whether the credit has still to be brought in line with the state.
  unsettled   INTEGER NOT NULL DEFAULT TRUE
) STRICT;
CREATE INDEX IF NOT EXISTS by_state ON deposits (state, height);
CREATE INDEX IF NOT EXISTS by_txid ON deposits (txid);
CREATE INDEX IF NOT EXISTS to_settle ON deposits (unsettled) WHERE unsettled;

-- The money. Rows are only added, and an account's balance is the sum of its own.
CREATE TABLE IF NOT EXISTS journal (
  id       INTEGER PRIMARY KEY,
  account  TEXT NOT NULL,
  amount   INTEGER NOT NULL, -- negative for a reversal
  outpoint TEXT NOT NULL REFERENCES deposits,
  tip      INTEGER NOT NULL  -- the chain's height when the row was added
) STRICT;

CREATE TABLE IF NOT EXISTS follower (
  id         INTEGER PRIMARY KEY CHECK (id = 1),
  run        INTEGER NOT NULL, -- counts the starts; only the latest may write
  checkpoint TEXT NOT NULL     -- as JSON, and null at first
) STRICT;
INSERT OR IGNORE INTO follower VALUES (1, 0, 'null');

-- Tells this database's stream from those of others that use the same token.
CREATE TABLE IF NOT EXISTS session (
  id   INTEGER PRIMARY KEY CHECK (id = 1),
  seed TEXT NOT NULL
) STRICT;
INSERT OR IGNORE INTO session VALUES (1, hex(randomblob(16)));
