package bitcoin

import (
	"bytes"
	"encoding/binary"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/address/v2/base58"
	"github.com/btcsuite/btcd/address/v2/bech32"
	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/descriptor"
)

// Everything here is compared with btcd or with the gateway's own parsers.

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	os.Exit(m.Run())
}

func someBytes(t *rapid.T, least, most int) []byte {
	return rapid.SliceOfN(rapid.Byte(), least, most).Draw(t, "bytes")
}

func agreeOnAddress(t rapid.TB, address string) {
	var want []byte
	for _, params := range []*chaincfg.Params{&chaincfg.MainNetParams, &chaincfg.TestNet3Params, &chaincfg.RegressionNetParams} {
		if script, err := descriptor.AddressScript(address, params); err == nil {
			want = script
		}
	}
	if got, _, err := AddressScript(address); !bytes.Equal(got, want) || (err == nil) != (want != nil) {
		t.Fatalf("%q gives %x and %v, want %x", address, got, err, want)
	}
}

func TestAddresses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{20, 20, 32, 1, 2, 21, 40, 41}).Draw(t, "size")
		program := someBytes(t, size, size)
		digits, _ := bech32.ConvertBits(program, 8, 5, true)
		digits = append([]byte{rapid.ByteRange(0, 17).Draw(t, "version")}, digits...)
		prefix := rapid.SampledFrom([]string{"bc", "tb", "bcrt", "ltc"}).Draw(t, "prefix")
		old, _ := bech32.Encode(prefix, digits)
		modern, _ := bech32.EncodeM(prefix, digits)
		padded, _ := bech32.EncodeM(prefix, append(digits, rapid.ByteRange(0, 1).Draw(t, "padding")))
		legacy := base58.CheckEncode(program, rapid.SampledFrom([]byte{0, 5, 0x6f, 0xc4, 0x30}).Draw(t, "type"))
		for _, a := range []string{old, modern, padded, legacy} {
			at := rapid.IntRange(0, len(a)-1).Draw(t, "at")
			for _, variant := range []string{a, strings.ToUpper(a), a[:at] + strings.ToUpper(a[at:]), a[:at] + "q" + a[at+1:], a[:at]} {
				agreeOnAddress(t, variant)
			}
		}
	})
}

func FuzzAddressScript(f *testing.F) {
	for _, seed := range []string{"bc1pfeessrawgf", "1111111111111111111114oLvT2", "BC1QW508D6QEJXTDG4Y5R3ZARVARY0C5XW7\u212aV8F3T4", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) { agreeOnAddress(t, address) })
}

const xpub = "xpub661MyMwAqRbcFtXgS5sYJABqqG9YLmC4Q1Rdap9gSE8NqtwybGhePY2gZ29ESFjqJoCu1Rupje8YtGqsefD265TMg7usUDFdp6W1EGMcet8"

func withVersion(version uint32) string {
	key := base58.Decode(xpub)[:78]
	binary.BigEndian.PutUint32(key, version)
	return base58.CheckEncode(key[1:], key[0])
}

func FuzzRanged(f *testing.F) {
	const point = "0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
	seeds := []string{
		"wpkh([d34db33f/84h/0'/0h]K/<0;1>/*)", "tr(K/*)", "tr(" + point + ",{pk(K/1/*),pk(K/2)})", "wpkh(K/0/1)", "pk(" + point + ")",
		"tr(musig(K/1,[d34db33f]K/2)/**)", "rawtr(musig(" + point + ",[d34db33f]K/**,K/*))", "tr(" + point + ",pk(musig(K/1,K/2)/0/*))",
		"tr(musig(K/1,K/2)/3)", "sh(or_i(pk(K/**),pkh(K/**)))",
		"wsh(sortedmulti(2,[00000001]" + point + ",K/0,[d34db33f]K/1/*))", "raw(deadbeef)#89f8spxm",
		"sh(multi(2,[00000000/111'/222]xpub6ERApfZwUNrhLCkDtcHTcxd75RbzS1ed54G1LkBUHQVHQKqhMkhgbmJbZRkrgZw4koxb5JaHWkY4ALHY2grBGRjaDMzQLcgJvLJuZZvRcEL," +
			"xpub68NZiKmJWnxxS6aaHmn81bvJeTESw724CRDs6HbuccFQN9Ku14VQrADWgqbhhTHBaohPX4CjNLf9fq9MYo6oDaPPLPxSb7gwQN3ih19Zm4Y/0))#tjg09x5t",
		"wpkh([d34db33f/84h/0h/0h]xpub6DJ2dNUysrn5Vt36jH2KLBT2i1auw1tTSSomg8PhqNiUtx8QX2SvC9nrHu81fT41fvDUnhMjEzQgXnQjKEu3oaqMSzhSrHMxyyoEAmUHQbY/0/*)#cjjspncu",
	}
	for _, version := range []uint32{0x0488b21e, 0x043587cf, 0x049d7cb2, 0x044a5262, 0x04b24746, 0x045f1cf6} {
		seeds = append(seeds, withVersion(version), "combo("+withVersion(version)+"/**)")
	}
	for _, version := range []uint32{0x0295b43f, 0x02aa7ed3, 0x024289ef, 0x02575483} {
		seeds = append(seeds, "wsh(multi(1,[d34db33f/48h]"+withVersion(version)+"/**))")
	}
	for _, seed := range seeds {
		seed = strings.NewReplacer("K/", xpub+"/").Replace(seed)
		if _, err := descriptor.Parse(seed, &chaincfg.MainNetParams); err != nil {
			f.Fatalf("%s: %v", seed, err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := descriptor.Parse(text, &chaincfg.MainNetParams); err == nil && (HoldsPrivateKey(text) || Ranged(text) != d.Ranged()) {
			t.Fatalf("%s is taken for a secret, or is not taken to be ranged=%t", text, d.Ranged())
		}
	})
}

func TestPrivateKeysAreSpotted(t *testing.T) {
	secret := bytes.Repeat([]byte{1}, 33)
	for _, key := range []string{base58.CheckEncode(secret, 0x80), base58.CheckEncode(secret[1:], 0xef), withVersion(0x0488ade4), withVersion(0x045f18bc)} {
		if !HoldsPrivateKey(key) || !HoldsPrivateKey("wpkh([d34db33f]"+key+"/0/*)") {
			t.Errorf("%s was missed", key)
		}
	}
}

func TestCurve(t *testing.T) {
	var last, beyond [32]byte
	btcec.S256().N.FillBytes(beyond[:])
	last = beyond
	last[31]--
	if ValidSecret([32]byte{}) || ValidSecret(beyond) || !ValidSecret(last) {
		t.Error("the range of secrets is wrong")
	}
	rapid.Check(t, func(t *rapid.T) {
		random := [32]byte(someBytes(t, 32, 32))
		secret := rapid.SampledFrom([][32]byte{random, random, last, {31: 1}, {31: 2}, {31: 3}}).Draw(t, "secret")
		if _, want := btcec.PrivKeyFromBytes(secret[:]); ValidSecret(secret) && PublicKey(secret) != [33]byte(want.SerializeCompressed()) {
			t.Fatalf("the public key of %x is wrong", secret)
		}
		x := rapid.SampledFrom([][]byte{random[:], bytes.Repeat([]byte{0xff}, 32)}).Draw(t, "x")
		key := append([]byte{rapid.ByteRange(1, 4).Draw(t, "format")}, x...)
		if _, err := btcec.ParsePubKey(key); OnCurve([33]byte(key)) != (err == nil) {
			t.Fatalf("%x: %v", key, err)
		}
	})
}

// agreeOnTx has nothing to compare unless btcd would write the same bytes.
func agreeOnTx(t rapid.TB, raw []byte) {
	got, err := ParseTx(raw)
	var msg wire.MsgTx
	var again bytes.Buffer
	if msg.Deserialize(bytes.NewReader(raw)) != nil || msg.Serialize(&again) != nil || !bytes.Equal(again.Bytes(), raw) {
		return
	}
	want := &Tx{ID: msg.TxHash()}
	for _, in := range msg.TxIn {
		want.Inputs = append(want.Inputs, Input{in.PreviousOutPoint.Hash, in.PreviousOutPoint.Index})
	}
	for _, out := range msg.TxOut {
		want.Outputs = append(want.Outputs, Output{uint64(out.Value), out.PkScript})
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%x gives %v and %v, want %v", raw, got, err, want)
	}
	for _, other := range [][]byte{raw[:len(raw)-1], raw[:len(raw)/2], append(again.Bytes(), 0)} {
		if _, err := ParseTx(other); err == nil {
			t.Fatalf("%x was parsed", other)
		}
	}
}

func TestTransactions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		script := func() []byte {
			return bytes.Repeat([]byte{0x51}, rapid.SampledFrom([]int{0, 22, 252, 253, 65_536}).Draw(t, "size"))
		}
		msg := wire.NewMsgTx(2)
		for i := range rapid.Uint32Range(1, 3).Draw(t, "inputs") {
			witness := make([][]byte, rapid.IntRange(0, 2).Draw(t, "witness"))
			for j := range witness {
				witness[j] = script()
			}
			msg.AddTxIn(wire.NewTxIn(&wire.OutPoint{Hash: [32]byte(someBytes(t, 32, 32)), Index: i}, script(), witness))
			msg.AddTxOut(wire.NewTxOut(rapid.Int64Min(0).Draw(t, "amount"), script()))
		}
		var raw bytes.Buffer
		_ = msg.Serialize(&raw) // a buffer takes anything
		agreeOnTx(t, raw.Bytes())
	})
}

func FuzzParseTx(f *testing.F) {
	var coinbase bytes.Buffer
	_ = chaincfg.MainNetParams.GenesisBlock.Transactions[0].Serialize(&coinbase) // a buffer takes anything
	f.Add(coinbase.Bytes())
	f.Add(bytes.Repeat([]byte{0xff}, 20))
	f.Fuzz(func(t *testing.T, raw []byte) { agreeOnTx(t, raw) })
}
