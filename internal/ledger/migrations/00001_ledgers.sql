-- One schema serves PostgreSQL and SQLite. Ids are random, so that none is used again after a restore.
-- Times are Unix seconds. There are no foreign keys: their locks would let a gateway hold up the leader.
-- +goose Up

-- What gateways write.

CREATE TABLE tenants (
  tenant TEXT PRIMARY KEY,
  scripts BIGINT NOT NULL
);

CREATE TABLE ledgers (
  id BIGINT PRIMARY KEY,
  tenant TEXT NOT NULL,
  name TEXT, -- NULL once it is deleted, until its rows are purged
  confirmations BIGINT NOT NULL,
  gap BIGINT NOT NULL,
  min_credit BIGINT NOT NULL,
  idle_days BIGINT NOT NULL, -- 0 for never
  last_read BIGINT NOT NULL,
  items BIGINT NOT NULL DEFAULT 0,
  scripts BIGINT NOT NULL DEFAULT 0,
  last_item BIGINT NOT NULL DEFAULT 0,
  UNIQUE (tenant, name)
);
CREATE INDEX ledgers_idle ON ledgers ((last_read + idle_days * 86400)) WHERE idle_days > 0 AND name IS NOT NULL;
CREATE INDEX ledgers_deleted ON ledgers (id) WHERE name IS NULL;

CREATE TABLE items (
  ledger_id BIGINT NOT NULL,
  id BIGINT NOT NULL, -- counts the ledger's items
  item TEXT NOT NULL,
  label TEXT NOT NULL,
  PRIMARY KEY (ledger_id, id)
);

-- One row for each call that added items. The anchor is the tip at the time.
CREATE TABLE adds (
  id BIGINT PRIMARY KEY,
  ledger_id BIGINT NOT NULL,
  anchor_height BIGINT NOT NULL,
  anchor_hash BYTEA NOT NULL,
  since BIGINT -- the last block before the add, on the leader's chain; NULL until the leader has taken it
);
CREATE INDEX adds_of_ledger ON adds (ledger_id);

CREATE TABLE watches (
  fingerprint BIGINT NOT NULL,
  ledger_id BIGINT NOT NULL,
  item_id BIGINT NOT NULL,
  add_id BIGINT NOT NULL,
  from_height BIGINT, -- NULL for the block after the add
  wallet_id BIGINT,
  branch INTEGER,
  derivation INTEGER,
  removed_at BIGINT, -- a removed watch still follows its payments; 0 once it is known to have some
  credit_history BOOLEAN NOT NULL,
  key BYTEA NOT NULL,
  label TEXT NOT NULL
);
CREATE INDEX watches_by_fingerprint ON watches (fingerprint);
CREATE INDEX watches_of_item ON watches (ledger_id, item_id);
CREATE INDEX watches_removed ON watches (removed_at) WHERE removed_at > 0;

-- One row for each descriptor with a wildcard. Its new watches copy add_id, from_height, credit_history and label.
CREATE TABLE wallets (
  id BIGINT PRIMARY KEY,
  ledger_id BIGINT NOT NULL,
  item_id BIGINT NOT NULL,
  descriptor TEXT NOT NULL,
  add_id BIGINT NOT NULL,
  from_height BIGINT,
  credit_history BOOLEAN NOT NULL,
  label TEXT NOT NULL,
  gap BIGINT NOT NULL,
  derived BIGINT NOT NULL, -- how many indexes of each branch are watched
  needed BIGINT NOT NULL, -- how many should be
  next_receive BIGINT NOT NULL DEFAULT 0, -- above every index of branch 0 that is used or handed out
  scanned BOOLEAN NOT NULL DEFAULT FALSE -- its used range is known
);
CREATE INDEX wallets_of_item ON wallets (ledger_id, item_id);
CREATE INDEX wallets_short ON wallets (ledger_id) WHERE derived < needed;

-- Those that were handed out. Their labels come before their watches', and outlast a wallet's removal.
CREATE TABLE addresses (
  ledger_id BIGINT NOT NULL,
  label TEXT NOT NULL,
  key BYTEA NOT NULL,
  address TEXT NOT NULL,
  derivation BIGINT NOT NULL,
  PRIMARY KEY (ledger_id, label),
  UNIQUE (ledger_id, key)
);

-- The queue of searches of the past. The leader takes one by setting next_height and last_height, and deletes it when done.
CREATE TABLE backfills (
  id BIGINT PRIMARY KEY,
  ledger_id BIGINT NOT NULL,
  add_id BIGINT NOT NULL,
  from_height BIGINT,
  wallet_id BIGINT, -- set if it looks for a wallet's used range
  next_height BIGINT,
  last_height BIGINT,
  only_scripts BOOLEAN NOT NULL,
  fingerprints BYTEA -- NULL if there are too many to list
);
CREATE INDEX backfills_of_ledger ON backfills (ledger_id);
CREATE INDEX backfills_queued ON backfills (id) WHERE last_height IS NULL;

-- One row: the latest stretch of time in which the database was kept without a gap.
CREATE TABLE attendance (
  since BIGINT NOT NULL,
  latest BIGINT NOT NULL
);
INSERT INTO attendance (since, latest) VALUES (0, 0);

-- What only the leader writes.

-- One row. Each of the leader's transactions begins by changing version, which is its fence.
CREATE TABLE chain (
  network TEXT,
  epoch BIGINT NOT NULL,
  version BIGINT NOT NULL,
  height BIGINT NOT NULL,
  hash BYTEA,
  in_sync BOOLEAN NOT NULL
);
INSERT INTO chain (epoch, version, height, in_sync) VALUES (0, 0, 0, FALSE);

-- One row. The epoch is 0 while nobody leads.
CREATE TABLE lease (
  epoch BIGINT NOT NULL,
  beats BIGINT NOT NULL,
  renewed BIGINT NOT NULL,
  holder BIGINT NOT NULL DEFAULT 0 -- names the sessions of the leader's process
);
INSERT INTO lease (epoch, beats, renewed) VALUES (0, 0, 0);

CREATE TABLE blocks (
  height BIGINT PRIMARY KEY,
  hash BYTEA NOT NULL
);

CREATE TABLE ledger_totals (
  ledger_id BIGINT PRIMARY KEY,
  seq BIGINT NOT NULL,
  confirmed BIGINT NOT NULL,
  pending BIGINT NOT NULL,
  immature BIGINT NOT NULL,
  expired_id TEXT NOT NULL DEFAULT '' -- of the feed's newest event that is no longer kept; any keeper sets it
);

CREATE TABLE tenant_totals (
  tenant TEXT PRIMARY KEY,
  seq BIGINT NOT NULL,
  expired_id TEXT NOT NULL DEFAULT ''
);

-- The transactions of the pending payments.
CREATE TABLE pending_txs (
  txid BYTEA PRIMARY KEY,
  inputs BYTEA NOT NULL, -- 36 bytes for each outpoint
  missing_since BIGINT -- NULL while the mempool has it
);

-- The transactions of the payments in recent blocks, which a reorg may make pending.
CREATE TABLE mined_txs (
  txid BYTEA PRIMARY KEY,
  inputs BYTEA NOT NULL,
  height BIGINT NOT NULL
);
CREATE INDEX mined_txs_by_height ON mined_txs (height);

CREATE TABLE payments (
  ledger_id BIGINT NOT NULL,
  seq BIGINT NOT NULL, -- of its first event
  last_seq BIGINT NOT NULL, -- of its last
  fingerprint BIGINT NOT NULL, -- of the watch's key
  tx_fingerprint BIGINT NOT NULL,
  coin_fingerprint BIGINT, -- of the coin that it brought or spent
  final_at BIGINT, -- the height at which it is final; NULL outside a block
  -- What it adds to the balance. Only a receipt adds anything.
  confirmed BIGINT NOT NULL,
  pending BIGINT NOT NULL,
  immature BIGINT NOT NULL,
  required INTEGER NOT NULL, -- confirmations
  utxo BOOLEAN NOT NULL,
  creditable BOOLEAN NOT NULL,
  label TEXT NOT NULL,
  script BYTEA,
  body BYTEA NOT NULL, -- a satcast.v1.LedgerPayment, as of its last event
  PRIMARY KEY (ledger_id, seq)
);
CREATE INDEX payments_by_tx ON payments (tx_fingerprint);
CREATE INDEX payments_by_coin ON payments (coin_fingerprint);
CREATE INDEX payments_by_finality ON payments (final_at);
CREATE INDEX payments_by_key ON payments (ledger_id, fingerprint, seq);
CREATE INDEX payments_by_label ON payments (ledger_id, label, seq);
CREATE INDEX payments_unspent ON payments (ledger_id, seq) WHERE utxo;
CREATE INDEX payments_held_by_key ON payments (ledger_id, fingerprint, seq) WHERE (utxo OR confirmed <> 0);
CREATE INDEX payments_held_by_label ON payments (ledger_id, label, seq) WHERE (utxo OR confirmed <> 0);

-- A deleted ledger's events stay, so that its tenant's feed has no gap.
CREATE TABLE events (
  ledger_id BIGINT NOT NULL,
  seq BIGINT NOT NULL,
  tenant_seq BIGINT NOT NULL,
  previous_seq BIGINT NOT NULL, -- of the same payment's event before it, or 0
  created BIGINT NOT NULL,
  tenant TEXT NOT NULL,
  body BYTEA NOT NULL, -- a satcast.v1.LedgerPayment with all but its seq, which depends on the feed
  PRIMARY KEY (ledger_id, seq)
);
CREATE UNIQUE INDEX events_of_tenant ON events (tenant, tenant_seq);

-- What both write.

-- A webhook is a position in a feed. Every write changes version, and the leader's are made only if it is unchanged.
CREATE TABLE webhooks (
  id BIGINT PRIMARY KEY,
  tenant TEXT NOT NULL,
  name TEXT NOT NULL,
  version BIGINT NOT NULL,
  url TEXT NOT NULL,
  ledger_id BIGINT NOT NULL, -- 0 for the tenant's feed
  ledger TEXT NOT NULL, -- its name, which outlasts it here
  statuses TEXT NOT NULL, -- separated by spaces
  secret TEXT NOT NULL,
  old_secret TEXT NOT NULL,
  overlap_end BIGINT NOT NULL,
  seq BIGINT NOT NULL, -- the last event that it is done with
  -- The delivery in progress, which is stored before it is sent. All are 0 if there is none.
  batch_id BIGINT NOT NULL,
  batch_end BIGINT NOT NULL,
  batch_made BIGINT NOT NULL,
  failures BIGINT NOT NULL,
  retry_at_ms BIGINT NOT NULL,
  last_error TEXT NOT NULL,
  stopped TEXT NOT NULL, -- why, or empty
  UNIQUE (tenant, name)
);
