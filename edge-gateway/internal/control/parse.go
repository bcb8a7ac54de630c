package control

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// maxAlarms caps txids × distinct depths in one message.
const maxAlarms = 65_536

// alarmBytes is what each takes while it is parsed, and then refused in JSON.
const alarmBytes = 300

// Expansion returns the memory that a message takes beyond what its length suggests.
func Expansion(c *eventsv1.SubscribeControl) int64 {
	add, remove := c.GetAddTransactions(), c.GetRemoveTransactions()
	txids, depths := len(add.GetTxids())+len(remove.GetTxids()), len(add.GetMinDepths())+len(remove.GetMinDepths())
	return alarmBytes * min(int64(txids)*int64(depths), maxAlarms)
}

// parsed collects the items of a control message. Its errors give indexes, never values.
type parsed struct {
	params           *chaincfg.Params
	minBits, maxBits uint32
	spend            func(time.Duration) // before each item

	kind  eventsv1.WatchAddRejected_Kind
	items watchset.Items
	Skips
	// malformed says why the message cannot be applied as a whole.
	malformed error
	// floorsUnreadable says that even the scripts that are watched already must stay as they are.
	floorsUnreadable bool
}

func (e *Editor) parser(ctx context.Context) *parsed {
	return &parsed{
		params: e.rules.Params(), minBits: uint32(e.rules.MinPrefixBits), maxBits: uint32(e.rules.MaxPrefixBits),
		spend: func(cost time.Duration) { e.turn.Spend(ctx, cost) },
	}
}

func (p *parsed) skip(list string, index int, problem string) {
	p.Skipped++
	if p.FirstSkip == nil {
		p.FirstSkip = fmt.Errorf("%s[%d] %s", list, index, problem)
	}
}

func (p *parsed) hash(list string, index int, b []byte) (chainhash.Hash, bool) {
	p.spend(lookUpCost)
	if len(b) != chainhash.HashSize {
		p.skip(list, index, "is not a 32-byte hash")
		return chainhash.Hash{}, false
	}
	return chainhash.Hash(b), true
}

func (p *parsed) scripts(hashes [][]byte, addresses []string, floors []uint64) *parsed {
	p.kind = eventsv1.WatchAddRejected_SCRIPTS
	if count := len(hashes) + len(addresses); len(floors) != 0 && len(floors) != count {
		p.malformed = fmt.Errorf("min_values has %d values for %d scripts", len(floors), count)
		p.floorsUnreadable, floors = true, nil
	}
	p.items.Scripts = make([]watchset.Script, 0, len(hashes)+len(addresses))
	add := func(hash chain.ScriptHash, index int) {
		script := watchset.Script{Hash: hash}
		if len(floors) > 0 {
			script.Floor = floors[index]
		}
		p.items.Scripts = append(p.items.Scripts, script)
	}
	for i, b := range hashes {
		if hash, ok := p.hash("scripthashes", i, b); ok {
			add(chain.ScriptHash(hash), i)
		}
	}
	for i, address := range addresses {
		p.spend(addressCost)
		script, err := descriptor.AddressScript(address, p.params)
		if err == nil {
			add(chain.HashScript(script), len(hashes)+i)
		} else if p.malformed == nil {
			p.malformed = fmt.Errorf("addresses[%d]: %w", i, err)
		}
	}
	return p
}

func (p *parsed) outpoints(list []*eventsv1.Outpoint) *parsed {
	p.kind = eventsv1.WatchAddRejected_OUTPOINTS
	for i, o := range list {
		if txid, ok := p.hash("outpoints", i, o.GetTxid()); ok {
			p.items.Outpoints = append(p.items.Outpoints, wire.OutPoint{Hash: txid, Index: o.Vout})
		}
	}
	return p
}

// transactions reads alarms if any depth is above 0, and otherwise lifecycles.
func (p *parsed) transactions(txids [][]byte, depths []uint32, autoClose uint32) *parsed {
	p.spend(time.Duration(len(depths)) * lookUpCost)
	depths = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(depths))), func(d uint32) bool { return d == 0 })
	p.kind = eventsv1.WatchAddRejected_TRANSACTIONS
	if len(depths) > 0 {
		p.kind = eventsv1.WatchAddRejected_DEPTH_ALARMS
	}
	if count := uint64(len(txids)) * uint64(len(depths)); count > maxAlarms {
		p.malformed = fmt.Errorf("txids times distinct depths is %d, and the limit is %d", count, maxAlarms)
		return p
	}
	for i, b := range txids {
		txid, ok := p.hash("txids", i, b)
		if !ok {
			continue
		}
		if len(depths) == 0 {
			p.items.Lifecycles = append(p.items.Lifecycles, watchset.Lifecycle{Txid: txid, AutoClose: autoClose})
		}
		for _, depth := range depths {
			p.items.Alarms = append(p.items.Alarms, watchset.Alarm{Txid: txid, Depth: depth})
		}
	}
	return p
}

func (p *parsed) prefixes(list []*eventsv1.ScriptPrefix) *parsed {
	p.kind = eventsv1.WatchAddRejected_SCRIPT_PREFIXES
	outOfRange := fmt.Sprintf("does not have %d to %d bits", p.minBits, p.maxBits)
	for i, prefix := range list {
		p.spend(lookUpCost)
		switch bits := prefix.GetBits(); {
		case bits < p.minBits || bits > p.maxBits:
			p.skip("prefixes", i, outOfRange)
		case len(prefix.Prefix) != int(bits+7)/8:
			p.skip("prefixes", i, "does not have just the bytes that its bits need")
		default:
			var hash chain.ScriptHash
			copy(hash[:], prefix.Prefix)
			p.items.Prefixes = append(p.items.Prefixes, watchset.NewPrefix(hash, uint8(bits)))
		}
	}
	return p
}

// watchSet reads all of a SetWatchSet but its descriptors and scan keys.
func (p *parsed) watchSet(m *eventsv1.SetWatchSet) *parsed {
	p.scripts(m.GetScripthashes(), m.GetAddresses(), m.GetMinValues()).outpoints(m.GetOutpoints()).prefixes(m.GetPrefixes())
	for i, l := range m.GetLifecycles() {
		if txid, ok := p.hash("lifecycles", i, l.GetTxid()); ok {
			p.items.Lifecycles = append(p.items.Lifecycles, watchset.Lifecycle{Txid: txid, AutoClose: l.AutoCloseDepth})
		}
	}
	for i, a := range m.GetDepthAlarms() {
		if a.GetDepth() == 0 {
			p.skip("depth_alarms", i, "has depth 0")
		} else if txid, ok := p.hash("depth_alarms", i, a.Txid); ok {
			p.items.Alarms = append(p.items.Alarms, watchset.Alarm{Txid: txid, Depth: a.Depth})
		}
	}
	return p
}
