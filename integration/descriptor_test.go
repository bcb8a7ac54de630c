package integration

import (
	"crypto/rand"
	"testing"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/btcutil/v2/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// account is a wallet's extended key, whose scripts are derived here without satcast's code.
type account struct{ private, public *hdkeychain.ExtendedKey }

func newAccount(t *testing.T) account {
	private, err := hdkeychain.NewMaster([]byte(rand.Text()), &chaincfg.RegressionNetParams)
	check(t, err)
	public, err := private.Neuter()
	check(t, err)
	return account{private, public}
}

func (a account) descriptor(path string) string { return "wpkh(" + a.public.String() + path + ")" }

func (a account) output(t *testing.T, branch, index uint32) *wire.TxOut {
	key, err := a.public.Derive(branch)
	check(t, err)
	key, err = key.Derive(index)
	check(t, err)
	point, err := key.ECPubKey()
	check(t, err)
	return wire.NewTxOut(1000, append([]byte{txscript.OP_0, txscript.OP_DATA_20}, address.Hash160(point.SerializeCompressed())...))
}

func derived(tx *regtest.Tx, vout uint32, descriptor string, branch, index uint32) *pb.ScriptMatched {
	m := want.Paid(tx, vout)
	m.DescriptorMatches = []*pb.DescriptorMatch{{Descriptor_: descriptor, Branch: branch, DerivationIndex: index}}
	return m
}

func (s scene) descriptorWindow(t *testing.T) {
	g, a := s.open(t, watchers, blocksOnly), newAccount(t)
	text := a.descriptor("/<0;1>/*")
	g.Apply(t, &pb.AddDescriptor{Descriptor_: text, GapLimit: 5})
	tx := s.Pay(t, a.output(t, 0, 0), a.output(t, 1, 4), a.output(t, 0, 5), a.output(t, 2, 4))
	g.Expect(t, derived(tx, 0, text, 0, 0), derived(tx, 1, text, 1, 4))

	g.Apply(t, &pb.AddDescriptor{Descriptor_: text, GapLimit: 5, Start: 1})
	block := s.Mine(t)
	g.Expect(t, want.Block(block), want.In(block, derived(tx, 1, text, 1, 4)), want.In(block, derived(tx, 2, text, 0, 5)))
	s.quiet(t, g)
}

func (s scene) descriptorOwners(t *testing.T) {
	g, a := s.open(t, watchers, blocksOnly), newAccount(t)
	text, output := a.descriptor("/1/*"), a.output(t, 1, 2)
	hash := chain.HashScript(output.PkScript)
	add, remove := &pb.AddScripts{Scripthashes: [][]byte{hash[:]}}, &pb.RemoveScripts{Scripthashes: [][]byte{hash[:]}}

	g.Apply(t, add)
	g.Apply(t, &pb.AddDescriptor{Descriptor_: text, GapLimit: 3})
	g.Apply(t, remove)
	g.Expect(t, derived(s.Pay(t, output), 0, text, 0, 2))

	g.Apply(t, add)
	g.Apply(t, &pb.RemoveDescriptor{Descriptor_: text})
	g.Expect(t, want.Paid(s.Pay(t, output), 0))

	g.Apply(t, remove)
	s.Pay(t, output)
	s.quiet(t, g)
}
