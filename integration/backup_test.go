package integration

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

// backUp runs the command, and returns what it printed.
func backUp(t *testing.T, args ...string) *cluster.Process {
	t.Helper()
	p := cluster.Start(t, append([]string{"backup"}, args...)...)
	if p.Wait(t) != 0 {
		t.Fatal("the backup failed")
	}
	return p
}

// restore unpacks a backup as the manual says.
func restore(t *testing.T, backup, dataDir string) {
	t.Helper()
	if out, err := exec.Command(cluster.Need(t, "tar"), "-xf", backup, "-C", dataDir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// creditsAt sums a ledger's whole feed by label, once it is in sync at a height.
func creditsAt(t *testing.T, g *cluster.Gateway, name string, height uint32) map[string]int64 {
	t.Helper()
	l := caller{gateway: g}.sdk(t).Ledger(name)
	g.Await(t, "the ledger", func() bool {
		info, err := l.Info(t.Context())
		return err == nil && info.InSync && info.Height == height
	})
	page, err := l.Feed().Read(t.Context(), client.FeedPlace{}, 0)
	check(t, err)
	credits := map[string]int64{}
	for _, e := range page.Events {
		credits[e.Label] += e.Credit
	}
	return credits
}

func TestEveryLedgerIsExactAfterARestore(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]func(*testing.T) (*regtest.Client, []string){
		"over the embedded node's folder": func(*testing.T) (*regtest.Client, []string) { return nil, nil },
		"into an empty folder beside Core": func(t *testing.T) (*regtest.Client, []string) {
			core := coretest.Start(t, coretest.Settings{ZMQ: true})
			return core.RPC, following(core)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			core, options := source(t)
			dir, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup.tar")
			publisher, gateway := cluster.Run(t, dir, options...)
			if core != nil {
				publisher.RPC = core
			}
			s, ledgers := scene{cluster.NewChain(t, publisher, 4), gateway}, map[string]regtest.Address{"shop": regtest.NewAddress(), "till": regtest.NewAddress()}
			s.Settle(t, gateway)
			for name, address := range ledgers {
				l := caller{gateway: gateway}.sdk(t).Ledger(name)
				_, err := l.Put(t.Context(), client.LedgerSettings{Confirmations: 1})
				check(t, err)
				_, err = l.Add(t.Context(), []client.LedgerItem{{Item: address.String(), Label: name}}, client.LedgerAddOptions{})
				check(t, err)
			}
			s.MineOnly(t, s.Draft(t, ledgers["shop"].Output(1000)))
			s.Settle(t, gateway)
			plain := probe.Client{Transport: probe.Subscribe, Legacy: true}.Open(t, gateway.Endpoint, blocksOnly)
			undone := s.Draft(t, ledgers["till"].Output(2000))
			stale := s.MineOnly(t, undone)
			plain.UntilBlock(t, stale)
			if got := creditsAt(t, gateway, "till", stale.Height); got["till"] != 2000 {
				t.Fatalf("before the backup, the credits are %v", got)
			}
			backUp(t, backup, "--config", tempFile(t, "satcast.toml", "ring-events = 4096\ndatadir = '"+dir+"'"))

			t.Log("after the backup, a reorg takes one payment and brings two")
			branch := s.Reorg(t, 1, undone.Rival(ledgers["till"].Output(3000)), s.Draft(t, ledgers["shop"].Output(4000)))
			tip := branch[len(branch)-1]
			creditsAt(t, gateway, "shop", tip.Height)
			caller{gateway: gateway}.put(t, "/v1/ledgers/later", "").has(t)
			publisher.Kill(t) // It leaves SQLite's log behind.
			if core != nil {
				dir = t.TempDir()
			}
			restore(t, backup, dir)
			_, gateway = cluster.Run(t, dir, options...)

			for name, amount := range map[string]int64{"shop": 5000, "till": 3000} {
				if got := creditsAt(t, gateway, name, tip.Height); !maps.Equal(got, map[string]int64{name: amount}) {
					t.Errorf("%s has the credits %v, want %d", name, got, amount)
				}
			}
			caller{gateway: gateway}.get(t, "/v1/ledgers/later").refused(t, 404, "no such ledger")
			resumed := subscribe.Open(t, gateway.Endpoint, probe.Request{Categories: probe.Chain, From: plain.Cursor()})
			if first := resumed.Next(t); first.GetChain().GetReorg() == nil {
				t.Errorf("four numbers from before the backup gave %v, want the reorg", first)
			}
		})
	}
}

func TestABackupSaysWhatItHolds(t *testing.T) {
	t.Parallel()
	dir, out := t.TempDir(), t.TempDir()
	commandFails(t, "give the publisher's --datadir and --network", "backup", filepath.Join(out, "none.tar"), "--datadir", dir)
	cluster.StartPublisher(t, dir).Stop(t)

	p := backUp(t, "-", "--datadir", dir, "--database", "postgres://satcast@localhost/satcast")
	if said := p.Log(); !strings.Contains(said, "backed up the journal in") || !strings.Contains(said, "use pg_dump") {
		t.Errorf("it said %q", said)
	}
	restore(t, tempFile(t, "piped.tar", p.Stdout()), out)
	if files, _ := filepath.Glob(filepath.Join(out, "*", "*")); len(files) != 2 || filepath.Base(files[0]) != "journal.db" {
		t.Errorf("it holds %v", files)
	}

	check(t, os.WriteFile(filepath.Join(dir, "regtest", "ledgers.db"), []byte(strings.Repeat("damaged ", 1000)), 0o600))
	good := tempFile(t, "backup.tar", "the last good backup")
	commandFails(t, "ledgers.db", "backup", good, "--datadir", dir)
	kept, _ := os.ReadFile(good)
	if files, _ := os.ReadDir(filepath.Dir(good)); len(files) != 1 || string(kept) != "the last good backup" {
		t.Errorf("a failed backup left %v, and %q", files, kept)
	}
}
