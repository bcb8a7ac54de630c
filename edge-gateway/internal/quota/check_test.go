package quota

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/checkup"
	"github.com/satcast/satcast/internal/testkit/redistest"
)

const (
	userPassword = "hunter2"
	login        = "satcast:" + userPassword + "@"
)

// manualUser returns the manual's line of redis.conf, with userPassword.
func manualUser(t *testing.T) string {
	page, err := os.ReadFile("../../../docs/reference/tenants.md")
	check(t, err)
	return strings.Replace(regexp.MustCompile(`(?m)^user satcast .*$`).FindString(string(page)), "PASSWORD", userPassword, 1)
}

func asUser(server *redistest.Server) string {
	return strings.Replace(server.URL(), "://", "://"+login, 1)
}

// wantChecked wants a failure whose remedy holds a text, or none if that is empty.
func wantChecked(t *testing.T, url string, files TLSFiles, remedy string) (last checkup.Finding) {
	t.Helper()
	Check(t.Context(), func(f checkup.Finding) { last = f }, url, files)
	want := checkup.Failure
	if remedy == "" {
		want = checkup.Good
	}
	if last.Subject != "Redis" || last.Verdict != want || !strings.Contains(last.Remedy, remedy) || strings.Contains(fmt.Sprint(last), userPassword) {
		t.Errorf("%s: got %+v, want the remedy %q and no password", url, last, remedy)
	}
	return last
}

func TestTheManualsACLIsEnough(t *testing.T) {
	t.Parallel()
	line := manualUser(t)
	if !strings.HasSuffix(line, userPassword+" "+aclRules()) {
		t.Errorf("the manual has %q, and the rules are %q", line, aclRules())
	}
	for _, call := range regexp.MustCompile(`redis\.call\('(\w+)'`).FindAllStringSubmatch(exchangeSource+joinSource, -1) {
		if _, listed := commands()[strings.ToLower(call[1])]; !listed {
			t.Errorf("a script runs %s, which is not listed", call[1])
		}
	}
	for _, line := range []string{line, "user satcast on >" + userPassword + " ~* +@read +@write +@scripting +time +multi +exec +select"} {
		server := redistest.New(t, line)
		url := asUser(server) + "?db=1"
		wantChecked(t, url, TLSFiles{}, "")
		if stats := server.Do("info", "persistence"); !strings.Contains(stats, "rdb_changes_since_last_save:0") {
			t.Errorf("the check has written: %s", stats)
		}

		a, b := newGateway(t, url), newGateway(t, url)
		a.wantGranted(wallet, Limits{}, 1) // so that joining has a count to write
		stop := a.run()
		for _, g := range []*gateway{a, b} {
			claim, err := g.Claim(t.Context(), wallet, Name{Text: "phone"}, func() {})
			check(t, err)
			g.wantGranted(Account{Token: wallet.Token, Claim: claim}, quotaOf(10), 9)
			g.Spend(t.Context(), wallet, Limits{Token: Limit{Rate: 5}})
		}
		stop()
		if denied := server.Do("acl", "log"); denied != "[]" || !strings.Contains(server.Do("info", "commandstats"), "cmdstat_sadd") {
			t.Errorf("under %q Redis has denied %s, or no session was replaced", line, denied)
		}
	}
}

func TestTheUsualGroupsAreRefusedAloud(t *testing.T) {
	t.Parallel()
	server := redistest.New(t, "user satcast on >"+userPassword+" ~* +@read +@write +@scripting")
	const remedy = "add +exec +multi +time to the ACL"
	wantChecked(t, asUser(server), TLSFiles{}, remedy)

	// The outage begins for another cause, which must not hide this one.
	server.Kill()
	g := newGateway(t, asUser(server))
	g.renew(t.Context())
	server.Start()
	wantLogged := func(times int) {
		t.Helper()
		g.renew(t.Context())
		if g.sharing() || g.logs.Count(remedy) != times || g.logs.Count(userPassword) > 0 {
			t.Fatalf("want the remedy %d times in the log\n%s", times, &g.logs)
		}
	}
	wantLogged(1)
	g.complaint.at = time.Now().Add(time.Hour)
	wantLogged(1)
	g.complaint.at = time.Now().Add(-remindEvery)
	wantLogged(2)

	server.Do("acl", "setuser", "satcast", "+exec", "+multi", "+time")
	if g.renew(t.Context()); !g.sharing() {
		t.Errorf("the remedy did not help:\n%s", &g.logs)
	}
}

func TestACheckOutlastsAMomentsSilence(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	server.Do("client", "pause", (timeout * 3 / 2).Milliseconds())
	wantChecked(t, server.URL(), TLSFiles{}, "")
}

func TestRefusedLogins(t *testing.T) {
	t.Parallel()
	for remedy, settings := range map[string][]string{
		"the right user and password": {"user satcast on >other ~* +@all"},
		"the ACL rules " + aclRules(): {"user satcast on >" + userPassword + " ~other:* +@all"},
		"a master that takes logins":  {`rename-command AUTH ""`, `rename-command HELLO ""`}, // its refusal quotes the password
	} {
		wantChecked(t, asUser(redistest.New(t, settings...)), TLSFiles{}, remedy)
	}
}
