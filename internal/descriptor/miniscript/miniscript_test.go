package miniscript

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/txscript/v2"

	"github.com/satcast/satcast/internal/descriptor/syntax"
)

// The tests name a key by a word, and its bytes are that word padded to the size of a key.
func keyBytes(name string) []byte { return fmt.Appendf(nil, "%33s", name) }

var (
	hashes = strings.NewReplacer("H32", strings.Repeat("87", 32), "H20", strings.Repeat("87", 20))
	// names undoes keyBytes and hashes in a disassembly.
	names = strings.NewReplacer(
		hex.EncodeToString(keyBytes("A")), "A", hex.EncodeToString(keyBytes("B")), "B", hex.EncodeToString(keyBytes("C")), "C",
		hex.EncodeToString(address.Hash160(keyBytes("A"))), "#A",
		strings.Repeat("87", 32), "H32", strings.Repeat("87", 20), "H20", "OP_", "")
)

func compile(text string, context Context) ([]byte, error) {
	root, err := syntax.Parse(hashes.Replace(text))
	if err != nil {
		return nil, err
	}
	var keys [][]byte
	index := map[string]int{}
	template, err := Compile(root, context, func(n *syntax.Node, _ Context) (Key, error) {
		if _, ok := index[n.Text]; !ok {
			index[n.Text] = len(keys)
			keys = append(keys, keyBytes(n.Text))
		}
		return Key{Index: index[n.Text], Size: 33}, nil
	})
	if err != nil {
		return nil, err
	}
	script := template.Script(keys)
	if len(script) != template.size {
		return nil, fmt.Errorf("the script is %d bytes, but was counted as %d", len(script), template.size)
	}
	return script, nil
}

func TestScripts(t *testing.T) {
	for context, cases := range map[Context]map[string]string{
		WSH: {
			"pk(A)":                 "A CHECKSIG",
			"c:pk_h(A)":             "DUP HASH160 #A EQUALVERIFY CHECKSIG",
			"multi(2,C,A,A)":        "2 C A A 3 CHECKMULTISIG",
			"sortedmulti(2,C,A,B)":  "2 A B C 3 CHECKMULTISIG",
			"tv:multi(1,A)":         "1 A 1 CHECKMULTISIGVERIFY 1",
			"and_b(pk(A),a:pk(B))":  "A CHECKSIG TOALTSTACK B CHECKSIG FROMALTSTACK BOOLAND",
			"and_n(pk(A),pk(B))":    "A CHECKSIG NOTIF 0 ELSE B CHECKSIG ENDIF",
			"or_b(pk(A),s:pk(B))":   "A CHECKSIG SWAP B CHECKSIG BOOLOR",
			"t:or_c(pk(A),v:pk(B))": "A CHECKSIG NOTIF B CHECKSIGVERIFY ENDIF 1",
			"or_d(pk(A),pk(B))":     "A CHECKSIG IFDUP NOTIF B CHECKSIG ENDIF",
			"or_i(pk(A),pk(B))":     "IF A CHECKSIG ELSE B CHECKSIG ENDIF",
			"l:pk(A)":               "IF 0 ELSE A CHECKSIG ENDIF",
			"u:pk(A)":               "IF A CHECKSIG ELSE 0 ENDIF",
			"jn:pk(A)":              "SIZE 0NOTEQUAL IF A CHECKSIG 0NOTEQUAL ENDIF",

			"andor(pk(A),pk(B),pk(C))":            "A CHECKSIG NOTIF C CHECKSIG ELSE B CHECKSIG ENDIF",
			"thresh(2,pk(A),s:pk(B),s:pk(C))":     "A CHECKSIG SWAP B CHECKSIG ADD SWAP C CHECKSIG ADD 2 EQUAL",
			"and_v(v:pk(A),dv:older(16))":         "A CHECKSIGVERIFY DUP IF 16 CHECKSEQUENCEVERIFY VERIFY ENDIF",
			"and_v(v:pk(A),older(17))":            "A CHECKSIGVERIFY 11 CHECKSEQUENCEVERIFY",
			"and_v(v:pk(A),after(128))":           "A CHECKSIGVERIFY 8000 CHECKLOCKTIMEVERIFY",
			"and_v(v:pk(A),after(2147483647))":    "A CHECKSIGVERIFY ffffff7f CHECKLOCKTIMEVERIFY",
			"and_v(v:sha256(H32),pk(A))":          "SIZE 20 EQUALVERIFY SHA256 H32 EQUALVERIFY A CHECKSIG",
			"and_v(v:hash256(H32),pk(A))":         "SIZE 20 EQUALVERIFY HASH256 H32 EQUALVERIFY A CHECKSIG",
			"and_v(v:ripemd160(H20),pk(A))":       "SIZE 20 EQUALVERIFY RIPEMD160 H20 EQUALVERIFY A CHECKSIG",
			"and_v(v:pk(A),hash160(H20))":         "A CHECKSIGVERIFY SIZE 20 EQUALVERIFY HASH160 H20 EQUAL",
			"and_v(v:and_v(v:pk(A),1),pk(B))":     "A CHECKSIGVERIFY 1 VERIFY B CHECKSIG",
			"c:and_v(v:pk(A),pk_k(B))":            "A CHECKSIGVERIFY B CHECKSIG",
			"and_v(v:older(4194305),l:pk(A))":     "010040 CHECKSEQUENCEVERIFY VERIFY IF 0 ELSE A CHECKSIG ENDIF",
			"and_v(v:after(500000000),c:pk_k(A))": "0065cd1d CHECKLOCKTIMEVERIFY VERIFY A CHECKSIG",
		},
		Tapscript: {
			"tv:multi_a(2,B,A)":      "B CHECKSIG A CHECKSIGADD 2 NUMEQUALVERIFY 1",
			"sortedmulti_a(1,C,B,A)": "A CHECKSIG B CHECKSIGADD C CHECKSIGADD 1 NUMEQUAL",

			"thresh(2,pk(A),sdv:older(1))": "A CHECKSIG SWAP DUP IF 1 CHECKSEQUENCEVERIFY VERIFY ENDIF ADD 2 EQUAL",
		},
	} {
		for text, want := range cases {
			wantListing(t, text, context, want)
			if context == WSH {
				wantListing(t, text, SH, want)
			}
		}
	}
}

func wantListing(t *testing.T, text string, context Context, want string) {
	t.Helper()
	script, err := compile(text, context)
	listing, _ := txscript.DisasmString(script)
	if got := names.Replace(listing); err != nil || got != want {
		t.Errorf("%s in context %d: got %q and the error %v, want %q", text, context, got, err, want)
	}
}

func wantRefused(t *testing.T, text string, context Context, cause string) {
	t.Helper()
	if _, err := compile(text, context); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("%.80s: got the error %v, want one that says %q", text, err, cause)
	}
}

func TestRefusals(t *testing.T) {
	for cause, texts := range map[string][]string{
		"must have type B":            {"pk_k(A)", "v:pk(A)", "a:pk(A)"},
		"unknown miniscript wrapper":  {"x:pk(A)"},
		"wrappers before ':'":         {":pk(A)"},
		"unknown script expression":   {"n:n:pk(A)", "{0,0}", "A"},
		"must be a whole script":      {"n:sortedmulti(1,A)"},
		"allowed only inside tr":      {"multi_a(1,A)"},
		"wrong number of arguments":   {"pk", "pk(A,B)", "0(A)", "1(A)", "older(1,2)", "sha256(H32,H32)", "or_i(0)", "andor(0,0)"},
		"a timelock must be":          {"older(0)", "after(2147483648)", "after(+1)", "older(1(1))"},
		"the threshold must be":       {"multi(0,A)", "multi(2,A)", "thresh(2,pk(A))"},
		"at least one more argument":  {"multi(1)", "thresh"},
		"expected a hash of 64":       {"sha256(H20)", "hash256(H32(1))"},
		"expected a hash of 40":       {"hash160(H32)"},
		"wrapper a":                   {"a:pk_k(A)"},
		"wrapper s":                   {"s:pkh(A)"},
		"wrapper c":                   {"c:pk(A)"},
		"wrapper d":                   {"dv:pk(A)", "d:older(1)"},
		"wrapper v":                   {"v:pk_k(A)"},
		"wrapper j":                   {"j:older(1)"},
		"wrapper n":                   {"n:pk_k(A)"},
		"expected V, then B, K or V":  {"and_v(pk(A),pk(B))", "and_v(v:pk(A),a:pk(B))"},
		"expected B, then W":          {"and_b(pk(A),pk(B))"},
		"expected Bd, then Wd":        {"or_b(pk(A),a:older(1))"},
		"expected Bdu, then V":        {"or_c(pk(A),pk(B))"},
		"expected Bdu, then B":        {"or_d(older(1),pk(A))"},
		"expected two of one type":    {"or_i(pk(A),v:pk(B))"},
		"expected Bdu, then two":      {"andor(pk(A),pk(B),v:pk(C))"},
		"expected Bdu, then only Wdu": {"thresh(1,pk(A),pk(B))", "thresh(2,pk(A),sdv:older(1))"},
	} {
		for _, text := range texts {
			wantRefused(t, text, WSH, cause)
		}
	}
	wantRefused(t, "multi(1,A)", Tapscript, "not allowed inside tr")
	wantRefused(t, "n:pk(A)", Bare, "miniscript is allowed only inside sh, wsh and tr")
	wantRefused(t, "v:pk(A)", SH, "must have type B")
	wantRefused(t, "thresh(2,pk(A),sdv:older(1))", SH, "expected Bdu, then only Wdu")
}

func TestAScriptNeedNotBeSafe(t *testing.T) {
	for text, want := range map[string]string{
		// No signature.
		"1":                    "1",
		"or_d(pk(A),older(1))": "A CHECKSIG IFDUP NOTIF 1 CHECKSEQUENCEVERIFY ENDIF",
		// A repeated key.
		"and_v(v:pk(A),pkh(A))": "A CHECKSIGVERIFY DUP HASH160 #A EQUALVERIFY CHECKSIG",
		// Malleable.
		"or_i(older(1),older(2))":       "IF 1 CHECKSEQUENCEVERIFY ELSE 2 CHECKSEQUENCEVERIFY ENDIF",
		"or_b(sha256(H32),s:pk(A))":     "SIZE 20 EQUALVERIFY SHA256 H32 EQUAL SWAP A CHECKSIG BOOLOR",
		"t:or_c(sha256(H32),v:pk(A))":   "SIZE 20 EQUALVERIFY SHA256 H32 EQUAL NOTIF A CHECKSIGVERIFY ENDIF 1",
		"andor(sha256(H32),pk(A),1)":    "SIZE 20 EQUALVERIFY SHA256 H32 EQUAL NOTIF 1 ELSE A CHECKSIG ENDIF",
		"thresh(2,pk(A),s:sha256(H32))": "A CHECKSIG SWAP SIZE 20 EQUALVERIFY SHA256 H32 EQUAL ADD 2 EQUAL",
		// A height and a time at once.
		"and_v(v:after(1),after(500000000))": "1 CHECKLOCKTIMEVERIFY VERIFY 0065cd1d CHECKLOCKTIMEVERIFY",
		"and_b(older(1),a:older(4194305))":   "1 CHECKSEQUENCEVERIFY TOALTSTACK 010040 CHECKSEQUENCEVERIFY FROMALTSTACK BOOLAND",
		// More operations than a spend may have.
		strings.Repeat("n", 202) + ":1": "1" + strings.Repeat(" 0NOTEQUAL", 202),
	} {
		for _, context := range []Context{SH, WSH, Tapscript} {
			wantListing(t, text, context, want)
		}
	}
}

func TestSizeLimits(t *testing.T) {
	multi := func(prefix string, n int) string {
		text := "multi(1"
		for i := range n {
			text += fmt.Sprint(",", prefix, i)
		}
		return text + ")"
	}
	oneMulti := func(n int) string { return multi("K", n) }
	for _, c := range []struct {
		context Context
		most    int
		build   func(n int) string
		refusal string
	}{
		{Bare, 3, oneMulti, "3 are allowed"},
		{SH, 15, oneMulti, "sh allows 520"},
		{WSH, 20, oneMulti, "20 are allowed"},
		{SH, 520, func(n int) string { return strings.Repeat("n", n-1) + ":1" }, "sh allows 520"},
		{WSH, 5, func(n int) string {
			text := multi("K", n)
			for _, prefix := range []string{"A", "B", "C", "D", "E"} {
				text = "and_v(v:" + multi(prefix, 20) + "," + text + ")"
			}
			return text
		}, "wsh allows 3600"},
	} {
		if _, err := compile(c.build(c.most), c.context); err != nil {
			t.Errorf("%s: at the limit: %v", c.refusal, err)
		}
		wantRefused(t, c.build(c.most+1), c.context, c.refusal)
	}
}
