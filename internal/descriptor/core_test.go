package descriptor

import (
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bitcoindtest"
)

var (
	coreSeed  = flag.Uint64("core.seed", 1, "the seed of the descriptors that are compared with Core")
	coreCases = flag.Int("core.cases", 400, "how many descriptors to compare with Core")
)

// generator writes descriptors, most of them valid.
type generator struct {
	*rand.Rand
	tpubs, hexes []string
	// forCore turns the spellings that Core lacks into those that it has.
	forCore *strings.Replacer
	slip132 map[string][]string
}

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), slip132: map[string][]string{}}
	replacements := []string{"/**", "/<0;1>/*"}
	for wallet := range byte(12) {
		public := must(master(wallet).Neuter())
		spell := func(version uint32) string {
			return must(public.CloneWithVersion(binary.BigEndian.AppendUint32(nil, version))).String()
		}
		tpub := spell(versionTpub)
		g.tpubs = append(g.tpubs, tpub)
		g.hexes = append(g.hexes, fmt.Sprintf("%x", publicKey(wallet, 99).SerializeCompressed()))
		for _, version := range []uint32{versionTpub, versionUpub, versionVpub, versionMultisigUpub, versionMultisigVpub} {
			g.slip132[tpub] = append(g.slip132[tpub], spell(version))
			replacements = append(replacements, spell(version), tpub)
		}
	}
	g.forCore = strings.NewReplacer(replacements...)
	return g
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) list(most int, item func() string) string {
	items := make([]string, 1+g.IntN(most))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, ",")
}

func (g *generator) path() string {
	return g.pick("", "", fmt.Sprint("/", g.Int32())) + g.pick("", "/*", "/**", "/<7;3>", "/<2;1>/0/*")
}

func (g *generator) extended() string {
	return g.pick("", "[0badf00d/48h/1']") + g.pick(g.slip132[g.pick(g.tpubs...)]...)
}

func (g *generator) plainKey() string {
	switch n := g.IntN(40); {
	case n == 0:
		return placeholders.Replace("UNCOMPRESSED")
	case n == 1:
		return g.pick(g.hexes...)[2:]
	case n < 10:
		return g.pick(g.hexes...)
	}
	return g.extended() + g.path()
}

// expand replaces each $ and its letter: k with a key, l and p with a list of keys, m with the name
// of a multisig, and a capital by the grammar.
func (g *generator) expand(form string, taproot bool, depth int) string {
	before, after, found := strings.Cut(form, "$")
	if !found {
		return form
	}
	var text string
	switch letter := after[0]; {
	case letter == 'k' && taproot && g.IntN(3) == 0:
		text = g.pick(
			"musig("+g.list(3, g.plainKey)+")",
			"musig("+g.list(3, func() string { return g.extended() + g.pick("", "", "/1", "/<4;5>") })+")"+g.path(),
			"musig("+g.list(2, g.plainKey)+")"+g.path())
	case letter == 'k':
		text = g.plainKey()
	case letter == 'l':
		text = g.list(4, func() string { return g.expand("$k", taproot, 0) })
	case letter == 'p': // Core cannot read a musig in a multi_a that is part of a miniscript
		text = g.list(4, g.plainKey)
	case letter == 'm' && taproot:
		text = "multi_a"
	case letter == 'm':
		text = "multi"
	case depth == 0 || g.IntN(3) == 0:
		text = g.expand(g.pick(grammar[letter].leaves...), taproot, 0)
	default:
		text = g.expand(g.pick(grammar[letter].nodes...), taproot, depth-1)
	}
	if strings.HasSuffix(before, ":") && strings.Contains(strings.Split(text, "(")[0], ":") {
		before = strings.TrimSuffix(before, ":") // wrappers share one colon
	}
	return before + text + g.expand(after[1:], taproot, depth)
}

// grammar has trees, whole scripts and miniscript's base types. It ignores their properties, so some
// of its scripts are invalid.
var grammar = map[byte]struct{ leaves, nodes []string }{
	'T': {[]string{"pk($k)", "pkh($k)", "sorted$m(1,$l)"}, []string{"{$T,$T}", "$S"}},
	'S': {[]string{"pk($k)", "pkh($k)", "$m(1,$l)", "sorted$m(2,$k,$l)"}, combinators},
	'B': {
		[]string{
			"pk($k)", "pk($k)", "pk($k)", "pkh($k)", "$m(1,$p)", "0", "1", "older(144)", "older(4194305)", "after(17)", "after(500000000)",
			"sha256(" + strings.Repeat("ab", 32) + ")", "hash160(" + strings.Repeat("cd", 20) + ")",
		},
		append([]string{"c:$K", "d:$V", "j:$B", "n:$B", "t:$V", "l:$B", "u:$B"}, combinators...),
	},
	'V': {[]string{"v:$B"}, []string{"v:$B", "or_c($B,$V)", "and_v($V,$V)", "or_i($V,$V)", "andor($B,$V,$V)"}},
	'K': {[]string{"pk_k($k)", "pk_h($k)"}, []string{"and_v($V,$K)", "or_i($K,$K)", "andor($B,$K,$K)"}},
	'W': {[]string{"a:$B", "s:$B"}, []string{"a:$B", "s:$B"}},
}

var combinators = []string{
	"and_v($V,$B)", "and_b($B,$W)", "and_n($B,$B)", "or_b($B,$W)", "or_d($B,$B)", "or_i($B,$B)", "andor($B,$B,$B)", "thresh(2,$B,$W,$W)",
}

func (g *generator) descriptor() string {
	form := g.pick(
		"pkh($k)", "wpkh($k)", "sh(wpkh($k))", "combo($k)", "sh(multi(1,$l))", "wsh($S)", "wsh($S)", "wsh($S)", "sh(wsh($S))",
		"rawtr($k)", "tr($k)", "tr($k,$T)", "tr($k,$T)")
	return g.expand(form, strings.Contains(form, "tr("), 3)
}

const coreStart, coreCount = 41, 2

// coreAddresses returns the addresses of every branch, one branch after the other.
func coreAddresses(t *testing.T, core *regtest.Client, body string) ([]string, error) {
	args := []any{body + "#" + checksum(body)}
	if strings.Contains(body, "*") {
		args = append(args, []int{coreStart, coreStart + coreCount - 1})
	}
	var answer json.RawMessage
	if err := core.Call(t.Context(), &answer, "deriveaddresses", args...); err != nil {
		return nil, err
	}
	if !strings.Contains(body, "<") {
		answer = slices.Concat([]byte("["), answer, []byte("]"))
	}
	var branches [][]string
	if err := json.Unmarshal(answer, &branches); err != nil {
		t.Fatal(err)
	}
	return slices.Concat(branches...), nil
}

func TestGeneratedDescriptorsAgreeWithCore(t *testing.T) {
	core, params := bitcoindtest.Start(t, 310000), &chaincfg.RegressionNetParams
	g, counts := newGenerator(*coreSeed), map[string]int{}
	for range *coreCases {
		text := g.descriptor()
		want, refusal := coreAddresses(t, core, g.forCore.Replace(text))
		d, err := Parse(text, params)
		switch {
		case refusal == nil && err == nil:
			var got []string
			for _, s := range expand(t, d, coreStart, coreCount) {
				if address, ok := ScriptAddress(s.Script, params); ok { // Core too leaves out a combo's bare key
					got = append(got, address)
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%s: got %s, want %s", text, got, want)
			}
			counts["same addresses"]++
			for _, feature := range []string{"musig(", "combo(", "/**", "Vpub", "and_"} {
				if strings.Contains(text, feature) {
					counts["same addresses with "+feature]++
				}
			}
		case refusal == nil:
			t.Fatalf("%s: Core accepts it, but: %v", text, err)
		case !isOnlyUnsafe(refusal) && err == nil:
			t.Fatalf("%s: accepted, but Core says: %v", text, refusal)
		case err == nil:
			counts["unsafe, and accepted"]++
		case isOnlyUnsafe(refusal) && isAboutTheWholeScript(refusal, text):
			t.Fatalf("%s: Core finds it well typed (%v), but: %v", text, refusal, err)
		default:
			counts["refused by both"]++
		}
	}
	if t.Log(counts); len(counts) != 8 {
		t.Error("some kind of descriptor was never generated")
	}
}

// isOnlyUnsafe reports whether the part of a miniscript at which Core stopped has a valid type.
func isOnlyUnsafe(refusal error) bool {
	return strings.Contains(refusal.Error(), " is not sane") || strings.Contains(refusal.Error(), " is not satisfiable")
}

// isAboutTheWholeScript goes by Core quoting the part at which it stopped, in a spelling of its own.
func isAboutTheWholeScript(refusal error, text string) bool {
	quoted, _, _ := strings.Cut(refusal.Error(), " is not sa")
	return strings.HasPrefix(text, "wsh(") && strings.Count(quoted, ",") == strings.Count(text, ",")
}
