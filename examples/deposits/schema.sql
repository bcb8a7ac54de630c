-- The money. Rows are only added, and an account's balance is the sum of its own.
CREATE TABLE IF NOT EXISTS journal (
  id         INTEGER PRIMARY KEY,
  account    TEXT NOT NULL,
  amount     INTEGER NOT NULL, -- satoshis, negative for a reversal
  payment_id TEXT NOT NULL,
  outpoint   TEXT NOT NULL     -- for people to look up
) STRICT;
CREATE INDEX IF NOT EXISTS by_payment ON journal (payment_id, account);

-- The last event that the journal has taken in.
CREATE TABLE IF NOT EXISTS place (
  one INTEGER PRIMARY KEY CHECK (one = 1),
  seq INTEGER NOT NULL,
  id  TEXT NOT NULL
) STRICT;
INSERT OR IGNORE INTO place VALUES (1, 0, '');

-- The ledger has these too, unless it was restored from a backup that is older than they are.
CREATE TABLE IF NOT EXISTS addresses (
  address     TEXT PRIMARY KEY COLLATE NOCASE, -- as bech32 may be in either
  account     TEXT NOT NULL,
  from_height INTEGER NOT NULL                 -- of the first block whose payments count
) STRICT;
