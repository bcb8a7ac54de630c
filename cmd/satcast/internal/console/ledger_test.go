package console

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/item"
)

func TestAnImportIsDividedByEachLimit(t *testing.T) {
	const (
		key   = "zpub6rFR7y4Q2AijBEqTUquhVz398htDFrtymD9xYYfG1m4wAcvPhXNfE3EfH1r1ADqtfSdVCToUG868RvUUkgDKf31mGDtKsAYz2oz2AGutZYs"
		ample = 1 << 30
	)
	txid := func(n int) string { return fmt.Sprintf("%064x", n) }
	list, err := item.Read([]string{txid(1), txid(2), key, txid(3), txid(4)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	// At a gap of 20, the wallet has 40 scripts.
	for limit, want := range map[load][]int{
		{44, ample, ample}:  {5},
		{43, ample, ample}:  {4, 1},
		{41, ample, ample}:  {2, 2, 1},
		{2, ample, ample}:   {2, 1, 2},
		{ample, 39, ample}:  {2, 1, 2},
		{ample, ample, 127}: {1, 1, 1, 1, 1},
	} {
		parts, err := divide(list.Items, &chaincfg.MainNetParams, 20, limit)
		var got []int
		for _, part := range parts {
			got = append(got, len(part))
		}
		whole := slices.EqualFunc(slices.Concat(parts...), list.Items, func(a, b item.Item) bool { return a.Text == b.Text })
		if err != nil || !whole || !slices.Equal(got, want) {
			t.Errorf("%+v gave parts of %v and %v, want %v", limit, got, err, want)
		}
	}
	if _, err := divide(list.Items, &chaincfg.MainNetParams, 100_001, partLimit); err == nil || !strings.HasPrefix(err.Error(), "argument 3: ") {
		t.Errorf("a wallet that fits no add gave %v", err)
	}
}

func TestAJSONLineKeepsALabelAndCannotSteerATerminal(t *testing.T) {
	const label = "é<\x1b[2J\x7f\u009b\u202e\n\\"
	var line strings.Builder
	if err := (Output{Results: &line}).jsonLine(label); err != nil {
		t.Fatal(err)
	}
	var got string
	if err := json.Unmarshal([]byte(line.String()), &got); err != nil || got != label || line.String() != `"é<\u001b[2J\u007f\u009b\u202e\n\\"`+"\n" {
		t.Errorf("the line is %q: %v", line.String(), err)
	}
}
