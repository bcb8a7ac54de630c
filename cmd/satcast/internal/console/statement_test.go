package console

import "testing"

func TestALabelIsNeverAFormula(t *testing.T) {
	for label, want := range map[string]string{
		"rent, March - April": "rent, March - April",
		"=1+1":                "'=1+1",
		" +1":                 "' +1",
		"-2":                  "'-2",
		"@SUM(A1)":            "'@SUM(A1)",
		"a\n=1\t=2":           `a\u000a=1\u0009=2`,
		"＝1":                  "'＝1",
		`a;=1;"@b`:            `a;'=1;'"@b`,
	} {
		if got := asText(label); got != want {
			t.Errorf("%s became %s, want %s", label, got, want)
		}
	}
}
