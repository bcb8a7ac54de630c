package payment

import (
	"encoding/binary"
	"testing"
)

// crowded returns a settled book with ten payments in each block up to the tip, and five pending.
func crowded(tip uint32) *Book {
	b := NewBook(Snapshot{}, shopOnly, 3)
	for height := range tip + 1 {
		for n := range byte(10) {
			if height > 0 || n < 5 {
				b.Match(Payment{ID: ID{Kind: Received, Txid: nth(height, n)}, Items: shopOnly.Items, Height: height})
			}
		}
	}
	b.Settle(tip)
	return b
}

func nth(height uint32, n byte) Hash {
	txid := Hash{n}
	binary.BigEndian.PutUint32(txid[1:], height)
	return txid
}

// The book is falsified behind its back, so that each payment that it looks at gives a report.
func TestSettlingLooksOnlyAtWhatChangedOrIsConfirming(t *testing.T) {
	const confirming = 20 // the last two blocks' payments
	for _, tip := range []uint32{10, 1000} {
		for _, c := range []struct {
			name  string
			input []input
			tip   uint32
			want  int
		}{
			{"nothing", nil, tip, confirming},
			{"a block", []input{paid(Hash{99}, tip+1, Hash{})}, tip + 1, confirming + 1},
			{"an old payment again", []input{paid(nth(1, 0), 1, Hash{})}, tip, confirming + 1},
			{"a retraction", []input{expire(nth(0, 0))}, tip, confirming + 1},
			{"a reconnection", []input{rewind(tip)}, tip, confirming + 5},
			{"a reorg", []input{rewind(tip - 3)}, tip - 3, confirming + 5 + 30},
			{"the first two blocks passing out of memory", nil, Memory + 5, confirming + 20},
		} {
			b := crowded(tip)
			for id, r := range b.reported {
				r.BlockHash = Hash{0xff}
				b.reported[id] = r
			}
			if got := len(settle(t, b, c.tip, c.input...)); got != c.want {
				t.Errorf("with %d blocks, %s made it look at %d payments, want %d", tip, c.name, got, c.want)
			}
		}
	}
}

// Here every old payment is made to look pending, so that a search among them would take it.
func TestTakingBackLooksOnlyAtWhatItTakes(t *testing.T) {
	for _, tip := range []uint32{10, 1000} {
		for _, c := range []struct {
			name  string
			input input
			want  int
		}{
			{"a retraction", expire(nth(0, 0)), 1},
			{"a retraction of what is confirmed", expire(nth(1, 0)), 0},
			{"a reconnection", rewind(tip), 5},
			{"a reorg", rewind(tip - 3), 5 + 30},
		} {
			b := crowded(tip)
			for id := range b.confirmed.upTo(int64(tip) - 3) {
				b.held[id] = Payment{ID: id}
			}
			before := len(b.held)
			feed(t, b, c.input)
			if taken := before - len(b.held); taken != c.want || len(b.changed) != c.want {
				t.Errorf("with %d blocks, %s took %d payments and marked %d, want %d", tip, c.name, taken, len(b.changed), c.want)
			}
		}
	}
}
