package ledger_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/checkup"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/pgtest"
)

func wantChecked(t *testing.T, url string, network chain.Network, pattern string) {
	t.Helper()
	var got string
	ledger.CheckPostgres(t.Context(), func(f checkup.Finding) { got += fmt.Sprintf("%s %s => %s", f.Verdict, f.Text, f.Remedy) }, url, network)
	if !regexp.MustCompile("(?s)^"+pattern).MatchString(got) || strings.Contains(got, "hunter2") {
		t.Errorf("%s: got %q, want %q and no password", url, got, pattern)
	}
}

func TestCheckingPostgres(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	url := server.URL("postgres")
	as := func(login string) string { return strings.Replace(url, "satcast@", login+"@", 1) }
	bustest.Check(t, server.Exec("CREATE USER guest", "REVOKE CREATE ON SCHEMA public FROM PUBLIC"))

	wantChecked(t, url, chain.Regtest, "ok .* tables will be made")
	conn, err := pgx.Connect(t.Context(), url)
	bustest.Check(t, err)
	defer conn.Close(t.Context())
	var tables int
	if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").Scan(&tables); err != nil || tables > 0 {
		t.Errorf("the check has made %d tables (%v)", tables, err)
	}
	wantChecked(t, as("guest"), "", "FAIL the user may not make .* => .* owner")
	wantChecked(t, as("nobody:hunter2"), "", "FAIL .* => give the right user")
	wantChecked(t, server.URL("missing"), "", "FAIL .* => .* CREATE DATABASE")
	wantChecked(t, url+"&default_transaction_read_only=on", "", "FAIL it is read-only")

	s, err := ledger.OpenPostgres(url, nil)
	bustest.Check(t, err)
	defer s.Close()
	bustest.Check(t, s.Prepare(t.Context(), chain.Regtest))
	wantChecked(t, url, chain.Regtest, "ok .* up to date")
	wantChecked(t, url, "", "ok .* up to date")
	wantChecked(t, url, chain.Mainnet, "FAIL .* it is of regtest")
	wantChecked(t, as("guest"), "", "FAIL .* permission denied .* => .* owner")
	bustest.Check(t, server.Exec("GRANT SELECT ON ALL TABLES IN SCHEMA public TO guest"))
	wantChecked(t, as("guest"), "", "FAIL the user may not .* write")
	bustest.Check(t, server.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)"))
	wantChecked(t, url, chain.Regtest, "FAIL .* run the newer release")
	server.Kill()
	wantChecked(t, as("satcast:hunter2"), "", "FAIL .* => start PostgreSQL")
}

// The driver's errors name the host and the database.
func TestNoPartOfAPasswordIsTakenForAName(t *testing.T) {
	for _, password := range []string{"12/hunter2", "/hunter2", "x@hunter2", "x@y/hunter2", "12?hunter2", "12?hunter2=x", "12#hunter2", "hunter2/x"} {
		url := "postgres://user:" + password + "@db:5432/ledgers"
		s, err := ledger.OpenPostgres(url, nil)
		if err != nil {
			continue
		}
		bustest.Check(t, s.Close())
		if config, _ := pgx.ParseConfig(url); config.Password != password {
			t.Errorf("%s is taken, for the host %q and the database %q, with %q", url, config.Host, config.Database, config.RuntimeParams)
		}
	}
}
