package tomlfile

import (
	"maps"
	"strings"
	"testing"
)

// Z and é stand for parts of a secret.
var badLines = map[string]string{
	"a\u00a0= 1":             "no-break space (U+00A0)",
	"a =\u00a01":             "no-break space",
	"\u00a0a = 1":            "no-break space",
	"a = 'Z'\u00a0":          "no-break space",
	"a = 1\u202f000":         "no-break space (U+202F)",
	"a = ['Z',\u00a0'Z']":    "no-break space",
	"[[a]]\u00a0":            "no-break space",
	"a =\u20031":             "special space",
	"\u200ba = 1":            "invisible character (U+200B)",
	"\ufeffa = 1":            "invisible character (U+FEFF)",
	"a = “Z”":                "curly quote",
	"a–b = 1":                "long dash",
	"a=tcp://Z:1":            "needs quotes, unless it is a plain number, a date, true or false: write a = '…'",
	"a=127.0.0.1:1":          "needs quotes",
	"a=Z":                    "needs quotes",
	"a=éZ":                   "needs quotes",
	"a=1Z":                   "needs quotes",
	"a=007":                  "needs quotes",
	"a=1e999":                "needs quotes",
	"a=99999999999999999999": "needs quotes",
	"a=#Z":                   "missing, or needs quotes",
	"a = 1\rb = 2":           "CR alone",
	"a=\r":                   "missing",
	"a=[::1]:1":              "text needs quotes",
	`a="C:\Z"`:               "single quotes",
	`a="Z`:                   "string",
	`a="Z"Z`:                 "expected newline",
	`a=["Z" Z]`:              "expected",
	"first = 2":              "first is given twice",
	"[[first]]":              "taken above",
	"Z":                      "KEY = VALUE",
	"a: Z":                   "KEY = VALUE",
	"; Z":                    "KEY = VALUE",
	"Z1Z1==":                 "write KEY = ",
}

func TestAnErrorGivesTheLineAndTheCauseAndNoValue(t *testing.T) {
	for line, want := range badLines {
		_, err := Decode([]byte("first = 1\n"+line+"\n"), new(map[string]any))
		if err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || !strings.Contains(err.Error(), want) || strings.ContainsAny(err.Error(), "ZéÂÃ") {
			t.Errorf("%q gave %v, want %q", line, err, want)
		}
	}
}

func TestLiterals(t *testing.T) {
	d, err := Decode([]byte("\ufeff# a\na=0x1#b\n'b' = true # c\nc='d'\nd=[1]\n[e]\na=2"), new(map[string]any))
	want := map[string]Literal{"a": {"0x1", true}, "b": {"true", false}, "c": {"'d'", false}, "d": {}}
	if got := d.Literals(); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzDecode(f *testing.F) {
	for line := range badLines {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var values map[string]any
		d, err := Decode(data, &values)
		if err != nil {
			if len(err.Error()) > 200 {
				t.Errorf("got %v", err)
			}
			return
		}
		for key := range d.Literals() {
			if values[key] == nil {
				t.Errorf("%q is no key of %v", key, values)
			}
		}
	})
}
