package descriptor

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/schnorr"
	"github.com/btcsuite/btcd/txscript/v2"
	"pgregory.net/rapid"
)

func payTo(a address.Address, err error) []byte { return must(txscript.PayToAddrScript(must(a, err))) }

func btcdPKH(k *btcec.PublicKey) []byte {
	return payTo(address.NewAddressPubKeyHash(address.Hash160(k.SerializeCompressed()), mainnet))
}

func btcdWPKH(k *btcec.PublicKey) []byte {
	return payTo(address.NewAddressWitnessPubKeyHash(address.Hash160(k.SerializeCompressed()), mainnet))
}

func btcdNestedWPKH(k *btcec.PublicKey) []byte {
	return payTo(address.NewAddressScriptHash(btcdWPKH(k), mainnet))
}

func btcdRawTR(k *btcec.PublicKey) []byte { return must(txscript.PayToTaprootScript(k)) }

func btcdTR(k *btcec.PublicKey) []byte { return btcdRawTR(txscript.ComputeTaprootKeyNoScript(k)) }

// btcdTree is tr(K,{pk(K),pk(HEX2)}).
func btcdTree(k *btcec.PublicKey) []byte {
	leaf := func(k *btcec.PublicKey) txscript.TapLeaf {
		script := txscript.NewScriptBuilder().AddData(schnorr.SerializePubKey(k)).AddOp(txscript.OP_CHECKSIG)
		return txscript.NewBaseTapLeaf(must(script.Script()))
	}
	root := txscript.NewTapBranch(leaf(k), leaf(publicKey(2))).TapHash()
	return btcdRawTR(txscript.ComputeTaprootOutputKey(k, root[:]))
}

// btcdSortedMulti is sh(sortedmulti(1,K,HEX2)).
func btcdSortedMulti(k *btcec.PublicKey) []byte {
	keys := [][]byte{k.SerializeCompressed(), publicKey(2).SerializeCompressed()}
	slices.SortFunc(keys, bytes.Compare)
	script := txscript.NewScriptBuilder().AddInt64(1).AddData(keys[0]).AddData(keys[1]).AddInt64(2).AddOp(txscript.OP_CHECKMULTISIG)
	return payTo(address.NewAddressScriptHash(must(script.Script()), mainnet))
}

func TestScriptsAgreeWithBtcd(t *testing.T) {
	for form, reference := range map[string]func(*btcec.PublicKey) []byte{
		"pkh(KEY)":                    btcdPKH,
		"wpkh(KEY)":                   btcdWPKH,
		"sh(wpkh(KEY))":               btcdNestedWPKH,
		"rawtr(KEY)":                  btcdRawTR,
		"tr(KEY)":                     btcdTR,
		"tr(KEY,{pk(KEY),pk(HEX2)})":  btcdTree,
		"sh(sortedmulti(1,KEY,HEX2))": btcdSortedMulti,
	} {
		t.Run(form, func(t *testing.T) {
			d := parse(t, strings.ReplaceAll(form, "KEY", "[0badf00d/84h/0']XPUB1/7/<4;2>/*"))
			var want []Derived
			for branch, child := range []uint32{4, 2} {
				for index := uint32(10); index < 16; index++ {
					want = append(want, Derived{reference(publicKey(1, 7, child, index)), uint32(branch), index})
				}
			}
			if got := expand(t, d, 10, 6); !reflect.DeepEqual(got, want) {
				t.Errorf("got %x, want %x", got, want)
			}
		})
	}
}

func TestAnyPathAgreesWithBtcd(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		wallet := rapid.Byte().Draw(r, "wallet")
		path := rapid.SliceOfN(rapid.Uint32Max(firstHardenedIndex-1), 1, 3).Draw(r, "path")
		key := xpubOf(wallet)
		for _, child := range path[:len(path)-1] {
			key += fmt.Sprint("/", child)
		}
		got := must(must(Parse("wpkh("+key+"/*)", mainnet)).Expand(t.Context(), path[len(path)-1], 1))
		if want := btcdWPKH(publicKey(wallet, path...)); !bytes.Equal(got[0].Script, want) {
			r.Fatalf("got %x, want %x", got[0].Script, want)
		}
	})
}

func withVersion(version uint32) string {
	return must(must(master(1).Neuter()).CloneWithVersion(binary.BigEndian.AppendUint32(nil, version))).String()
}

func TestBareKeys(t *testing.T) {
	for _, c := range []struct {
		prefix    string
		version   uint32
		reference func(*btcec.PublicKey) []byte
	}{
		{"xpub", versionXpub, btcdPKH}, {"ypub", versionYpub, btcdNestedWPKH}, {"zpub", versionZpub, btcdWPKH},
		{"tpub", versionTpub, btcdPKH}, {"upub", versionUpub, btcdNestedWPKH}, {"vpub", versionVpub, btcdWPKH},
	} {
		key := withVersion(c.version)
		if !strings.HasPrefix(key, c.prefix) {
			t.Errorf("version %x gives %s, not a %s", c.version, key, c.prefix)
		}
		want := []Derived{{c.reference(publicKey(1, 0, 5)), 0, 5}, {c.reference(publicKey(1, 1, 5)), 1, 5}}
		if got := expand(t, parse(t, key), 5, 1); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %x, want %x", c.prefix, got, want)
		}
	}
}

func TestAKeysVersionMeansNothingInsideADescriptor(t *testing.T) {
	for prefix, version := range map[string]uint32{
		"tpub": versionTpub, "ypub": versionYpub, "zpub": versionZpub, "upub": versionUpub, "vpub": versionVpub,
		"Ypub": versionMultisigYpub, "Zpub": versionMultisigZpub, "Upub": versionMultisigUpub, "Vpub": versionMultisigVpub,
	} {
		key := withVersion(version)
		if !strings.HasPrefix(key, prefix) {
			t.Errorf("version %x gives %s, not a %s", version, key, prefix)
		}
		for _, form := range []string{"pkh(XPUB1/0/*)", "tr([0badf00d]XPUB1)", "wsh(sortedmulti(2,XPUB1/**,XPUB2/**))"} {
			wantSameScripts(t, strings.ReplaceAll(form, "XPUB1", key), form)
		}
	}
}

func wantSameScripts(t *testing.T, text, equivalent string) {
	t.Helper()
	if got, want := expand(t, parse(t, text), 3, 2), expand(t, parse(t, equivalent), 3, 2); !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %x, want %x", text, got, want)
	}
}

func TestDoubleStar(t *testing.T) {
	for _, text := range []string{"wpkh(XPUB1/**)", "wpkh(XPUB1/5/**)", "wsh(multi(1,XPUB1/**,XPUB1/<2;3>/*,XPUB2/*))"} {
		wantSameScripts(t, text, strings.ReplaceAll(text, "/**", "/<0;1>/*"))
	}
}

func TestCombo(t *testing.T) {
	var want []Derived
	for branch := range uint32(2) {
		for index := uint32(8); index < 10; index++ {
			k := publicKey(1, branch, index)
			bare := payTo(address.NewAddressPubKey(k.SerializeCompressed(), mainnet))
			for _, script := range [][]byte{bare, btcdPKH(k), btcdWPKH(k), btcdNestedWPKH(k)} {
				want = append(want, Derived{script, branch, index})
			}
		}
	}
	if got := expand(t, parse(t, "combo(XPUB1/**)"), 8, 2); !reflect.DeepEqual(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}

	want = slices.Concat(expand(t, parse(t, "pk(UNCOMPRESSED)"), 0, 1), expand(t, parse(t, "pkh(UNCOMPRESSED)"), 0, 1))
	if got := expand(t, parse(t, "combo(UNCOMPRESSED)"), 0, 1); !reflect.DeepEqual(got, want) {
		t.Errorf("with an uncompressed key: got %x, want %x", got, want)
	}
}

func TestWindow(t *testing.T) {
	const last = firstHardenedIndex - 1
	for _, c := range []struct {
		name, text   string
		start, count uint32
		scripts      int
		refusal      string
	}{
		{"0 acts as 1", "wpkh(XPUB1/*)", 9, 0, 1, ""},
		{"the largest", "wpkh(XPUB1/*)", 0, MaxWindow, MaxWindow, ""},
		{"too large", "wpkh(XPUB1/*)", 0, MaxWindow + 1, 0, "the limit is 1000"},
		{"up to the last index", "wpkh(XPUB1/*)", last - 1, 2, 2, ""},
		{"into hardened keys", "wpkh(XPUB1/*)", last, 2, 0, "hardened keys begin"},
		{"around 2^32", "wpkh(XPUB1/*)", math.MaxUint32, 2, 0, "hardened keys begin"},
		{"no wildcard", "wpkh(HEX1)", math.MaxUint32, math.MaxUint32, 1, ""},
		{"no wildcard, two branches", "wpkh(XPUB1/<0;1>)", 7, 20, 2, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := parse(t, c.text).Expand(t.Context(), c.start, c.count)
			if c.refusal != "" {
				wantError(t, err, c.refusal)
			} else if err != nil || len(got) != c.scripts || got[0].Index != c.start {
				t.Errorf("got %d scripts and the error %v, want %d from index %d", len(got), err, c.scripts, c.start)
			}
		})
	}
}

// keyList returns n different keys, each followed by path.
func keyList(n int, path string) string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("XPUB1/%d%s", i, path)
	}
	return strings.Join(keys, ",")
}

func fullTree(depth int, leaf string) string {
	for range depth {
		leaf = "{" + leaf + "," + leaf + "}"
	}
	return leaf
}

// costly has descriptors that are dear in different ways.
var costly = map[string]string{
	"many keys":    "tr(HEX1,multi_a(1," + keyList(400, "/<0;1>/*") + "))",
	"long scripts": "tr(XPUB1/<0;1>/*," + fullTree(9, "pkh(XONLY)") + ")",
	"large musig":  "tr(musig(" + keyList(400, "/**") + "))",
	"many leaves":  "tr(XPUB1/<0;1>/*," + fullTree(12, "0") + ")",
}

func largestWindow(d *Descriptor) (count uint32) {
	for d.CheckWindow(0, count+1) == nil {
		count++
	}
	return count
}

func TestWorkLimit(t *testing.T) {
	// An Expand that began its work would report the context instead.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, text := range costly {
		t.Run(name, func(t *testing.T) {
			d := parse(t, text)
			_, err := d.Expand(ended, 0, MaxWindow)
			wantError(t, err, fmt.Sprint("a window of at most ", largestWindow(d)))
		})
	}
	t.Run("long paths", func(t *testing.T) {
		d := parse(t, "tr(HEX1,multi_a(1,"+keyList(101, "/<0;1>"+strings.Repeat("/0", 250))+"))")
		_, err := d.Expand(ended, 0, 1)
		wantError(t, err, "paths alone")
	})
	t.Run("the largest multisig gets a full window", func(t *testing.T) {
		if got := largestWindow(parse(t, "wsh(sortedmulti(2,"+keyList(20, "/<0;1>/*")+"))")); got != MaxWindow {
			t.Errorf("the largest window is %d", got)
		}
	})
}

// stepCounter counts the steps of an expansion, each of which first asks whether to go on.
type stepCounter struct {
	context.Context
	steps int
}

func (c *stepCounter) Err() error {
	c.steps++
	return c.Context.Err()
}

func TestPartsCostNoMoreThanTheWhole(t *testing.T) {
	d := parse(t, "combo(XPUB1/1/2/3/**)")
	whole, parts := &stepCounter{Context: t.Context()}, &stepCounter{Context: t.Context()}
	want := must(d.Expand(whole, 7, 10))
	var got []Derived
	var indexes []int
	for e := must(d.Begin(7, 10)); !e.Done(); {
		part := must(e.Next(parts, 6))
		got, indexes = append(got, part...), append(indexes, len(part)/4)
	}
	if !reflect.DeepEqual(got, want) || parts.steps != whole.steps {
		t.Errorf("got %x in %d steps, want %x in %d", got, parts.steps, want, whole.steps)
	}
	// A branch's path takes four units of the part that begins it.
	if want := []int{2, 6, 2, 6, 4}; !slices.Equal(indexes, want) {
		t.Errorf("the parts have %v indexes, want %v", indexes, want)
	}
}

func TestLongPathsAreFollowedOneKeyAtATime(t *testing.T) {
	path := strings.Repeat("/0", 100)
	e, parts := must(parse(t, "wsh(multi(1,XPUB1"+path+",XPUB2"+path+"))").Begin(0, 1)), 0
	for ; !e.Done(); parts++ {
		must(e.Next(t.Context(), 25))
	}
	if parts != 3 {
		t.Errorf("two paths and a script took %d parts", parts)
	}
}

func TestExpandStopsWithItsContext(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := parse(t, "wpkh(XPUB1/*)").Expand(ended, 0, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestExpansionsShareNothing(t *testing.T) {
	for _, text := range []string{"raw(6a0100)", "rawtr(XONLY)", "tr(XPUB1/*,sortedmulti_a(1,XPUB2/*,HEX1))"} {
		d, want := parse(t, text), expand(t, parse(t, text), 0, 3)
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				got, err := d.Expand(t.Context(), 0, 3)
				if err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("%s: got %x and the error %v, want %x", text, got, err, want)
					return
				}
				clear(got[0].Script)
			})
		}
		group.Wait()
	}
}

// BenchmarkLargestWindow shows that MaxWork bounds the time, however a descriptor spends it.
func BenchmarkLargestWindow(b *testing.B) {
	run := func(name, text string) {
		b.Run(name, func(b *testing.B) {
			d := parse(b, text)
			count := largestWindow(d)
			for b.Loop() {
				expand(b, d, 0, count)
			}
		})
	}
	run("wallet", "wpkh(XPUB1/<0;1>/*)")
	for name, text := range costly {
		run(name, text)
	}
}
