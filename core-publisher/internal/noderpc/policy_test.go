package noderpc

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

func TestPolicy(t *testing.T)                  { playPolicy(t, false) }
func TestPolicyBesideBitcoinCore(t *testing.T) { playPolicy(t, true) }

// playPolicy goes to both sides of each rule. Beside Core, that also checks what is expected here.
func playPolicy(t *testing.T, withCore bool) {
	for _, lenient := range []bool{false, true} {
		t.Run(fmt.Sprint("acceptnonstdtxn=", lenient), func(t *testing.T) {
			t.Parallel()
			s := newScene(t, lenient, withCore)
			for _, part := range []struct {
				name string
				play func(*scene)
				// alike is set if --acceptnonstdtxn makes no difference, which only Core is asked about.
				alike bool
			}{
				{"a rival with dust", (*scene).dustyRival, false},
				{"form", (*scene).form, false},
				{"outputs", (*scene).outputForms, false},
				{"ephemeral dust", (*scene).ephemeralDust, false},
				{"inputs", (*scene).inputForms, false},
				{"signature checks", (*scene).signatureChecks, false},
				{"reorg", (*scene).returning, false},
				{"script flags", (*scene).scriptFlags, true},
				{"families", (*scene).families, true},
				{"replacements", (*scene).replacements, true},
				{"packages", (*scene).packages, true},
				{"packages that replace", (*scene).replacingPackages, true},
			} {
				if part.alike && lenient && !withCore {
					continue
				}
				t.Run(part.name, func(t *testing.T) {
					s.T = t
					part.play(s)
					s.mineAll()
				})
			}
		})
	}
}

func pays(value int64, script []byte) *wire.TxOut { return wire.NewTxOut(value, script) }

func (s *scene) dustyRival() {
	c := s.coins(1)[0]
	payment := spend(1000, c, pays(50_000, open.script))
	s.expect("", payment)
	s.expect(s.strictly("dust"), spend(20_000, c, pays(900_000, open.script), pays(1, open.script)))
	s.expectHeld(!s.lenient, payment)
	if bump := spend(2000, c, pays(50_000, open.script)); s.lenient {
		s.expect("insufficient fee", bump)
	} else {
		s.expect("", bump)
	}
}

func (s *scene) form() {
	c := s.coins(9)
	s.expect(s.strictly("version"), version(0, spend(1000, c[0])))
	s.expect("", version(1, spend(1000, c[1])))
	s.expect(s.strictly("version"), version(4, spend(1000, c[2])))
	s.expect("", weighing(400_000, spend(10_000, c[3])))
	s.expect(s.strictly("tx-size"), weighing(400_001, spend(10_001, c[4])))
	for size, want := range map[int]string{64: "tx-size-small", 65: ""} {
		tiny := spend(1000, c[size-59])
		tiny.TxOut[0].PkScript = append([]byte{txscript.OP_RETURN}, make([]byte, size-61)...)
		s.expect(want, tiny)
	}

	// A version is unsigned, so the highest has relative locks.
	locked := version(-1, spend(1000, c[7]))
	locked.TxIn[0].Sequence = 1000
	s.expect(map[bool]string{false: "version", true: "non-BIP68-final"}[s.lenient], locked)
	early := spend(1000, outputs(locked, 0))
	early.LockTime, early.TxIn[0].Sequence = 100_000, 0
	s.expect("non-final", early)

	greedy := weighing(1001, spend(900_000, slices.Concat(s.coins(3)...)))
	greedy.TxOut[0].Value = 3*coinValue - 251*10_000 - 1
	s.expect("Fee exceeds maximum", greedy)
	greedy.TxOut[0].Value++
	s.expect("", greedy)
}

var (
	_, point = btcec.PrivKeyFromBytes([]byte{1})
	key      = point.SerializeCompressed()
)

func program(version byte, size int) []byte {
	return append([]byte{version}, push(bytes.Repeat([]byte{7}, size))...)
}

func multiSig(required byte, keys ...[]byte) []byte {
	script := txscript.NewScriptBuilder().AddInt64(int64(required))
	for _, k := range keys {
		script.AddData(k)
	}
	built, _ := script.AddInt64(int64(len(keys))).AddOp(txscript.OP_CHECKMULTISIG).Script()
	return built
}

func (s *scene) outputForms() {
	checkSig, hybrid := []byte{txscript.OP_CHECKSIG}, append([]byte{6}, make([]byte, 64)...)
	standard := []struct {
		least  int64
		script []byte
	}{
		{294, program(txscript.OP_0, 20)},
		{330, program(txscript.OP_0, 32)},
		{330, program(txscript.OP_1, 32)},
		{240, txscript.PayToAnchorScript},
		{240, program(txscript.OP_2, 2)},
		{354, program(txscript.OP_16, 40)},
		{540, p2sh(nil).script},
		{546, slices.Concat([]byte{txscript.OP_DUP, txscript.OP_HASH160}, push(make([]byte, 20)), []byte{txscript.OP_EQUALVERIFY}, checkSig)},
		{576, append(push(key), checkSig...)},
		{672, append(push(hybrid), checkSig...)},
		{582, multiSig(1, key)},
		{882, multiSig(3, key, hybrid, key)},
	}
	odd := [][]byte{
		nil, {txscript.OP_TRUE}, {txscript.OP_RETURN, txscript.OP_DUP}, {txscript.OP_RETURN, 5, 1},
		program(txscript.OP_0, 21), program(txscript.OP_1, 41), program(txscript.OP_1NEGATE, 32),
		append(push(hybrid[:33]), checkSig...),
		multiSig(1, key, key, key, key), multiSig(0, key), multiSig(2, key), multiSig(1, key, key[:32]), multiSig(1, key, hybrid[:33]),
	}
	c := s.coins(2*len(standard) + len(odd) + 2)
	next := func(outputs ...*wire.TxOut) *wire.MsgTx {
		defer func() { c = c[1:] }()
		return spend(5000, c[0], outputs...)
	}
	for _, form := range standard {
		s.expect("", next(pays(form.least, form.script)))
		s.expect(s.strictly("dust"), next(pays(form.least-1, form.script)))
	}
	for _, script := range odd {
		s.expect(s.strictly("scriptpubkey"), next(pays(5000, script)))
	}
	s.expect("", next(pays(0, []byte{txscript.OP_RETURN}), pays(1, []byte{txscript.OP_RETURN, txscript.OP_RESERVED})))
	s.expect("", next(pays(0, append([]byte{txscript.OP_RETURN}, push(make([]byte, 20_000))...))))
}

func (s *scene) ephemeralDust() {
	c := s.coins(3)
	parent := spend(0, c[0], pays(1, open.script))
	s.expect("min relay fee not met", parent)
	s.expect(s.strictly("unspent-dust|min relay fee not met|missing-ephemeral-spends"), parent, spend(1000, outputs(parent, 0)))
	s.expect("", parent, spend(2000, outputs(parent, 0, 1)))
	s.expect(s.strictly("missing-ephemeral-spends"), spend(3000, outputs(parent, 0)))
	s.expect("", spend(4000, outputs(parent, 0, 1)))

	twice := spend(0, c[1], pays(1, open.script), pays(1, open.script))
	s.expect(s.strictly("transaction failed|dust|bad-txns-inputs-missingorspent"), twice, spend(1000, outputs(twice, 0, 1, 2)))
	paying := spend(1, c[2], pays(1, open.script))
	s.expect(s.strictly("transaction failed|dust"), paying, spend(1000, outputs(paying, 0, 1)))
}

// leaf is a taproot output with one script.
func leaf(leafVersion txscript.TapscriptLeafVersion, script []byte, items ...[]byte) lock {
	tree := txscript.AssembleTaprootScriptTree(txscript.NewTapLeaf(leafVersion, script))
	root, block := tree.RootNode.TapHash(), tree.LeafMerkleProofs[0].ToControlBlock(point)
	output, _ := txscript.PayToTaprootScript(txscript.ComputeTaprootOutputKey(point, root[:]))
	control, _ := block.ToBytes()
	return lock{script: output, witness: append(items, script, control)}
}

func tapscript(script []byte, items ...[]byte) lock {
	return leaf(txscript.BaseLeafVersion, script, items...)
}

func (l lock) with(items ...[]byte) lock {
	l.witness = slices.Concat(l.witness, items)
	return l
}

// drops is a script that takes n items.
func drops(n int) []byte { return append(bytes.Repeat([]byte{txscript.OP_DROP}, n), txscript.OP_TRUE) }

// sized is a script of exactly size bytes.
func sized(size int) (script []byte) {
	for size-len(script) > 100 {
		script = append(append(script, push(make([]byte, 70))...), txscript.OP_DROP)
	}
	return append(append(script, bytes.Repeat([]byte{txscript.OP_NOP}, size-len(script)-1)...), txscript.OP_TRUE)
}

// spending is a lock, with the verdicts on its spend by default and with --acceptnonstdtxn.
type spending struct {
	name            string
	lock            lock
	strict, lenient string
}

func (s *scene) expectSpends(cases []spending) {
	var locks []lock
	for _, c := range cases {
		locks = append(locks, c.lock)
	}
	whole := s.T
	for i, c := range s.fund(locks...) {
		whole.Run(cases[i].name, func(t *testing.T) {
			s.T = t
			s.expect(map[bool]string{false: cases[i].strict, true: cases[i].lenient}[s.lenient], spend(5000, []coin{c}))
		})
	}
	s.T = whole
}

func (s *scene) inputForms() {
	const badInput, badWitness = "bad-txns-nonstandard-inputs", "bad-witness-nonstandard"
	long, anchor := push(make([]byte, 520)), lock{script: txscript.PayToAnchorScript}
	unlockOf := func(size int) lock { // three long pushes, a short one, and the script
		return p2sh(drops(4), slices.Concat(long, long, long, push(make([]byte, size-3*len(long)-7)))...)
	}
	longer := p2sh(drops(5), slices.Concat(long, long, long, push(make([]byte, 73)), []byte{txscript.OP_1})...)
	s.expectSpends([]spending{
		{"bare script", lock{script: []byte{txscript.OP_TRUE}}, badInput, ""},
		{"bare multisig of four", lock{script: multiSig(1, key, key, key, key), unlock: []byte{0, 0}}, badScript, badScript},
		{"bare multisig of twenty", lock{script: multiSig(17, slices.Repeat([][]byte{key}, 20)...)}, badScript, badScript},
		{"unknown witness version", lock{script: program(txscript.OP_2, 32)}, badInput, badScript},
		{"anchor", anchor, "", ""},
		{"anchor with a witness", anchor.with([]byte{1}), badWitness, ""},
		{"nested anchor", nested(anchor), badScript, badScript},
		{"15 checks in P2SH", p2sh(sigOps(15)), "", ""},
		{"16 checks in P2SH", p2sh(sigOps(16)), badInput, ""},
		{"no redeem script", lock{script: p2sh(drops(0)).script}, badInput, badScript},
		{"P2SH with a witness", p2sh(drops(0)).with([]byte{1}), badWitness, badScript},
		{"input script of 1650", unlockOf(1650), "", ""},
		{"input script of 1651", longer, "scriptsig-size", ""},
		{"input script that computes", lock{script: drops(1), unlock: []byte{txscript.OP_DEPTH}}, "scriptsig-not-pushonly", ""},
		{"witness script of 3600", p2wsh(sized(3600)), "", ""},
		{"witness script of 3601", p2wsh(sized(3601)), badWitness, ""},
		{"100 items", p2wsh(drops(100), make([][]byte, 100)...), "", ""},
		{"101 items", p2wsh(drops(101), make([][]byte, 101)...), badWitness, ""},
		{"item of 80", p2wsh(drops(1), make([]byte, 80)), "", ""},
		{"item of 81", p2wsh(drops(1), make([]byte, 81)), badWitness, ""},
		{"nested item of 80", nested(p2wsh(drops(1), make([]byte, 80))), "", ""},
		{"nested item of 81", nested(p2wsh(drops(1), make([]byte, 81))), badWitness, ""},
		{"tapscript item of 80", tapscript(drops(1), make([]byte, 80)), "", ""},
		{"tapscript item of 81", tapscript(drops(1), make([]byte, 81)), badWitness, ""},
		{"tapscript of 101 items", tapscript(drops(101), make([][]byte, 101)...), "", ""},
		{"tapscript of 20000", tapscript(sized(20_000)), "", ""},
		{"unknown leaf with an item of 81", leaf(0xc2, drops(1), make([]byte, 81)), badScript, badScript},
		{"annex", tapscript(drops(0)).with([]byte{txscript.TaprootAnnexTag}), badWitness, ""},
		{"empty control block", tapscript(drops(0)).with(nil), badWitness, badScript},
	})
}

// scriptFlags has spends that a block may hold. Most of them no mempool takes.
func (s *scene) scriptFlags() {
	fails := func(key []byte) []byte { return append(push(key), txscript.OP_CHECKSIG, txscript.OP_NOT) }
	noneSigns := func(keys ...[]byte) []byte { return append(multiSig(1, keys...), txscript.OP_NOT) }
	signature, offCurve := []byte("\x30\x06\x02\x01\x01\x02\x01\x01\x01"), append([]byte{2}, make([]byte, 32)...)
	zeroR := []byte("\x30\x06\x02\x01\x00\x02\x01\x01\x01")
	branch := []byte{txscript.OP_IF, txscript.OP_TRUE, txscript.OP_ENDIF}
	crowd := slices.Concat(push(key[1:]), []byte{txscript.OP_CHECKSIG},
		bytes.Repeat(append(push(key[1:]), txscript.OP_CHECKSIGADD), 998), []byte{txscript.OP_NOT})
	cases := []spending{
		{name: "empty signature", lock: p2wsh(fails(key), nil)},
		{name: "empty signature, key off the curve", lock: p2wsh(fails(offCurve), nil)},
		{name: "empty signature in multisig", lock: p2wsh(noneSigns(key, offCurve), nil, nil)},
		{name: "empty signature in P2SH", lock: p2sh(fails(key), txscript.OP_0)},
		{name: "empty signature in P2SH multisig", lock: p2sh(noneSigns(key), txscript.OP_0, txscript.OP_0)},
		{name: "empty signature in tapscript", lock: tapscript(fails(key[1:]), nil)},
		{name: "malformed key that multisig does not reach", lock: p2wsh(append(multiSig(2, key[1:], key), txscript.OP_NOT), nil, nil, nil)},
		{name: "malformed key in a branch not taken", lock: tapscript(slices.Concat(sigOps(1), drops(3)), []byte{1}, nil)},
		{name: "999 keys, of which none signs", lock: tapscript(crowd, make([][]byte, 999)...)},
		{name: "loose IF in P2SH", lock: p2sh(branch, txscript.OP_2)},
		{name: "separator in P2WSH", lock: p2wsh([]byte{txscript.OP_CODESEPARATOR, txscript.OP_TRUE})},
	}
	for name, l := range map[string]lock{
		"wrong signature":                         p2wsh(fails(key), signature),
		"wrong signature in multisig":             p2wsh(noneSigns(key), nil, signature),
		"wrong signature, key off the curve":      p2wsh(fails(offCurve), signature),
		"wrong signature in P2SH, off the curve":  p2sh(fails(offCurve), push(signature)...),
		"signature with an R of zero":             p2wsh(fails(key), zeroR),
		"empty signature, malformed key":          p2sh(fails(key[1:]), txscript.OP_0),
		"empty signature, uncompressed key":       p2wsh(fails(point.SerializeUncompressed()), nil),
		"empty signature, malformed multisig key": p2wsh(noneSigns(key[1:]), nil, nil),
		"empty signature, unknown tapscript key":  tapscript(fails(key), nil),
		"unknown tapscript key":                   tapscript(append(push(key), txscript.OP_CHECKSIG), signature),
		"empty signature, unknown key in a sum":   tapscript(append(push(key), txscript.OP_CHECKSIGADD), nil, []byte{1}),
		"malformed key that multisig reaches":     p2wsh(append(multiSig(2, key, key[1:], key), txscript.OP_NOT), nil, nil, nil),
		"empty signature in its P2SH script":      p2sh(append([]byte{txscript.OP_0}, fails(key)...)),
		"empty signature in its P2SH multisig":    p2sh(append([]byte{txscript.OP_0, txscript.OP_0}, noneSigns(key)...)),
		"loose IF in P2WSH":                       p2wsh(branch, []byte{2}),
		"separator in P2SH":                       p2sh([]byte{txscript.OP_0, txscript.OP_IF, txscript.OP_CODESEPARATOR, txscript.OP_ENDIF, txscript.OP_TRUE}),
		"reserved NOP":                            p2wsh([]byte{txscript.OP_NOP4, txscript.OP_TRUE}),
		"OP_SUCCESS":                              tapscript([]byte{txscript.OP_CAT}),
		"long push":                               p2wsh([]byte{txscript.OP_DATA_1, 1}),
		"item left over":                          p2sh(drops(0), txscript.OP_1),
		"nested taproot":                          nested(tapscript(drops(0))),
	} {
		cases = append(cases, spending{name, l, badScript, badScript})
	}
	s.expectSpends(cases)
}

func (s *scene) signatureChecks() {
	many := func(each lock, n int, last lock) []coin {
		return s.fund(append(slices.Repeat([]lock{each}, n), last)...)
	}
	s.expect("", spend(9000, many(p2sh(sigOps(15)), 166, p2sh(sigOps(10)))))
	s.expect(s.strictly("bad-txns-nonstandard-inputs"), spend(9000, many(p2sh(sigOps(15)), 166, p2sh(sigOps(11)))))
	s.expect("", spend(9000, many(p2wsh(sigOps(3200)), 4, p2wsh(sigOps(3200)))))
	s.expect("bad-txns-too-many-sigops", spend(9000, many(p2wsh(sigOps(3200)), 4, p2wsh(sigOps(3201)))))

	// Each counts for five virtual bytes.
	c := s.fund(p2wsh(sigOps(1000)), p2wsh(sigOps(2000)), p2wsh(sigOps(2001)))
	s.expect("min relay fee not met", spend(499, c[:1]))
	tx := spend(500, c[:1])
	if s.expect("", tx); s.pool[tx.TxHash().String()].VSize != 5000 {
		s.Errorf("it is listed as %+v", s.pool[tx.TxHash().String()])
	}
	s.expect("insufficient fee", spend(999, c[:1]))
	s.expect("", spend(1000, c[:1]))
	s.expect("", version(3, spend(9000, c[1:2])))
	s.expect("TRUC-violation", version(3, spend(9000, c[2:])))
}

func (s *scene) returning() {
	c, bare := s.coins(7), s.fund(lock{script: []byte{txscript.OP_TRUE}})
	free, ephemeral, dusty := spend(0, c[0]), spend(0, c[1], pays(1, open.script)), spend(1000, c[2], pays(1, open.script))
	careless, odd := spend(1000, outputs(ephemeral, 0)), spend(1000, bare)
	truc := version(3, spend(1000, c[3], pays(9000, open.script), pays(9000, open.script)))
	twins := []*wire.MsgTx{version(3, spend(1000, outputs(truc, 0))), version(3, spend(1000, outputs(truc, 1)))}
	root := spend(1000, c[4])
	s.mine(free, ephemeral, careless, dusty, odd, truc, twins[0], twins[1], root)
	orphan := spend(1000, outputs(dusty, 0))
	s.expect("", orphan)
	line := s.line(outputs(root, 0), slices.Repeat([]int64{600}, 64)...)

	s.reorg()
	s.expectHeld(true, free, ephemeral, careless, truc, twins[0], twins[1])
	s.expectHeld(s.lenient, dusty, odd, orphan)
	// The family has one too many, and loses its last.
	s.expectHeld(true, append(line[:63:63], root)...)
	s.expectHeld(false, line[63])
	s.expect("TRUC-violation", version(3, spend(5000, outputs(truc, 2))))
	s.expect("", version(3, spend(5000, outputs(truc, 1))))

	// Of two lines that no longer fit beside each other, the poorer gives way.
	s.mineAll()
	fork := spend(1000, c[5], pays(400_000, open.script))
	s.mine(fork)
	poor, rich := weighing(250_000, spend(10_000, outputs(fork, 0))), weighing(250_000, spend(20_000, outputs(fork, 1)))
	s.expect("", poor)
	s.expect("", rich)
	s.reorg()
	s.expectHeld(true, fork, rich)
	s.expectHeld(false, poor)
}

// line sends a chain of transactions of these weights.
func (s *scene) line(from []coin, weights ...int64) (line []*wire.MsgTx) {
	s.Helper()
	for _, weight := range weights {
		tx := weighing(weight, spend(weight/10, from))
		s.expect("", tx)
		line, from = append(line, tx), outputs(tx, 0)
	}
	return line
}

func (s *scene) families() {
	c, heavy := s.coins(3), s.fund(p2wsh(sigOps(3000)))
	line := s.line(c[0], slices.Repeat([]int64{600}, 64)...)
	s.expect("too-large-cluster", spend(1000, outputs(line[63], 0)))
	s.expect("", spend(1000, outputs(line[62], 0)))
	s.mineAll()

	line = s.line(c[1], append(slices.Repeat([]int64{19_237}, 20), 19_257)...)
	var weight, vsize int64
	for _, e := range s.pool {
		weight, vsize = weight+e.Weight, vsize+e.VSize
	}
	if weight != 403_997 || vsize != 101_015 {
		s.Errorf("the family has %d weight units and %d virtual bytes", weight, vsize)
	}
	s.expect("too-large-cluster", weighing(19_261, spend(9000, outputs(line[19], 0))))
	s.expect("", weighing(19_260, spend(9000, outputs(line[19], 0))))

	// Its signature checks count for 60,000.
	parent := spend(9000, heavy)
	s.expect("", parent)
	s.expect("too-large-cluster", weighing(344_001, spend(9000, outputs(parent, 0))))
	s.expect("", weighing(344_000, spend(9000, outputs(parent, 0))))
}

func (s *scene) replacements() {
	c := s.coins(5)
	// By virtual bytes the first rival pays a higher rate, and the second a lower one. Weight decides.
	s.expect("", weighing(997, spend(9970, c[0])))
	s.expect("replacement-failed", weighing(2000, spend(19_999, c[0])))
	s.expect("", weighing(1000, spend(10_000, c[1])))
	s.expect("", weighing(1997, spend(19_970, c[1])))

	// A higher rate is not enough, if it hangs on a poor parent.
	poor := weighing(8000, spend(200, c[2]))
	s.expect("", poor)
	s.expect("", spend(1000, c[3]))
	s.expect("replacement-failed", spend(2000, append(outputs(poor, 0), c[3]...)))

	// The best chunk is a parent with its two small children, at 3 sat a unit, though the large
	// child has the best ancestor set. A rival of the whole family must match that chunk.
	parent := weighing(4000, spend(400, c[4], pays(99_000, open.script), pays(99_000, open.script)))
	s.expect("", parent)
	s.expect("", weighing(1000, spend(8800, outputs(parent, 1))))
	s.expect("", weighing(1000, spend(8800, outputs(parent, 2))))
	s.expect("", weighing(8000, spend(20_000, outputs(parent, 0))))
	s.expect("replacement-failed", weighing(14_000, spend(41_999, c[4])))
	s.expect("", weighing(14_000, spend(42_000, c[4])))
}

// brood is parents that pay no fee, and a child of them all.
func brood(fee int64, coins [][]coin) (msgs []*wire.MsgTx) {
	var inputs []coin
	for _, c := range coins {
		msgs = append(msgs, weighing(1000, spend(0, c)))
		inputs = append(inputs, outputs(msgs[len(msgs)-1], 0)...)
	}
	return append(msgs, weighing(8000, spend(fee, inputs)))
}

func (s *scene) packages() {
	const failed, topology = "transaction failed|", "package topology disallowed"
	c := s.coins(33)
	s.expect("Array must contain between 1 and 25", brood(9000, c[:25])...)
	s.expect(failed+"min relay fee not met", brood(799, c[:24])...)
	s.expect("", brood(800, c[:24])...)

	// A parent that pays for itself stays, and its fee helps no other.
	rich, free := spend(9000, c[25]), spend(0, c[26])
	both := append(outputs(rich, 0), outputs(free, 0)...)
	s.expect(failed+"|min relay fee not met", rich, free, spend(20, both))
	s.expectHeld(true, rich)
	s.expect(failed+"|min relay fee not met|bad-txns-in-belowout", rich, free, spend(-1, both))
	s.expect("", rich, free, spend(30, both))

	a := spend(0, c[27], pays(9000, open.script))
	b, twin := spend(0, outputs(a, 1)), spend(1, c[27])
	s.expect(topology, a, spend(1000, c[28]))
	s.expect(topology, spend(1000, outputs(a, 0)), a)
	s.expect(topology, a, b, spend(1000, append(outputs(a, 0), outputs(b, 0)...)))
	s.expect("package-contains-duplicates|package-not-validated", a, a, spend(1000, outputs(a, 0)))
	s.expect("conflict-in-package", a, twin, spend(1000, append(outputs(a, 0), outputs(twin, 0)...)))
	broken := spend(1000, outputs(a, 0))
	broken.TxIn[0].Witness = broken.TxIn[0].Witness[1:]
	s.expect(failed+"min relay fee not met|"+badScript, a, broken)

	large := weighing(400_000, spend(0, c[29]))
	s.expect("package-too-large", large, weighing(4001, spend(20_000, outputs(large, 0))))
	s.expect("", large, weighing(4000, spend(20_000, outputs(large, 0))))

	first, second := version(3, spend(0, c[30])), version(3, spend(0, c[31]))
	s.expect("TRUC-violation", first, second, version(3, spend(9000, append(outputs(first, 0), outputs(second, 0)...))))
	s.expect("TRUC-violation", first, version(3, weighing(4001, spend(9000, outputs(first, 0)))))
	s.expect("", first, version(3, weighing(4000, spend(9000, outputs(first, 0)))))

	mined := spend(0, c[32])
	s.mine(mined)
	late := spend(1000, outputs(mined, 0))
	s.expect(failed+"txn-already-known|", mined, late)
	s.expectHeld(true, late)
}

func (s *scene) replacingPackages() {
	const failed = "package RBF failed: "
	c := s.coins(4)
	old, other := weighing(1000, spend(1000, c[0])), spend(1000, c[2])
	s.expect("", old)
	s.expect("", other)
	s.expect(failed+"package must be 1-parent-1-child", brood(90_000, c[:2])...)
	parent := weighing(1000, spend(0, c[0]))
	s.expect(failed+"new transaction cannot have mempool ancestors", parent, spend(9000, append(outputs(parent, 0), outputs(other, 0)...)))
	s.expect(failed+"insufficient anti-DoS fees", parent, weighing(1000, spend(1049, outputs(parent, 0))))
	s.expect(failed+"insufficient feerate", parent, weighing(1000, spend(1999, outputs(parent, 0))))
	s.expect("", parent, weighing(1000, spend(2000, outputs(parent, 0))))
	s.expectHeld(false, old)

	s.expect("", weighing(8000, spend(1000, c[3])))
	parent = weighing(1000, spend(1000, c[3]))
	s.expect(failed+"package feerate is less than or equal", parent, weighing(1000, spend(1000, outputs(parent, 0))))
	s.expect("", parent, weighing(1000, spend(1001, outputs(parent, 0))))
}
