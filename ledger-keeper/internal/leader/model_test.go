package leader

import (
	"encoding/hex"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/ledgertest"
)

var modelSeeds = flag.Uint64("model.seeds", 2, "how many schedules the model test runs on each database")

// model makes payments, spends, replacements, reorgs, adds and changes of leader, without waiting for the leader.
type model struct {
	*rig
	random    *rand.Rand
	leader    *running // nil while none runs
	addresses []regtest.Address
	labels    map[string]string // by the scripts that have been added
	sent      []*regtest.Tx
	base      uint32
}

func TestTheEventsAddUpToTheChainAndTheMempool(t *testing.T) {
	ledgertest.OnEach(t, func(t *testing.T, open ledgertest.Open) {
		for seed := range *modelSeeds {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				t.Parallel()
				m := &model{rig: newRig(t, open(t), seed%2 == 1), random: rand.New(rand.NewPCG(seed, 0)), labels: map[string]string{}}
				m.missingFor = 0 // a descendant of a replaced transaction that pays no ledger is only ever missing
				m.base, m.addresses = m.tip().Height, []regtest.Address{regtest.NewAddress()}
				for range 8 {
					for range 12 {
						m.step()
					}
					m.verify()
				}
			})
		}
	})
}

func pick[T any](m *model, from []T) T { return from[m.random.IntN(len(from))] }

// offer ignores a refusal, since the transaction's coins may have been spent or replaced.
func (m *model) offer(tx *regtest.Tx) {
	if m.rpc.Send(m.t.Context(), tx) == nil {
		m.sent = append(m.sent, tx)
	}
}

func (m *model) step() {
	a := pick(m, m.addresses)
	switch n := m.random.IntN(20); {
	case n < 4 || len(m.sent) == 0:
		m.offer(m.draft(a.Output(100_000), pick(m, m.addresses).Output(200_000)))
	case n < 7:
		if coins := regtest.CoinsOf(pick(m, m.sent).Msg, a); len(coins) > 0 {
			m.offer(regtest.NewTx(coins, pick(m, m.addresses)))
		}
	case n < 9:
		m.offer(m.sent[len(m.sent)-1].Rival(a.Output(3000)))
	case n < 12:
		_, err := m.rpc.Mine(m.t.Context(), 1, regtest.NewAddress())
		check(m.t, err)
	case n < 15:
		m.rewrite()
	case n < 17: // it may have been paid, so its past is asked for
		m.watch(a, ledger.Add{FromHeight: &m.base, CreditHistory: true})
		m.addresses = append(m.addresses, regtest.NewAddress())
	case n < 18:
		m.addresses = append(m.addresses, regtest.NewAddress())
		m.watch(m.addresses[len(m.addresses)-1], ledger.Add{})
	case m.leader == nil:
		m.leader = m.lead()
	default:
		m.leader.stop()
		m.leader = nil
	}
}

func (m *model) watch(a regtest.Address, add ledger.Add) {
	label := fmt.Sprint("label", slices.Index(m.addresses, a))
	m.add(add, a.String()+" "+label)
	m.labels[string(a.Script())] = label
}

// rewrite replaces up to three blocks, and may double-spend the newest payment from the wallet.
func (m *model) rewrite() {
	depth := min(1+m.random.Uint32N(3), m.tip().Height-m.base)
	if last := m.sent[len(m.sent)-1]; depth > 0 && m.random.IntN(2) == 0 {
		// The node refuses this if the payment is in an older block, or spends a coin that goes.
		_, _ = m.rpc.Reorg(m.t.Context(), depth, regtest.NewAddress(), last.Rival(pick(m, m.addresses).Output(4000)))
	} else if depth > 0 {
		m.reorg(depth)
	}
}

// truth scans the node, and describes the payments as replay does.
func (m *model) truth() (lines []string, balance ledger.Balance) {
	ctx, tip := m.t.Context(), m.tip()
	made, unspent := map[wire.OutPoint]*wire.TxOut{}, int64(0)
	scan := func(tx *wire.MsgTx, status, block string) {
		note := func(kind string, i int, out *wire.TxOut, sign int64) {
			if label := m.labels[string(out.PkScript)]; label != "" {
				credit := map[bool]int64{true: out.Value}[kind == "received" && status == "final"]
				lines, unspent = append(lines, fmt.Sprint(label, " ", kind, " ", tx.TxHash(), " ", i, " ", status, " ", block, " ", credit)), unspent+sign*out.Value
			}
		}
		for i, in := range tx.TxIn {
			if out := made[in.PreviousOutPoint]; out != nil {
				note("spent", i, out, -1)
			}
		}
		for i, out := range tx.TxOut {
			made[wire.OutPoint{Hash: tx.TxHash(), Index: uint32(i)}] = out
			note("received", i, out, 1)
		}
	}
	for height := m.base + 1; height <= tip.Height; height++ {
		ref, err := m.rpc.BlockAt(ctx, height)
		check(m.t, err)
		block, err := m.rpc.Block(ctx, ref.Hash)
		check(m.t, err)
		for _, tx := range block.Transactions {
			scan(tx, map[bool]string{true: "confirming", false: "final"}[ref == tip], ref.Hash.String())
		}
	}
	balance.Confirmed = unspent
	pending, err := m.rpc.Mempool(ctx)
	check(m.t, err)
	for _, tx := range m.inOrder(pending) {
		scan(tx, "pending", "")
	}
	balance.Pending = unspent - balance.Confirmed
	return slices.Sorted(slices.Values(lines)), balance
}

// inOrder fetches the mempool's transactions, parents first.
func (m *model) inOrder(txids []chainhash.Hash) (txs []*wire.MsgTx) {
	for len(txids) > 0 {
		var text string
		check(m.t, m.rpc.Call(m.t.Context(), &text, "getrawtransaction", txids[0].String()))
		tx := new(wire.MsgTx)
		check(m.t, tx.Deserialize(hex.NewDecoder(strings.NewReader(text))))
		if slices.ContainsFunc(tx.TxIn, func(in *wire.TxIn) bool { return slices.Contains(txids, in.PreviousOutPoint.Hash) }) {
			txids = append(txids[1:], txids[0])
		} else {
			txids, txs = txids[1:], append(txs, tx)
		}
	}
	return txs
}

func (m *model) verify() {
	if m.leader == nil {
		m.leader = m.lead()
	}
	want, balance := m.truth()
	defer func() {
		if m.t.Failed() {
			m.t.Logf("got\n%s\nwant\n%s", strings.Join(m.replay(), "\n"), strings.Join(want, "\n"))
		}
	}()
	bustest.Await(m.t, "the ledger", func() bool { return m.read() && slices.Equal(m.replay(), want) })
	m.expectBalance(balance)
}
