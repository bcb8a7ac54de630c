package descriptor

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/testkit/vectortest"
)

func wantRefused(t *testing.T, text string, params *chaincfg.Params, cause string) {
	t.Helper()
	_, err := Parse(text, params)
	if err == nil {
		t.Fatalf("accepted %s", text)
	}
	wantError(t, err, cause)
	wantNoEcho(t, err, text)
}

// wantScripts checks every script of one index, and returns the first.
func wantScripts(t *testing.T, d *Descriptor, branch int, index uint32, want ...string) []byte {
	t.Helper()
	scripts := slices.DeleteFunc(expand(t, d, index, 1), func(s Derived) bool { return int(s.Branch) != branch })
	if !slices.EqualFunc(scripts, want, func(s Derived, w string) bool { return hex.EncodeToString(s.Script) == w }) {
		t.Fatalf("branch %d, index %d: got %x, want %s", branch, index, scripts, want)
	}
	return scripts[0].Script
}

type bipVector struct {
	ID, Descriptor, Checksum string
	Public                   string `json:"public_descriptor"`
	Ranged                   bool
	Branches                 int
	Refuse                   []string
	Scripts                  [][][]string
}

// check returns what became of the vector.
func (v bipVector) check(t *testing.T) string {
	body, _, _ := strings.Cut(v.Descriptor, "#")
	if got := checksum(body); got != v.Checksum {
		t.Errorf("got the checksum %s, want %s", got, v.Checksum)
	}
	for _, refusal := range [][2]string{
		{"private_key", ErrPrivateKey.Error()},
		{"hardened_after_xpub", errHardened.Error()},
		{"more_than_2_branches", "branches, and the limit is 2"},
	} {
		if slices.Contains(v.Refuse, refusal[0]) {
			wantRefused(t, v.Descriptor, mainnet, refusal[1])
			return "refused: " + refusal[0]
		}
	}
	d := parse(t, v.Descriptor)
	if d.Ranged() != v.Ranged || d.Branches() != v.Branches || len(v.Scripts) != v.Branches {
		t.Fatalf("got ranged %t with %d branches, want %t with %d", d.Ranged(), d.Branches(), v.Ranged, v.Branches)
	}
	for branch, indexes := range v.Scripts {
		for index, scripts := range indexes {
			wantScripts(t, d, branch, uint32(index), scripts...)
		}
	}
	return "same scripts"
}

func TestBIPVectors(t *testing.T) {
	var vectors struct{ Valid, Invalid []bipVector }
	vectortest.ReadJSON(t, "descriptors/bips.json", &vectors)
	counts := map[string]int{}
	for _, v := range vectors.Valid {
		t.Run(v.ID, func(t *testing.T) { counts[v.check(t)]++ })
		if v.Public == "" {
			continue
		}
		t.Run(v.ID+" in public form", func(t *testing.T) {
			v.Descriptor = v.Public
			_, v.Checksum, _ = strings.Cut(v.Public, "#")
			v.Refuse = slices.DeleteFunc(v.Refuse, func(why string) bool { return why == "private_key" })
			counts["public form "+v.check(t)]++
		})
	}
	for _, v := range vectors.Invalid {
		t.Run(v.ID, func(t *testing.T) {
			wantRefused(t, v.Descriptor, mainnet, "")
			counts["invalid refused"]++
		})
	}
	if len(vectors.Valid) == 0 || len(vectors.Invalid) == 0 {
		t.Error("the file holds no vectors")
	}
	t.Log(counts)
}

type coreVector struct {
	Descriptor string
	XpubForm   string   `json:"xpub_form"`
	Ranged     bool     `json:"is_range"`
	Expansion  []string `json:"multipath_expansion"`
	Why        string
	Scripts    []struct {
		Branch  int
		Index   uint32
		Script  string `json:"script_pubkey"`
		Address string
	}
}

func (v coreVector) check(t *testing.T, text string) string {
	regtest := &chaincfg.RegressionNetParams
	if len(v.Expansion) > MaxBranches {
		wantRefused(t, text, regtest, "branches, and the limit is 2")
		return "refused: more than two branches"
	}
	d := parse(t, text)
	if d.Ranged() != v.Ranged || d.Branches() != max(1, len(v.Expansion)) || len(v.Scripts) == 0 {
		t.Fatalf("got ranged %t with %d branches", d.Ranged(), d.Branches())
	}
	for _, want := range v.Scripts {
		script := wantScripts(t, d, want.Branch, want.Index, want.Script)
		if got, _ := ScriptAddress(script, regtest); got != want.Address {
			t.Errorf("got the address %q, want %q", got, want.Address)
		}
	}
	return "same scripts"
}

// watchableMiniscript has Core's reasons to refuse a miniscript that type-checks.
var watchableMiniscript = []string{
	"miniscript needs no signature", "miniscript repeats a key", "miniscript mixes height and time locks",
	"malleable miniscript", "miniscript inside bare sh",
}

func TestCoreVectors(t *testing.T) {
	var vectors struct{ Valid, Invalid []coreVector }
	vectortest.ReadJSON(t, "core/descriptors.json", &vectors)
	counts := map[string]int{}
	for i, v := range vectors.Valid {
		t.Run(fmt.Sprint("valid ", i), func(t *testing.T) {
			counts[v.check(t, v.Descriptor)]++
			if v.XpubForm != "" {
				counts["xpub form "+v.check(t, v.XpubForm)]++
			}
		})
	}
	for _, v := range vectors.Invalid {
		t.Run(v.Why, func(t *testing.T) {
			_, err := Parse(v.Descriptor, &chaincfg.RegressionNetParams)
			switch {
			case slices.Contains(watchableMiniscript, v.Why):
				expand(t, parse(t, v.Descriptor), 0, 1)
				counts["miniscript accepted"]++
			case err != nil && !errors.Is(err, ErrPrivateKey):
				wantNoEcho(t, err, v.Descriptor)
				counts["invalid refused"]++
			case err == nil && strings.HasPrefix(v.Descriptor, "wpkh(xpub"):
				// Core ties a key to a network. satd does not, and its clients may rely on that.
				counts["xpub on regtest accepted"]++
			default:
				t.Errorf("got the error %v for %s", err, v.Descriptor)
			}
		})
	}
	if len(vectors.Valid) == 0 || len(vectors.Invalid) == 0 {
		t.Error("the file holds no vectors")
	}
	t.Log(counts)
}
