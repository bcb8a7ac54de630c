package ledger_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/ledgertest"
)

func TestAnAddIsAllOrNone(t *testing.T) {
	const account = "wpkh(xpub6BgBgsespWvERF3LHQu6CnqdvfEvtMcQjYrcRzx53QJjSxarj2afYWcLteoGVky7D3UKDP9QyrLprQ3VCECoY49yfdDEHGCtMMj92pReUsQ/<0;1>/*)"
	held, fresh := regtest.NewAddress(), ledger.Given{Item: regtest.NewAddress().String()}
	respelt := "addr(" + held.String() + ")"
	ledgertest.OnEach(t, func(t *testing.T, open ledgertest.Open) {
		s, name := open(t), ledger.Name{Tenant: "t", Ledger: "'); DROP TABLE items; -- $1"}
		add := func(a ledger.Add, items ...ledger.Given) (int, error) {
			a.Items, a.Params = items, &chaincfg.RegressionNetParams
			return s.Add(t.Context(), name, a)
		}
		bustest.Check(t, s.Put(t.Context(), name, ledger.Settings{Confirmations: 1, Gap: 1000}))
		for _, want := range []int{1, 0} {
			if added, err := add(ledger.Add{}, ledger.Given{Item: held.String(), Label: "a"}, ledger.Given{Item: strings.ToUpper(held.String())}); added != want || err != nil {
				t.Fatalf("added %d, want %d: %v", added, want, err)
			}
		}
		for cause, c := range map[string]struct {
			kind error
			add  ledger.Add
			item ledger.Given
		}{
			"items[1]: ":                          {ledger.ErrInvalid, ledger.Add{}, ledger.Given{Item: "1BitcoinEaterAddressDontSendf59kuE"}},
			"items[1]: the label must be UTF-8":   {ledger.ErrInvalid, ledger.Add{}, ledger.Given{Item: held.String(), Label: "\x00"}},
			"items[1]: the ledger has it with":    {ledger.ErrConflict, ledger.Add{}, ledger.Given{Item: held.String(), Label: "b"}},
			"items[1]: the ledger has its script": {ledger.ErrConflict, ledger.Add{}, ledger.Given{Item: respelt, Label: "b"}},
			"the tenant would store 2002":         {ledger.ErrQuota, ledger.Add{TenantQuota: new(uint64(2001))}, ledger.Given{Item: account}},
			"the ledger would store 2":            {ledger.ErrQuota, ledger.Add{LedgerQuota: new(uint64(1))}, fresh},
		} {
			if _, err := add(c.add, fresh, c.item); !errors.Is(err, c.kind) || !strings.HasPrefix(err.Error(), cause) {
				t.Errorf("got %v, want %s", err, cause)
			}
		}
		if got, err := s.Get(t.Context(), name); err != nil || got.Items != 1 || got.Scripts != 1 {
			t.Errorf("the ledger is %+v, %v", got, err)
		}
		if name.Tenant = "another"; !errors.Is(second(add(ledger.Add{}, fresh)), ledger.ErrNoLedger) {
			t.Error("another tenant added to the ledger")
		}
	})
}

func second(_ int, err error) error { return err }

// Databases hold these. Changing one needs a migration.
func TestStoredFingerprints(t *testing.T) {
	hash := chainhash.Hash{1, 2, 3, 4, 5, 6, 7, 8, 9}
	for key, want := range map[ledger.Key]uint64{
		ledger.ScriptKey(chain.ScriptHash(hash)):                0x0102030405060709,
		ledger.TxKey(hash):                                      0x010203040506070a,
		ledger.OutpointKey(wire.OutPoint{Hash: hash, Index: 3}): 0x010203040506071a,
	} {
		if got := uint64(key.Fingerprint()); got != want {
			t.Errorf("%q has the fingerprint %x, want %x", key, got, want)
		}
	}
}
