package audit

import (
	"errors"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

func TestOnlyFourNumbersOfAnotherRunAreReplayedFromASafeDepth(t *testing.T) {
	const tip = 10
	chain, blocks := []chainhash.Hash{{1}}, []*wire.MsgBlock{}
	for i := range tip {
		b := &wire.MsgBlock{Header: wire.BlockHeader{PrevBlock: chain[i]}}
		chain, blocks = append(chain, b.BlockHash()), append(blocks, b)
	}
	replay := func(from Cursor, above uint32, run uint64) []Event {
		events := []Event{{Kind: Opened, Cursor: from}}
		for height := above + 1; height <= tip; height++ {
			events = append(events, Event{Kind: Connected, ID: chain[height], Height: height, Cursor: Cursor{Height: height, Run: run}})
		}
		return events
	}
	for name, c := range map[string]struct {
		standby, fourNumbers bool
		depth                uint32
		run                  uint64
		want                 error
	}{
		"on a standby":       {true, true, safeDepth, 2, nil},
		"with one publisher": {false, true, safeDepth, 2, errWrongParent},
		"with a block hash":  {true, false, safeDepth, 2, errWrongParent},
		"in the same run":    {true, true, safeDepth, 1, errWrongParent},
		"less deep":          {true, true, safeDepth - 1, 2, errWrongParent},
	} {
		truth := NewTruth(0, chain, blocks, nil)
		truth.Standby = c.standby
		events := append(replay(Cursor{Run: 1}, 0, 1), replay(Cursor{Height: tip, Run: 1}, tip-c.depth, c.run)...)
		if err := ReorgConsistency(truth, []Recording{{FourNumbers: c.fourNumbers, Events: events}}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
