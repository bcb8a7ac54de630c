package mempool

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/regtest"
)

const coinValue = 100_000_000

var (
	owner = regtest.NamedAddress("owner")
	epoch = time.Unix(1_700_000_000, 0)
)

// coinChain is a chain of coins alone, with a block every ten minutes.
type coinChain struct {
	height uint32
	coins  map[wire.OutPoint]*Coin
}

func (l *coinChain) Height() uint32                        { return l.height }
func (l *coinChain) Coin(out wire.OutPoint) (*Coin, error) { return l.coins[out], nil }

func (l *coinChain) MedianTime(height uint32) (time.Time, error) {
	return epoch.Add(time.Duration(height) * 10 * time.Minute), nil
}

// mint makes a coin in the tip.
func (l *coinChain) mint() regtest.Coin {
	out := wire.OutPoint{Hash: chainhash.Hash{1}, Index: uint32(len(l.coins))}
	l.coins[out] = &Coin{TxOut: *owner.Output(coinValue), Height: l.height}
	return regtest.Coin{OutPoint: out, Amount: coinValue, Owner: owner}
}

func newPool(maxBytes int64, now func() time.Time) (*Pool, *coinChain) {
	cfg := Config{Params: &chaincfg.RegressionNetParams, MaxBytes: maxBytes, Expiry: time.Hour, Now: now}
	return New(cfg), &coinChain{200, map[wire.OutPoint]*Coin{}}
}

// spend pays a fee, and splits the rest between two outputs.
func spend(fee int64, coins ...regtest.Coin) *wire.MsgTx {
	tx := regtest.NewTx(coins, owner, owner.Output(coins[0].Amount/2))
	tx.Msg.TxOut[1].Value += tx.Fee - fee
	return tx.Msg
}

// padded adds an OP_RETURN of about the given size.
func padded(msg *wire.MsgTx, size int) *wire.MsgTx {
	msg.AddTxOut(wire.NewTxOut(0, append([]byte{0x6a}, make([]byte, size)...)))
	return msg
}

func output(msg *wire.MsgTx, i int) regtest.Coin { return regtest.CoinsOf(msg, owner)[i] }

func offer(p *Pool, l *coinChain, msgs ...*wire.MsgTx) (source.Step, error) {
	s, err := NewSubmission(msgs...)
	if err != nil {
		return nil, err
	}
	return p.Admit(l, s)
}

func add(t *testing.T, p *Pool, l *coinChain, msgs ...*wire.MsgTx) source.Step {
	t.Helper()
	step, err := offer(p, l, msgs...)
	if err != nil {
		t.Fatal(err)
	}
	return step
}

func refuses(t *testing.T, p *Pool, l *coinChain, msg *wire.MsgTx, cause string) Kind {
	t.Helper()
	return refusesAll(t, p, l, cause, msg)
}

func refusesAll(t *testing.T, p *Pool, l *coinChain, cause string, msgs ...*wire.MsgTx) Kind {
	t.Helper()
	before, sequence := p.Stats(), p.Snapshot().Sequence
	step, err := offer(p, l, msgs...)
	if !isRefusal(err) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want %q", err, cause)
	}
	if len(step) > 0 || p.Stats() != before || p.Snapshot().Sequence != sequence {
		t.Errorf("%q changed the pool", cause)
	}
	return KindOf(err)
}

func leavers(step source.Step, reason source.Reason) (ids []chainhash.Hash) {
	for _, change := range step {
		if left, ok := change.(source.Left); ok && left.Reason == reason {
			ids = append(ids, left.Tx.ID)
		}
	}
	return ids
}

func TestAdmissionRules(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	kinds := map[string]Kind{
		"bad-txns-inputs-missingorspent": MissingInputs, "min relay fee not met, 14 < 15": LowFee, "bad-txns-inputs-duplicate": Invalid,
		"bad-txns-vout-empty": Invalid, "bad-txns-in-belowout": Invalid, "script-verify-flag-failed": Invalid,
	}
	for cause, spoil := range map[string]func(*wire.MsgTx, *Coin){
		"bad-txns-inputs-missingorspent": func(m *wire.MsgTx, _ *Coin) { m.TxIn[0].PreviousOutPoint.Hash[5]++ },
		"bad-txns-inputs-duplicate":      func(m *wire.MsgTx, _ *Coin) { m.AddTxIn(m.TxIn[0]) },
		"bad-txns-vout-empty":            func(m *wire.MsgTx, _ *Coin) { m.TxOut = nil },
		"bad-txns-in-belowout":           func(m *wire.MsgTx, _ *Coin) { m.TxOut[0].Value += 1001 },
		"min relay fee not met, 14 < 15": func(m *wire.MsgTx, _ *Coin) { m.TxOut[0].Value += 986 },
		"version":                        func(m *wire.MsgTx, _ *Coin) { m.Version = 4 },
		"tx-size":                        func(m *wire.MsgTx, _ *Coin) { m.TxOut[0].PkScript = make([]byte, 100_000) },
		"scriptsig-not-pushonly":         func(m *wire.MsgTx, _ *Coin) { m.TxIn[0].SignatureScript = []byte{0x76} },
		"script-verify-flag-failed":      func(m *wire.MsgTx, _ *Coin) { m.TxIn[0].Witness[0][1]++ },
		"exactly one item": func(m *wire.MsgTx, c *Coin) {
			c.PkScript = slices.Concat([]byte{0xa9, 20}, address.Hash160([]byte{0x51}), []byte{0x87})
			m.TxIn[0].SignatureScript, m.TxIn[0].Witness = []byte{0x51, 1, 0x51}, nil
		},
		"coinbase at depth 99": func(_ *wire.MsgTx, c *Coin) { c.Coinbase, c.Height = true, 102 },
	} {
		coin := l.mint()
		msg := spend(1000, coin)
		spoil(msg, l.coins[coin.OutPoint])
		if got, want := refuses(t, p, l, msg, cause), cmp.Or(kinds[cause], Policy); got != want {
			t.Errorf("%q is of kind %d, want %d", cause, got, want)
		}
	}
}

// Each lock holds until one exact block, and holds again if a reorg takes that block away.
func TestLocksFollowTheTip(t *testing.T) {
	for name, lock := range map[string]func(*wire.MsgTx, *Coin){
		"height":          func(m *wire.MsgTx, _ *Coin) { m.LockTime, m.TxIn[0].Sequence = 201, 0 },
		"time":            func(m *wire.MsgTx, _ *Coin) { m.LockTime, m.TxIn[0].Sequence = uint32(epoch.Unix()+200*600), 0 },
		"relative height": func(m *wire.MsgTx, _ *Coin) { m.TxIn[0].Sequence = 2 },
		"relative time":   func(m *wire.MsgTx, _ *Coin) { m.TxIn[0].Sequence = wire.SequenceLockTimeIsSeconds | 2 },
		"coinbase":        func(_ *wire.MsgTx, c *Coin) { c.Coinbase, c.Height = true, 102 },
	} {
		t.Run(name, func(t *testing.T) {
			p, l := newPool(1<<30, time.Now)
			coin := l.mint()
			msg := spend(1000, coin)
			lock(msg, l.coins[coin.OutPoint])
			refuses(t, p, l, msg, "")
			l.height++
			child := spend(1000, output(msg, 0))
			add(t, p, l, msg)
			add(t, p, l, child)
			l.height--
			step, err := p.Reorganize(l, nil, nil)
			if got := leavers(step, source.Reorged); err != nil || !slices.Equal(got, []chainhash.Hash{msg.TxHash(), child.TxHash()}) {
				t.Errorf("the reorg removed %v, %v", got, err)
			}
		})
	}
}

func TestReplacement(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	coin := l.mint()
	parent := spend(1000, coin) // it does not signal
	child := spend(2000, output(parent, 0))
	add(t, p, l, parent)
	add(t, p, l, child)
	if again := add(t, p, l, parent); len(again) > 0 {
		t.Errorf("a duplicate made %v", again)
	}

	refuses(t, p, l, padded(spend(5000, coin), 2000), "does not improve feerate diagram")
	refuses(t, p, l, spend(2999, coin), "less fees than conflicting txs; 0.00002999 < 0.00003")
	refuses(t, p, l, spend(3014, coin), "not enough additional fees")
	refuses(t, p, l, spend(9000, coin, output(parent, 1)), "spends-conflicting-tx")

	winner := spend(3015, coin)
	step := add(t, p, l, winner)
	if len(leavers(step, source.Replaced)) != 2 || step[0].(source.Left).ReplacedBy != winner.TxHash() || step[2].(source.Entered).Fee != 3015 {
		t.Errorf("the replacement made %+v", step)
	}
}

func TestLimitsOnFamilies(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	coin := l.mint()
	for range MaxCluster {
		msg := spend(100, coin)
		msg.TxOut[0].Value, msg.TxOut[1].Value = coin.Amount-1100, 1000
		add(t, p, l, msg)
		coin = output(msg, 0)
	}
	refuses(t, p, l, spend(100, coin), "too-large-cluster")

	large := padded(spend(10_000, l.mint()), 99_000)
	add(t, p, l, large)
	refuses(t, p, l, padded(spend(1000, output(large, 0)), 2000), "too-large-cluster")
	add(t, p, l, padded(spend(1000, output(large, 0)), 1000))

	coins := make([]regtest.Coin, maxConflicts+1)
	for i := range coins {
		coins[i] = l.mint()
		add(t, p, l, spend(100, coins[i]))
	}
	refuses(t, p, l, spend(1_000_000, coins...), "too many potential replacements")
	// The limit is on families, and two conflicts of one family count once.
	cousin := l.mint()
	first := spend(100, cousin)
	add(t, p, l, first)
	add(t, p, l, spend(200, output(first, 0), coins[0]))
	add(t, p, l, spend(1_000_000, append(coins[:maxConflicts:maxConflicts], cousin)...))
}

func TestAFullPoolDropsItsCheapestFamily(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	coin := l.mint()
	sponsored, middling := spend(100, l.mint()), spend(1000, coin)
	for _, msg := range []*wire.MsgTx{sponsored, spend(9000, output(sponsored, 0)), middling} {
		add(t, p, l, msg)
	}
	p.cfg.MaxBytes = p.Stats().Usage

	refuses(t, p, l, spend(999, l.mint()), "mempool full")
	// A replacement that does not fit must not take its conflict with it.
	refuses(t, p, l, spend(2000, coin, l.mint()), "mempool full")
	step := add(t, p, l, spend(1001, l.mint()))
	if got := leavers(step, source.FullPool); !slices.Equal(got, []chainhash.Hash{middling.TxHash()}) {
		t.Errorf("%v left", got)
	}
}

func TestSelectTakesTheBestThatFit(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	parent := spend(100, l.mint())
	child, middling := spend(9000, output(parent, 0)), spend(1000, l.mint())
	for _, msg := range []*wire.MsgTx{middling, parent, child} {
		add(t, p, l, msg)
	}
	for room, want := range [][]*wire.MsgTx{nil, {middling}, {parent, child}, {parent, child, middling}} {
		got, fees := p.Select(int64(room)*p.Entry(parent.TxHash()).Weight, 0)
		if !slices.Equal(got, want) || fees != []int64{0, 1000, 9100, 10_100}[room] {
			t.Errorf("room for %d gave %d, with fees of %d", room, len(got), fees)
		}
	}
}
