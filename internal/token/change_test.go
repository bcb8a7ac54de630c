package token

import (
	"errors"
	"testing"

	"github.com/golang-jwt/jwt/v5"
)

func TestChangingASecretOrAKey(t *testing.T) {
	oldKey, newKey := edSigner(1), edSigner(2)
	during := parse(t, file(entry("a", "second_"+hashLine("old")), tenantEntry("fleet", publicPEM(newKey, oldKey))))
	afterwards := parse(t, file(entry("a"), tenantEntry("fleet", publicPEM(newKey))))
	for _, c := range []struct {
		text, id, admitting string
		end                 error
	}{
		{"a-secret", "a", "hash", nil},
		{"old", "a", "second_hash", errRevoked},
		{sign(newKey, nil), "fleet", "public_key 1", nil},
		{sign(oldKey, nil), "fleet", "public_key 2", errRevoked},
	} {
		cred, e, err := during.Authenticate(c.text, now)
		if err != nil || cred.ID != c.id || e.Admitting(cred) != c.admitting {
			t.Fatalf("%s: got %+v and the error %v", c.admitting, cred, err)
		}
		if _, err := afterwards.Check(cred, now); !errors.Is(err, c.end) {
			t.Errorf("%s: afterwards got the error %v, want %v", c.admitting, err, c.end)
		}
	}
}

func TestRevokedSubjects(t *testing.T) {
	key := edSigner(1)
	table := parse(t, file(tenantEntry("fleet", publicPEM(key), `revoked_subjects = ["phone"]`)))
	for subject, want := range map[string]error{"phone": ErrSubjectRevoked, "Phone": nil} {
		if _, _, err := table.Authenticate(sign(key, jwt.MapClaims{"sub": subject}), now); !errors.Is(err, want) {
			t.Errorf("%s: got the error %v, want %v", subject, err, want)
		}
	}
}

func TestASignedTokenIsNeverAnOperators(t *testing.T) {
	const may = `capabilities = ["admin"]`
	table := parse(t, file(entry("operator", may), tenantEntry("fleet", publicPEM(edSigner(1)), may)))
	if !table.byID["operator"].Can(Admin) || table.byID["fleet"].Can(Admin) || len(table.Warnings) != 1 {
		t.Errorf("got %+v and the warnings %q", table.byID["fleet"], table.Warnings)
	}
}
