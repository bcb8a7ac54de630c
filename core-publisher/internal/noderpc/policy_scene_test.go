package noderpc

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bitcoindtest"
)

const coinValue = 1_000_000

// lock is an output script with what spends it.
type lock struct {
	script, unlock []byte
	witness        wire.TxWitness
}

type coin struct {
	lock
	at    wire.OutPoint
	value int64
}

// open needs no key, and its one witness item may have any length.
var open = p2wsh([]byte{txscript.OP_DROP, txscript.OP_TRUE}, nil)

func push(data []byte) []byte {
	script, _ := txscript.NewScriptBuilder().AddFullData(data).Script() // which has no limit
	return script
}

func p2wsh(script []byte, items ...[]byte) lock {
	hash := sha256.Sum256(script)
	return lock{script: append([]byte{txscript.OP_0}, push(hash[:])...), witness: append(items, script)}
}

func p2sh(script []byte, pushes ...byte) lock {
	return lock{
		script: slices.Concat([]byte{txscript.OP_HASH160}, push(address.Hash160(script)), []byte{txscript.OP_EQUAL}),
		unlock: append(pushes, push(script)...),
	}
}

func nested(inner lock) lock {
	outer := p2sh(inner.script)
	outer.witness = inner.witness
	return outer
}

// sigOps is a script that counts as n signature checks, and runs none.
func sigOps(n int) []byte {
	return slices.Concat([]byte{txscript.OP_0, txscript.OP_IF}, bytes.Repeat([]byte{txscript.OP_CHECKMULTISIG}, n/20),
		bytes.Repeat([]byte{txscript.OP_CHECKSIG}, n%20), []byte{txscript.OP_ENDIF, txscript.OP_TRUE})
}

// spend pays a fee and the outputs. The change is open, and comes first.
func spend(fee int64, coins []coin, outputs ...*wire.TxOut) *wire.MsgTx {
	msg, change := wire.NewMsgTx(2), wire.NewTxOut(-fee, open.script)
	for _, c := range coins {
		msg.AddTxIn(wire.NewTxIn(&c.at, c.unlock, slices.Clone(c.witness)))
		change.Value += c.value
	}
	for _, out := range outputs {
		change.Value -= out.Value
	}
	msg.TxOut = append([]*wire.TxOut{change}, outputs...)
	return msg
}

// outputs takes some of a transaction's outputs for open ones.
func outputs(msg *wire.MsgTx, indexes ...int) (coins []coin) {
	for _, i := range indexes {
		coins = append(coins, coin{open, wire.OutPoint{Hash: msg.TxHash(), Index: uint32(i)}, msg.TxOut[i].Value})
	}
	return coins
}

func version(v int32, msg *wire.MsgTx) *wire.MsgTx {
	msg.Version = v
	return msg
}

func weightOf(msg *wire.MsgTx) int64 { return blockchain.GetTransactionWeight(btcutil.NewTx(msg)) }

// weighing pads a transaction whose first input is open to an exact weight, at least 80 more.
func weighing(weight int64, msg *wire.MsgTx) *wire.MsgTx {
	padding := wire.NewTxOut(0, []byte{txscript.OP_RETURN})
	msg.AddTxOut(padding)
	const lengthPrefix = 4 // at most
	padding.PkScript = append(padding.PkScript, make([]byte, (weight-weightOf(msg))/4-lengthPrefix)...)
	msg.TxIn[0].Witness[0] = make([]byte, weight-weightOf(msg))
	return msg
}

func hexOf(msgs ...*wire.MsgTx) (texts []string) {
	for _, msg := range msgs {
		texts = append(texts, hex.EncodeToString((&regtest.Tx{Msg: msg}).Bytes()))
	}
	return texts
}

// scene is satcast's node, and perhaps Core on the same chain. Both are given every call, and must
// agree on each verdict and on the mempool after it.
type scene struct {
	*testing.T
	nodes   []*regtest.Client // ours first
	lenient bool              // --acceptnonstdtxn
	bank    []coin
	pool    map[string]listed // by txid, after the last call
}

type listed struct {
	VSize, Weight, AncestorSize, DescendantCount int64
	Fees                                         struct{ Descendant float64 }
}

func newScene(t *testing.T, lenient, withCore bool) *scene {
	s := &scene{T: t, lenient: lenient}
	if withCore {
		s.nodes = append(s.nodes, bitcoindtest.Start(t, 310000, map[bool]string{false: "-acceptnonstdtxn=0", true: "-acceptnonstdtxn=1"}[lenient]))
	}
	cfg := nodetest.Config(t.TempDir())
	cfg.AcceptNonStandard = lenient
	s.nodes = slices.Insert(s.nodes, 0, serve(t, cfg).Client)
	hashes, err := s.nodes[0].Mine(t.Context(), regtest.CoinbaseMaturity+1, miner)
	check(t, err)
	s.share(hashes...)
	first, err := s.nodes[0].Block(t.Context(), hashes[0])
	check(t, err)
	tx := regtest.NewTx(regtest.CoinsOf(first.Transactions[0], miner), miner, wire.NewTxOut(49*btcutil.SatoshiPerBitcoin, open.script))
	s.mine(tx.Msg)
	s.bank = outputs(tx.Msg, 0)
	return s
}

// share gives Core some of our blocks.
func (s *scene) share(hashes ...chainhash.Hash) {
	for _, core := range s.nodes[1:] {
		for _, hash := range hashes {
			block, err := s.nodes[0].Block(s.Context(), hash)
			check(s.T, err)
			check(s.T, core.Submit(s.Context(), block))
		}
	}
	s.compare("a block")
}

// mine adds a block of exactly these transactions.
func (s *scene) mine(msgs ...*wire.MsgTx) {
	s.Helper()
	var block struct{ Hash chainhash.Hash }
	check(s.T, s.nodes[0].Call(s.Context(), &block, "generateblock", miner.String(), append([]string{}, hexOf(msgs...)...)))
	s.share(block.Hash)
}

// mineAll adds a block of the mempool.
func (s *scene) mineAll() {
	hashes, err := s.nodes[0].Mine(s.Context(), 1, miner)
	check(s.T, err)
	s.share(hashes...)
}

// reorg swaps the last block for two empty ones.
func (s *scene) reorg() {
	branch, err := s.nodes[0].Reorg(s.Context(), 1, miner)
	check(s.T, err)
	s.share(branch[0].Hash, branch[1].Hash)
}

// fund confirms a coin for each lock.
func (s *scene) fund(locks ...lock) (coins []coin) {
	tx := spend(0, s.bank)
	for _, l := range locks {
		tx.AddTxOut(wire.NewTxOut(coinValue, l.script))
		tx.TxOut[0].Value -= coinValue
	}
	s.mine(tx)
	id := tx.TxHash()
	for i, l := range locks {
		coins = append(coins, coin{l, wire.OutPoint{Hash: id, Index: uint32(i + 1)}, coinValue})
	}
	s.bank = outputs(tx, 0)
	return coins
}

// coins confirms n open coins, and gives each as a transaction's inputs.
func (s *scene) coins(n int) [][]coin {
	return slices.Collect(slices.Chunk(s.fund(slices.Repeat([]lock{open}, n)...), 1))
}

func (s *scene) compare(after string) {
	s.Helper()
	for i, node := range s.nodes {
		var pool map[string]listed
		check(s.T, node.Call(s.Context(), &pool, "getrawmempool", true))
		if i == 0 {
			s.pool = pool
		} else if !maps.Equal(pool, s.pool) {
			ours := maps.Clone(s.pool)
			maps.DeleteFunc(ours, func(id string, e listed) bool { return pool[id] == e })
			maps.DeleteFunc(pool, func(id string, e listed) bool { return s.pool[id] == e })
			s.Fatalf("after %s, only satcast has %+v, and only Core has %+v", after, ours, pool)
		}
	}
}

// rule cuts the details off a reason.
func rule(reason string) string {
	name, _, _ := strings.Cut(reason, ",")
	if strings.HasPrefix(name, badScript) {
		return badScript
	}
	return name
}

const badScript = "mempool-script-verify-flag-failed"

// offer sends one transaction, or submits several as a package. The verdict is empty for success.
// Otherwise it is the rule, and for a package also each member's that is not a repeat of the last.
func (s *scene) offer(msgs ...*wire.MsgTx) string {
	s.Helper()
	var verdicts, details []string
	for _, node := range s.nodes {
		var result packageJSON
		var err error
		if len(msgs) == 1 {
			err = node.Call(s.Context(), nil, "sendrawtransaction", hexOf(msgs...)[0], 0.1, 1)
		} else {
			err = node.Call(s.Context(), &result, "submitpackage", hexOf(msgs...), 0.1, 1)
		}
		var rules []string
		var code int
		if refusal, ok := errors.AsType[*regtest.Error](err); ok {
			rules, code = []string{rule(refusal.Message)}, refusal.Code
		} else if check(s.T, err); len(msgs) > 1 && result.Message != "success" {
			rules = []string{rule(result.Message)}
			for _, msg := range msgs {
				rules = append(rules, rule(result.Results[msg.WitnessHash().String()].Error))
			}
		}
		slices.SortFunc(result.Replaced, func(a, b chainhash.Hash) int { return bytes.Compare(a[:], b[:]) })
		verdicts, details = append(verdicts, strings.Join(slices.Compact(rules), "|")), append(details, fmt.Sprint(code, result.Replaced))
	}
	if last := len(s.nodes) - 1; verdicts[0] != verdicts[last] || details[0] != details[last] {
		s.Fatalf("satcast says %q %s, and Core %q %s, of %.2000s", verdicts[0], details[0], verdicts[last], details[last], hexOf(msgs...))
	}
	s.compare("the verdict " + verdicts[0])
	return verdicts[0]
}

// expect offers transactions, and wants the verdict to start with want, or else to be empty.
func (s *scene) expect(want string, msgs ...*wire.MsgTx) {
	s.Helper()
	if got := s.offer(msgs...); !strings.HasPrefix(got, want) || want == "" && got != "" {
		s.Errorf("got %q, want %q", got, want)
	}
	if want == "" {
		s.expectHeld(true, msgs...)
	}
}

func (s *scene) expectHeld(want bool, msgs ...*wire.MsgTx) {
	s.Helper()
	for i, msg := range msgs {
		if _, held := s.pool[msg.TxHash().String()]; held != want {
			s.Errorf("transaction %d of %d is in the mempool: %t", i+1, len(msgs), held)
		}
	}
}

// strictly is the verdict by a rule that --acceptnonstdtxn turns off.
func (s *scene) strictly(verdict string) string {
	if s.lenient {
		return ""
	}
	return verdict
}
