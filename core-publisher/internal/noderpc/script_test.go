package noderpc

import (
	"encoding/hex"
	"strings"
	"testing"
)

func TestScriptsReadAsCores(t *testing.T) {
	hash, data := strings.Repeat("11", 20), strings.Repeat("22", 100)
	for _, c := range []struct{ script, asm, form string }{
		{"76a914" + hash + "88ac", "OP_DUP OP_HASH160 " + hash + " OP_EQUALVERIFY OP_CHECKSIG", "pubkeyhash"},
		{"51024e73", "1 29518", "anchor"},
		{"6014" + hash, "16 " + hash, "witness_unknown"},
		{"6a5d4c64" + data, "OP_RETURN 13 " + data, "nulldata"},
		{"004f0181b1bb", "0 -1 -1 OP_CHECKLOCKTIMEVERIFY OP_UNKNOWN", "nonstandard"},
		{"7605aa", "OP_DUP [error]", "nonstandard"},
		{"", "", "nonstandard"},
	} {
		script, err := hex.DecodeString(c.script)
		check(t, err)
		if asm, form := disassemble(script, false), scriptType(script); asm != c.asm || form != c.form {
			t.Errorf("%s is %q and %s, want %q and %s", c.script, asm, form, c.asm, c.form)
		}
	}
	if got := disassemble([]byte("\x09\x30\x06\x02\x01\x01\x02\x01\x01\x83"), true); got != "3006020101020101[SINGLE|ANYONECANPAY]" {
		t.Errorf("a signature is %q", got)
	}
}

func FuzzScript(f *testing.F) {
	f.Add([]byte("\x09\x30\x06\x02\x01\x01\x02\x01\x01\x01\x6a\x4c"))
	f.Fuzz(func(t *testing.T, script []byte) {
		input, output := disassemble(script, true), disassemble(script, false)
		if len(strings.Fields(input)) != len(strings.Fields(output)) || (output == "") != (len(script) == 0) || scriptType(script) == "" {
			t.Fatalf("%x is %q or %q", script, input, output)
		}
	})
}
