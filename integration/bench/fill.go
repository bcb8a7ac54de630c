package main

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/ledger"
	api "github.com/satcast/satcast/proto/satcast/v1"
)

// batch is the customers of one add.
type batch struct{ from, to customer }

// batches splits the first n customers into adds that are as large as the API allows, or smaller with --scale.
func (t *trial) batches(n int) (all []batch) {
	for from, size := 0, t.capped(ledger.MaxItems); from < n; from += size {
		all = append(all, batch{customer(from), customer(min(n, from+size))})
	}
	return all
}

func (b batch) request(name string) *api.AddItemsRequest {
	req := &api.AddItemsRequest{Name: name}
	for c := b.from; c < b.to; c++ {
		req.Items = append(req.Items, c.item())
	}
	return req
}

func (t *trial) addItems(e *exchange, req *api.AddItemsRequest) {
	if reply, err := e.ledgers.AddItems(t.ctx, req); int(reply.GetAdded()) != len(req.Items) {
		t.Fatalf("added %d of %d items: %v", reply.GetAdded(), len(req.Items), err)
	}
}

// copyData is the input of a binary COPY, without its end.
type copyData []byte

func newCopyData(rows int) copyData {
	const header, usualRow = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00", 128
	return append(make(copyData, 0, rows*usualRow), header...)
}

func (d copyData) row(columns uint16) copyData { return binary.BigEndian.AppendUint16(d, columns) }

func (d copyData) bigint(n int64) copyData {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(d, 8), uint64(n))
}

func (d copyData) bytes(s string) copyData {
	return append(binary.BigEndian.AppendUint32(d, uint32(len(s))), s...)
}

// encodedBatch is the rows that the API would write for a batch.
type encodedBatch struct {
	batch
	add            int64
	items, watches copyData
}

func (t *trial) encode(e *exchange, b batch) encodedBatch {
	const no = "\x00"
	id, rows := t.number(e, `SELECT id FROM ledgers`), int(b.to-b.from)
	out := encodedBatch{b, rand.Int64(), newCopyData(rows), newCopyData(rows)}
	for c := b.from; c < b.to; c++ {
		item, key := c.item(), ledger.ScriptKey(chain.HashScript(c.script()))
		out.items = out.items.row(4).bigint(id).bigint(int64(c + 1)).bytes(item.Item).bytes(item.Label)
		out.watches = out.watches.row(7).bigint(int64(key.Fingerprint())).bigint(id).bigint(int64(c + 1)).bigint(out.add).
			bytes(no).bytes(string(key)).bytes(item.Label)
	}
	return out
}

// copyIn stores a batch as it stands once a keeper has taken its add. The options are COPY's.
func (t *trial) copyIn(e *exchange, b encodedBatch, options string) {
	into := func(table string, data copyData) {
		_, err := e.sql.PgConn().CopyFrom(t.ctx, bytes.NewReader(data), `COPY `+table+` FROM STDIN (FORMAT binary`+options+`)`)
		t.check(err)
	}
	into(`items (ledger_id, id, item, label)`, b.items)
	into(`watches (fingerprint, ledger_id, item_id, add_id, credit_history, key, label)`, b.watches)
	t.exec(e, `INSERT INTO adds (id, ledger_id, anchor_height, anchor_hash, since) SELECT $1, id, $2, $3, $2 FROM ledgers`, b.add, e.tip.Height, e.tip.Hash[:])
	t.exec(e, `UPDATE ledgers SET items = $1, scripts = $1, last_item = $1`, b.to)
	t.exec(e, `INSERT INTO tenants (tenant, scripts) SELECT tenant, scripts FROM ledgers ON CONFLICT (tenant) DO UPDATE SET scripts = excluded.scripts`)
}

// startFilled returns an exchange with n customers. All adds but the last are copied in, which is several times as fast as the API.
func (t *trial) startFilled(n int) *exchange {
	e, batches, began := t.startExchange(), t.batches(n), time.Now()
	t.startLeader(e).Stop(t)
	var index string
	t.check(e.sql.QueryRow(t.ctx, `SELECT pg_get_indexdef('watches_by_fingerprint'::regclass)`).Scan(&index))
	t.exec(e, `BEGIN; TRUNCATE items, watches; DROP INDEX watches_by_fingerprint`)
	for _, b := range batches[:len(batches)-1] {
		t.copyIn(e, t.encode(e, b), `, FREEZE`)
	}
	// Keys that come in random order leave a B-tree's pages about this full.
	t.exec(e, index+` WITH (fillfactor = 70); ALTER INDEX watches_by_fingerprint RESET (fillfactor); COMMIT`)
	t.settle(e)
	filled, last := time.Since(began), batches[len(batches)-1].request(deposits)

	began = time.Now()
	t.addItems(e, last)
	added := time.Since(began)
	e.customers = n
	t.startLeader(e).Stop(t)
	t.exec(e, `CHECKPOINT`)
	t.note("%d scripts take %.3g GB, of which %.3g GB is the index that blocks are matched in; filling took %v, and then the API took %v for the last %d",
		n, float64(t.number(e, `SELECT pg_database_size(current_database())`))/1e9, float64(t.number(e, `SELECT pg_relation_size('watches_by_fingerprint')`))/1e9,
		filled.Round(time.Second), added.Round(time.Millisecond), len(last.Items))
	return e
}

// settle does now what PostgreSQL would otherwise do during a measurement.
func (t *trial) settle(e *exchange) {
	t.exec(e, `VACUUM ANALYZE items, watches, payments, events`)
	t.exec(e, `CHECKPOINT`)
}
