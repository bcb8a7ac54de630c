package token

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// must is for setup steps that cannot fail on good input.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func edSigner(seed byte) crypto.Signer {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func publicPEM(keys ...crypto.Signer) (text string) {
	for _, key := range keys {
		text += string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Public()))}))
	}
	return text
}

func tenantEntry(id, keys string, lines ...string) string {
	return fmt.Sprintf("[[token]]\nid = %q\npublic_key = '''\n%s'''\n%s\n", id, keys, strings.Join(lines, "\n"))
}

// claims are good ones for the tenant "fleet", with changes. A nil value removes a claim.
func claims(changes jwt.MapClaims) jwt.MapClaims {
	all := jwt.MapClaims{"iss": "fleet", "sub": "phone", "exp": after(time.Hour)}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	return all
}

func after(d time.Duration) int64 { return now.Add(d).Unix() }

func sign(key crypto.Signer, changes jwt.MapClaims) string {
	return must(jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims(changes)).SignedString(key))
}

func TestEachKindOfKey(t *testing.T) {
	rsaKey := must(rsa.GenerateKey(rand.Reader, minRSABits))
	keys := map[jwt.SigningMethod]crypto.Signer{
		jwt.SigningMethodEdDSA: edSigner(1),
		jwt.SigningMethodES256: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
		jwt.SigningMethodRS256: rsaKey,
	}
	pasted := strings.ReplaceAll(publicPEM(slices.Collect(maps.Values(keys))...), "\n", "\r\n    ")
	table := parse(t, file(tenantEntry("fleet", pasted, "subject_watch_quota = 4", `subject_rate_limit = "2/s"`)))
	for method, key := range keys {
		cred, e, err := table.Authenticate(must(jwt.NewWithClaims(method, claims(nil)).SignedString(key)), now)
		if err != nil || cred.ID != "fleet" || cred.Subject != "phone" || *e.SubjectLimits.WatchQuota != 4 || e.SubjectLimits.Rate != 2 {
			t.Errorf("%s: got %+v, %+v and the error %v", method.Alg(), cred, e, err)
		}
	}
	_, _, err := table.Authenticate(must(jwt.NewWithClaims(jwt.SigningMethodPS256, claims(nil)).SignedString(rsaKey)), now)
	wantError(t, err, "not known")
}

func TestBadKeys(t *testing.T) {
	good := publicPEM(edSigner(1))
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(edSigner(1)))})
	for _, c := range []struct{ keys, cause string }{
		{"", "whole PEM blocks"},
		{good + good[:50], "whole PEM blocks"},
		{string(private), "openssl pkey -pubout"},
		{string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: []byte("x")})), "not an Ed25519"},
		{publicPEM(must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))), "P-256"},
		{publicPEM(must(rsa.GenerateKey(rand.Reader, 1024))), "at least 2048"},
		{strings.Repeat(good, maxKeys+1), "the limit is 4"},
	} {
		_, err := Parse([]byte(file(tenantEntry("fleet", c.keys))))
		wantError(t, err, c.cause)
	}
	_, err := Parse([]byte(file(tenantEntry("fleet", good, hashLine("x")))))
	wantError(t, err, "exactly one")
}

func TestClaims(t *testing.T) {
	key := edSigner(1)
	table := parse(t, file(tenantEntry("fleet", publicPEM(key))))
	for _, good := range []jwt.MapClaims{
		{"exp": after(time.Second)},
		{"aud": "satcast"},
		{"aud": []string{"other", "satcast"}},
		{"sub": strings.Repeat("x", MaxSubjectLength)},
		{"iat": after(clockSkew), "nbf": after(clockSkew), "exp": after(clockSkew + maxLifetime)},
	} {
		if _, _, err := table.Authenticate(sign(key, good), now); err != nil {
			t.Errorf("%v: %v", good, err)
		}
	}
	for _, c := range []struct {
		changes jwt.MapClaims
		cause   string
	}{
		{jwt.MapClaims{"sub": nil}, "needs a sub"},
		{jwt.MapClaims{"sub": strings.Repeat("x", MaxSubjectLength+1)}, "needs a sub"},
		{jwt.MapClaims{"sub": 42}, "sub"},
		{jwt.MapClaims{"exp": "tomorrow"}, "exp"},
		{jwt.MapClaims{"exp": nil}, "needs an exp"},
		{jwt.MapClaims{"exp": after(0)}, "expired"},
		{jwt.MapClaims{"exp": time.Time{}.Unix()}, "expired"},
		{jwt.MapClaims{"exp": after(25 * time.Hour)}, "at most 24 hours"},
		{jwt.MapClaims{"exp": now.UnixMilli()}, "at most 24 hours"},
		{jwt.MapClaims{"iat": after(-24 * time.Hour)}, "at most 24 hours"},
		{jwt.MapClaims{"iat": after(48 * time.Hour), "exp": after(49 * time.Hour)}, "at most 24 hours"},
		{jwt.MapClaims{"nbf": after(clockSkew + time.Second)}, "not valid yet"},
		{jwt.MapClaims{"aud": "other"}, "aud"},
	} {
		_, _, err := table.Authenticate(sign(key, c.changes), now)
		wantError(t, err, c.cause)
	}
}

func TestTokensThatTheTenantDidNotSign(t *testing.T) {
	key, other := edSigner(1), edSigner(2)
	table := parse(t, file(tenantEntry("fleet", publicPEM(key)), tenantEntry("rival", publicPEM(other)), entry("plain")))
	good, edited := strings.Split(sign(key, nil), "."), strings.Split(sign(key, jwt.MapClaims{"sub": "b"}), ".")
	for name, text := range map[string]string{
		"another tenant's key":    sign(other, nil),
		"that, with a bad claim":  sign(other, jwt.MapClaims{"sub": 42}),
		"an unknown issuer":       sign(key, jwt.MapClaims{"iss": "nobody"}),
		"an issuer without a key": sign(key, jwt.MapClaims{"iss": "plain"}),
		"edited claims":           good[0] + "." + edited[1] + "." + good[2],
		"no signature":            good[0] + "." + good[1] + ".",
		"alg none":                must(jwt.NewWithClaims(jwt.SigningMethodNone, claims(nil)).SignedString(jwt.UnsafeAllowNoneSignatureType)),
		"the public key as HMAC":  must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims(nil)).SignedString([]byte(publicPEM(key)))),
		"the public key itself":   string(must(x509.MarshalPKIXPublicKey(key.Public()))),
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := table.Authenticate(text, now)
			wantError(t, err, "not known")
		})
	}
}

func TestASignedTokenLastsAsLongAsItsKeyAndItsTenant(t *testing.T) {
	old, next := edSigner(1), edSigner(2)
	table := parse(t, file(tenantEntry("fleet", publicPEM(old))))
	cred, _, err := table.Authenticate(sign(old, nil), now)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := parse(t, file(tenantEntry("fleet", publicPEM(next, old)))).Check(cred, now); err != nil {
		t.Errorf("while both keys are listed: %v", err)
	}
	_, err = table.Check(cred, now.Add(time.Hour))
	wantError(t, err, "expired")
	for text, cause := range map[string]string{
		file():               "revoked",
		file(entry("fleet")): "revoked",
		file(tenantEntry("fleet", publicPEM(next))):                        "revoked",
		file(tenantEntry("fleet", publicPEM(old), "expires = 2029-01-01")): "expired",
	} {
		_, err := parse(t, text).Check(cred, now)
		wantError(t, err, cause)
	}
}

func FuzzAuthenticate(f *testing.F) {
	table := must(Parse([]byte(file(tenantEntry("fleet", publicPEM(edSigner(1)))))))
	good := sign(edSigner(1), nil)
	signed := good[:strings.LastIndex(good, ".")+1]
	for _, seed := range []string{good, signed, sign(edSigner(2), nil), "..", "e30.e30.", "bnVsbA.bnVsbA."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if cred, _, err := table.Authenticate(text, now); err == nil && !strings.HasPrefix(text, signed) {
			t.Errorf("admitted %+v, which the tenant never signed", cred)
		}
	})
}
