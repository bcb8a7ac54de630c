package token

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

var now = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func hashLine(secret string) string {
	return fmt.Sprintf("hash = \"sha256:%x\"\n", sha256.Sum256([]byte(secret)))
}

// entry admits the token id+"-secret".
func entry(id string, lines ...string) string {
	return fmt.Sprintf("[[token]]\nid = %q\n%s%s\n", id, hashLine(id+"-secret"), strings.Join(lines, "\n"))
}

func file(entries ...string) string { return "version = 1\n" + strings.Join(entries, "") }

func parse(t *testing.T, text string) *Table {
	t.Helper()
	table, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one that says %q", err, text)
	}
}

var sample = file(
	entry("wallet", `capabilities = ["stream:subscribe", "stream:watch", "mcp:*"]`,
		`watch_quota = 1_000`, `rate_limit = "20/s"`, `expires = 2031-02-03`),
	entry("café"),
	entry("no watches", `watch_quota = 0`),
)

func TestEntries(t *testing.T) {
	table := parse(t, sample)
	for _, want := range []Entry{
		{
			ID:           "wallet",
			Capabilities: []Capability{Subscribe, Watch, "mcp:*"},
			Limits:       Limits{WatchQuota: new(uint64(1000)), Rate: 20},
			Expires:      time.Date(2031, time.February, 3, 0, 0, 0, 0, time.UTC),
		},
		{ID: "café"},
		{ID: "no watches", Limits: Limits{WatchQuota: new(uint64(0))}},
	} {
		want.Tenant = want.ID
		want.hash = sha256.Sum256([]byte(want.ID + "-secret"))
		cred, got, err := table.Authenticate(want.ID+"-secret", now)
		if err != nil || cred.ID != want.ID || !reflect.DeepEqual(*got, want) {
			t.Errorf("got %+v and the error %v, want %+v", got, err, want)
		}
	}
	if table.Len() != 3 || len(table.Warnings) > 0 {
		t.Errorf("got %d entries and the warnings %q", table.Len(), table.Warnings)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	digits := fmt.Sprintf("%x", sha256.Sum256([]byte("wallet-secret")))
	want := parse(t, sample)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(sample, "\n", "\r\n"),
		"byte order mark":  "\uFEFF" + sample,
		"UTF-16":           utf16,
		"indented":         strings.ReplaceAll(sample, "\n", " \n\t"),
		"no final newline": strings.TrimSpace(sample),
		"upper-case hash":  strings.Replace(sample, digits, strings.ToUpper(digits), 1),
		"spaces in a rate": strings.Replace(sample, "20/s", " 20 /s ", 1),
	} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v and the error %v", name, got, err)
		}
	}
}

func TestExpiry(t *testing.T) {
	for _, value := range []string{
		"2030-01-01", "2030-01-01T00:00:00", "2030-01-01 00:00:00Z", "2030-01-01T02:00:00+02:00",
		"2030-01-01T00:00:00.9Z", fmt.Sprint(now.Unix()),
	} {
		table := parse(t, file(entry("a", "expires = "+value)))
		if _, _, err := table.Authenticate("a-secret", now.Add(-time.Nanosecond)); err != nil {
			t.Errorf("just before %s: %v", value, err)
		}
		_, _, err := table.Authenticate("a-secret", now)
		wantError(t, err, "expired")
	}
	// None of these may be taken for "never".
	for _, value := range []string{"0", "-1", "-62135596800", "0001-01-01"} {
		_, _, err := parse(t, file(entry("a", "expires = "+value))).Authenticate("a-secret", now)
		wantError(t, err, "expired")
	}
}

var badFiles = []struct{ text, cause string }{
	{"", "version = 1"},
	{"version = 2", "version = 1"},
	{`version = "1"`, "without quotes"},
	{entry("a") + "version = 1", "above the first"},
	{file("[token]\nid = 'a'"), "double brackets"},
	{file(entry("a", "watch_quota\u00a0= 1")), "line 5: there is a no-break space"},
	{file("token = [1]"), "token 1: id: required"},
	{file("[[token]]\nid = a"), "line 3"},
	{file(entry("a", "id = 'b'")), "line 5"},
	{file("[[token]]\n" + hashLine("x")), "id: required"},
	{file("[[token]]\nid = 7\n" + hashLine("x")), "id: required"},
	{file("[[token]]\nid = 'a'"), "exactly one of hash and public_key"},
	{file("[[token]]\nid = 'a'\nhash = 'sha256:abcd'"), "64 hex digits"},
	{file("[[token]]\nid = 'a'\n" + strings.Replace(hashLine("x"), hashPrefix, "", 1)), "64 hex digits"},
	{file(entry("a"), entry("a")), `token 2 (id "a"): an earlier entry has the same id`},
	{file(entry("a"), "[[token]]\nid = 'b'\n"+hashLine("a-secret")), `"a" has the same hash`},
	{file(entry("a"), entry("b", "second_"+hashLine("a-secret"))), `"a" has the same hash`},
	{file(entry("a", "second_"+hashLine("a-secret"))), "hash and second_hash are the same"},
	{file(entry("a", "second_hash = 'abcd'")), "second_hash: must be"},
	{file("[[token]]\nid = 'a'\nsecond_" + hashLine("a-secret")), "second_hash needs a hash"},
	{file(entry("a", "revoked_subjects = []")), "revoked_subjects needs a public_key"},
	{file(entry("a", "revoked_subjects = 'alice'")), "must be a list"},
	{file(entry("a", "revoked_subjects = ['alice', 7]")), "subject 2 must be text"},
	{file(entry("a", `capabilities = "stream:watch"`)), "must be a list"},
	{file(entry("a", `capabilities = ["stream:wach"]`)), `"stream:wach" is not one of`},
	{file(entry("a", `capabilities = [1]`)), "is not one of"},
	{file(entry("a", `watch_quota = -1`)), "watch_quota: must be a whole number"},
	{file(entry("a", `watch_quota = "10"`)), "without quotes"},
	{file(entry("a", `watch_quota = 1.000`)), "whole number"},
	{file(entry("a", `rate_limit = 10`)), "rate_limit"},
	{file(entry("a", `rate_limit = "0/s"`)), "not a rate"},
	{file(entry("a", `rate_limit = "10/m"`)), "not a rate"},
	{file(entry("a", `rate_limit = "4294967296/s"`)), "not a rate"},
	{file(entry("a", `expires = "2030-01-01"`)), "without quotes"},
	{file(entry("a", `expires = 12:00:00`)), "must be a date"},
	{file(entry("a", `expires = 1893456000000`)), "milliseconds"},
	{file(entry("a", `subject_watch_quota = 1`)), "need a public_key"},
	{file(entry("a", `subject_rate_limit = "1/s"`)), "need a public_key"},
}

func TestBadFiles(t *testing.T) {
	for _, c := range badFiles {
		_, err := Parse([]byte(c.text))
		wantError(t, err, c.cause)
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	_, err := Parse([]byte(file("x = " + strings.Repeat("[", 4<<20))))
	wantError(t, err, "line 2")
}

func TestAPastedSecretIsNotQuoted(t *testing.T) {
	const secret = "ba5eba11c0ffee"
	for _, line := range []string{
		"hash = '" + secret + "'", "hash = " + secret, "public_key = '" + secret + "'", secret,
		secret + " = 1", "capabilities = ['" + secret + "']", "rate_limit = '" + secret + "'",
	} {
		_, err := Parse([]byte(file("[[token]]\nid = 'a'\n" + line)))
		if err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got the error %v", line, err)
		}
	}
}

func TestNotesAreIgnoredWithAWarning(t *testing.T) {
	table := parse(t, file("owner = 'ops'\n", entry("a", "department = 'sales'")))
	want := []string{`unknown key "owner"`, `token 1 (id "a"): unknown key "department"`}
	if table.Len() != 1 || !slices.Equal(table.Warnings, want) {
		t.Errorf("got %d entries and the warnings %q", table.Len(), table.Warnings)
	}
	parse(t, file(entry("a", "comment = '5 a day'", "created_at = 2025-01-01", "customer_id = 7", "tags = ['a']", "[token.meta]", "plan = 3")))
}

func TestAnUnknownKeyThatMayBeALimitIsRefused(t *testing.T) {
	for line, cause := range map[string]string{
		"plan = 'gold'":             `unknown key "plan"`,
		"watch_qouta = 5":           `token 1 (id "a"): unknown key "watch_qouta"; write watch_quota`,
		"watchQuota = 5":            "write watch_quota",
		"rate-limit = '5/s'":        "write rate_limit",
		"expire = 'next week'":      "write expires",
		"capability = 'rpc:read'":   `"capability"`,
		"subject_quota = 5":         "would limit nothing",
		"addresses = 5":             "would limit nothing",
		"throttle = '5/s'":          "would limit nothing",
		"not_after = 2030-01-01":    "would limit nothing",
		"off = true":                "would limit nothing",
		"status = 'revoked'":        "would limit nothing",
		"hosts = ['a']":             "would limit nothing",
		"[token.limits]\nquota = 5": `"limits"`,
		"[token.meta]\nexpires = 0": `expires is inside the table "meta"`,
		"[[tokens]]\nid = 'b'":      "write token",
		"[defaults]\nquota = 5":     `"defaults"`,
	} {
		_, err := Parse([]byte(file(entry("a", line))))
		wantError(t, err, cause)
	}
	_, err := Parse([]byte(file("watch_quota = 5\n", entry("a"))))
	wantError(t, err, "belongs in an entry")
}

func TestOnlyTheSecretItselfIsAdmitted(t *testing.T) {
	long := strings.Repeat("x", MaxLength+1)
	table := parse(t, file(entry("a"),
		"[[token]]\nid = 'empty'\n"+hashLine(""), "[[token]]\nid = 'long'\n"+hashLine(long)))
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte("a-secret")))
	for _, text := range []string{"a", "A-secret", "a-secret ", hash, hashPrefix + hash, long} {
		_, _, err := table.Authenticate(text, now)
		wantError(t, err, "not known")
	}
	_, _, err := table.Authenticate("", now)
	wantError(t, err, "no token")
}

func TestCheckAgainstALaterTable(t *testing.T) {
	cred, _, err := parse(t, file(entry("a"))).Authenticate("a-secret", now)
	if err != nil {
		t.Fatal(err)
	}
	if e, err := parse(t, file(entry("a", `rate_limit = "3/s"`))).Check(cred, now); err != nil || e.Limits.Rate != 3 {
		t.Errorf("got %+v and the error %v", e, err)
	}
	for text, cause := range map[string]string{
		file(): "revoked",
		file("[[token]]\nid = 'a'\n" + hashLine("another")): "revoked",
		file(entry("a", "expires = 2029-01-01")):            "expired",
	} {
		_, err := parse(t, text).Check(cred, now)
		wantError(t, err, cause)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(file(tenantEntry("fleet", publicPEM(edSigner(1))))))
	for _, c := range badFiles {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := Parse(data)
		if err != nil {
			return
		}
		hashed := 0
		for id, e := range table.byID {
			if id == "" || id != e.ID || (len(e.keys) == 0) != (table.byHash[e.hash] == e) {
				t.Errorf("%q is indexed wrongly: %+v", id, e)
			}
			if len(e.keys) == 0 {
				hashed++
			}
			if e.secondHash != nil {
				hashed++
			}
		}
		if hashed != len(table.byHash) {
			t.Errorf("%d hashes admit %d entries", len(table.byHash), hashed)
		}
	})
}
