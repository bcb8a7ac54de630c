package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/checkup"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/certtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
	"github.com/satcast/satcast/internal/testkit/redistest"
)

// wantFaults checks `satcast run`, and wants its warnings and failures to match the patterns, in order.
func wantFaults(t *testing.T, options []string, patterns ...string) (printed string) {
	t.Helper()
	cli, _, err := parse(slices.Concat([]string{"doctor", "run", "--datadir", t.TempDir(), "--alertdiskfreemb=0", "--log-size=64"}, options))
	bustest.Check(t, err)
	var all strings.Builder
	var faults []string
	cli.Doctor.All.Command.check(t.Context(), func(f checkup.Finding) {
		if (f.Verdict == checkup.Good) != (f.Remedy == "") {
			t.Errorf("every fault needs a remedy, and got %+v", f)
		}
		// The limit on open files is the machine's.
		if printFinding(&all, f); f.Verdict != checkup.Good && f.Subject != "open files" {
			faults = append(faults, fmt.Sprintf("%s %s: %s => %s", f.Verdict, f.Subject, oneLine(f.Text), f.Remedy))
		}
	})
	if !slices.EqualFunc(faults, patterns, func(got, want string) bool { return regexp.MustCompile(want).MatchString(got) }) {
		t.Errorf("%q gives\n%swant the faults %q", options, &all, patterns)
	}
	if strings.Contains(all.String(), "hunter2") {
		t.Errorf("%q prints a password:\n%s", options, &all)
	}
	return all.String()
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	bustest.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestDoctorReadsTheOptionsAsTheRoleDoes(t *testing.T) {
	t.Setenv("SATCAST_RING_EVENTS", "0")
	config := writeFile(t, "\ufeffmaxmempool = 0\r\nring-events = 5\r\n")
	wantFaults(t, []string{"--config", config}, "FAIL options: --maxmempool", "FAIL options: --ring-events")
}

func TestDoctorFindsFaultsInOptionsAndFiles(t *testing.T) {
	t.Parallel()
	tls := func(expires time.Time) string {
		files := certtest.New(t, "localhost", expires)
		return "--streamwstlscert=" + files.Cert + "|--streamwstlskey=" + files.Key
	}
	now, text := time.Now(), writeFile(t, "text")
	for options, want := range map[string]string{
		"--grpc=0.0.0.0:0":                                        "FAIL options: --grpc .* --authfile",
		"--metrics=7353":                                          "FAIL options: --metrics: .* missing port",
		"--zmqpubrawtx=127.0.0.1:28332":                           "FAIL options: --zmqpubrawtx .* tcp://",
		"--whitelist=everyone":                                    "FAIL options: --whitelist",
		"--connect=0|--addnode=a:b":                               "FAIL options: --addnode",
		"--minimumchainwork=much":                                 "FAIL options: --minimumchainwork",
		"--loadblock=" + text + ".dat":                            "FAIL options: --loadblock",
		"--demo|--network=signet":                                 "FAIL options: --demo",
		"--bus-second-token=hunter2":                              "FAIL options: --bus-second-token needs",
		"--bus-token=hunter2":                                     "warn bus: --bus-token is short .* => .*openssl",
		"--redis=redis://:hunter2/@":                              "FAIL options: the Redis URL",
		"--database=postgres://u:hunter2%@/db":                    "FAIL options: --database",
		"--alertdiskfreemb=999999999999":                          "warn disk: .* --alertdiskfreemb wants 999999999999 => free",
		"--alertfile=" + text:                                     "FAIL alerts: --alertfile",
		"--authfile=" + text:                                      "FAIL tokens: .* line 1.* => correct",
		"--authfile=" + text + "\nok\x1b[2J":                      `FAIL tokens: .*file; ok\\x1b\[2J.* => give --authfile`,
		"--authfile=" + writeFile(t, "version = 1"):               "warn tokens: .* has none",
		"--streamwstlscert=" + text + "|--streamwstlskey=" + text: "FAIL certificate: .* no PEM",
		tls(now.AddDate(0, 0, 3)):                                 "warn certificate: .* expires at .* => renew",
		tls(now.AddDate(0, 0, -3)):                                "FAIL certificate: .* expired at .* => renew",
		tls(now.AddDate(2, 0, 0)):                                 "FAIL certificate: .* not valid before .* => .* clock",
	} {
		wantFaults(t, strings.Split(options, "|"), want)
	}
	wantFaults(t, []string{"--datadir", text}, "FAIL data folder: .* not a directory => .* --datadir", "FAIL database")
	wantFaults(t, strings.Split(tls(now.AddDate(0, 1, 0))+"|--grpc=0.0.0.0:0|--allow-unauthenticated", "|"))
}

func TestDoctorAndTheGatewayReachRedisAlike(t *testing.T) {
	t.Parallel()
	files := certtest.New(t, "127.0.0.1", time.Now().AddDate(0, 6, 0))
	server := redistest.Network{TLS: &files, Settings: []string{"user satcast on >hunter2 ~* +@all -time"}}.Master(t)
	options := []string{"--redis=rediss://satcast:hunter2@" + server.Addr(), "--redis-tls-ca", files.Cert, "--redis-tls-cert", files.Cert, "--redis-tls-key", files.Key}
	wantFaults(t, options, `FAIL Redis: .* => add \+time to`)

	server.Do("acl", "setuser", "satcast", "+time")
	wantFaults(t, options)
	runRoles(t, options...)
	server.Await("satcast:quota:v1:leases", "keys", "*")
}

func following(core *coretest.Core) []string {
	return []string{"--core-rpc", core.URL, "--core-cookie", core.CookiePath}
}

func TestDoctorFindsFaultsOfCore(t *testing.T) {
	t.Parallel()
	forbid := func(methods string) func(*coretest.Settings) {
		forbidden := regexp.MustCompile(`"method":"(` + methods + `)"`)
		return func(s *coretest.Settings) {
			s.OnRequest = func(_, body string) *coretest.Response {
				if forbidden.MatchString(body) {
					return &coretest.Response{Status: http.StatusForbidden}
				}
				return nil
			}
		}
	}
	well := coretest.Settings{REST: true, ZMQ: true}
	core := coretest.Start(t, well)
	wantFaults(t, following(core))
	wantFaults(t, []string{"--core-rpc", core.URL, "--core-user=u", "--core-password=hunter2"}, "FAIL Core: .*401.* => .*rpcauth")
	wantFaults(t, append(following(core), "--core-zmq=unix:"+filepath.Join(t.TempDir(), "none")), "warn ZMQ: .* => bind")
	for want, fault := range map[string]func(*coretest.Settings){
		"FAIL Core: cannot reach .* => start Core":              func(s *coretest.Settings) { s.Down = true },
		"FAIL Core: this is Bitcoin Core 27.1":                  func(s *coretest.Settings) { s.Version = 270100 },
		`FAIL Core: .* "main", but --network`:                   func(s *coretest.Settings) { s.Chain = "main" },
		"warn Core: syncing .* => wait":                         func(s *coretest.Settings) { s.Downloading, s.HeadersAhead = true, 5 },
		"warn REST: .* => add rest=1":                           func(s *coretest.Settings) { s.REST = false },
		"warn ZMQ: .* => add zmqpubsequence":                    func(s *coretest.Settings) { s.ZMQ = false },
		"FAIL whitelist: .* => add getchaintips,gettxout to":    forbid("gettxout|getchaintips"),
		"warn whitelist: .* => add submitpackage to":            forbid("submitpackage"),
		"FAIL whitelist: .* => admit this host with rpcallowip": forbid(`\w+`),
	} {
		core.Set(func(s *coretest.Settings) { *s = well; fault(s) })
		wantFaults(t, following(core), want)
	}
}

func listFiles(t *testing.T, dir string) (list []string) {
	bustest.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			list = append(list, fmt.Sprint(path, info.Size(), info.ModTime()))
		}
		return err
	}))
	return list
}

func TestDoctorReadsADataFolderAndLeavesItAlone(t *testing.T) {
	t.Parallel()
	settings, dir := coretest.Settings{REST: true, ZMQ: true}, t.TempDir()
	core, other := coretest.Start(t, settings), coretest.Start(t, settings)
	examine := func(options []string, patterns ...string) string {
		t.Helper()
		before := listFiles(t, dir)
		printed := wantFaults(t, append([]string{"--datadir", dir}, options...), patterns...)
		if after := listFiles(t, dir); !slices.Equal(before, after) {
			t.Errorf("the files went from %q to %q", before, after)
		}
		return printed
	}
	mine := func(core *coretest.Core, blocks int) {
		bustest.Check(t, core.RPC.Call(t.Context(), nil, "generatetoaddress", blocks, regtest.NewAddress().String()))
	}
	examine(following(core))
	mine(core, 2)
	t.Run("publishing", func(t *testing.T) { runRoles(t, append(following(core), "--datadir", dir)...) })

	if printed := examine(following(core)); !strings.Contains(printed, "it is whole") || !strings.Contains(printed, "up to date") {
		t.Errorf("the journal or the database was not read:\n%s", printed)
	}
	examine(following(other), "warn Core: Core is behind what was published, which is height 2")
	mine(core, 3)
	core.Set(func(s *coretest.Settings) { s.PruneHeight = 5 })
	examine(following(core), "FAIL Core: the blocks after height 2 were never published")

	folder := filepath.Join(dir, "signet")
	bustest.Check(t, os.Rename(filepath.Join(dir, "regtest"), folder))
	signet := []string{"--network=signet"}
	examine(signet, "FAIL journal: .* belongs to the network regtest", "FAIL database: .* it is of regtest")
	bustest.Check(t, os.WriteFile(filepath.Join(folder, "ledgers.db"), []byte(strings.Repeat("text", 1024)), 0o600))
	bustest.Check(t, os.Truncate(filepath.Join(folder, "journal.db"), int64(4*os.Getpagesize()+1)))
	examine(signet, "FAIL journal: .* is damaged", "FAIL database: .* => .* restore")
	// A start would empty a journal whose first write was cut short.
	bustest.Check(t, os.WriteFile(filepath.Join(folder, "journal.db"), make([]byte, 100), 0o600))
	examine(signet, "FAIL database")
}
