package token

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	// maxLifetime bounds the harm of a leaked JWT, which can be revoked only with all of its subject's.
	maxLifetime = 24 * time.Hour
	// clockSkew is how far a tenant's clock may run ahead of ours.
	clockSkew = time.Minute
	// audience must be among a JWT's audiences, if it names any.
	audience = "satcast"

	// MaxSubjectLength is in bytes.
	MaxSubjectLength = 256

	minRSABits = 2048
	// maxKeys bounds the signature checks that one forged token can cause.
	maxKeys = 4
)

// publicKey is a tenant's key with the one algorithm that it verifies, so that a token never
// chooses how it is checked.
type publicKey struct {
	key    crypto.PublicKey
	method jwt.SigningMethod
	hash   sha256Sum
}

func parseKeys(value any) ([]publicKey, error) {
	text, _ := value.(string)
	// People indent multi-line strings, which PEM does not allow.
	var rest []byte
	for line := range strings.Lines(text) {
		rest = append(rest, strings.TrimSpace(line)+"\n"...)
	}
	var keys []publicKey
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			break
		}
		key, err := parseKey(block)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	// pem.Decode passes over a damaged block without a word.
	if len(keys) == 0 || len(keys) != strings.Count(text, "-----BEGIN") {
		return nil, errors.New("must be whole PEM blocks, from -----BEGIN PUBLIC KEY----- to -----END PUBLIC KEY-----")
	}
	if len(keys) > maxKeys {
		return nil, fmt.Errorf("holds %d keys; the limit is %d", len(keys), maxKeys)
	}
	return keys, nil
}

func parseKey(block *pem.Block) (publicKey, error) {
	if block.Type != "PUBLIC KEY" {
		return publicKey{}, fmt.Errorf("holds a %q block; give a PUBLIC KEY, as `openssl pkey -pubout` prints it", block.Type)
	}
	key, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return publicKey{}, fmt.Errorf("not an Ed25519, ECDSA P-256 or RSA key: %w", err)
	}
	var method jwt.SigningMethod
	switch k := key.(type) {
	case ed25519.PublicKey:
		method = jwt.SigningMethodEdDSA
	case *ecdsa.PublicKey:
		if k.Curve == elliptic.P256() {
			method = jwt.SigningMethodES256
		}
	case *rsa.PublicKey:
		if k.N.BitLen() >= minRSABits {
			method = jwt.SigningMethodRS256
		}
	}
	if method == nil {
		return publicKey{}, fmt.Errorf("must be Ed25519, ECDSA P-256, or RSA of at least %d bits", minRSABits)
	}
	return publicKey{key: key, method: method, hash: sha256.Sum256(block.Bytes)}, nil
}

// verify authenticates text as a JWT signed by the tenant that it names as its issuer.
func (t *Table) verify(text string, now time.Time) (Credential, error) {
	unverified := jwt.MapClaims{}
	if _, _, err := jwt.NewParser().ParseUnverified(text, unverified); err != nil {
		return Credential{}, errUnknown
	}
	issuer, _ := unverified["iss"].(string)
	entry := t.byID[issuer]
	if entry == nil {
		return Credential{}, errUnknown
	}
	for _, key := range entry.keys {
		parser := jwt.NewParser(jwt.WithValidMethods([]string{key.method.Alg()}), jwt.WithoutClaimsValidation())
		if _, err := parser.Parse(text, func(*jwt.Token) (any, error) { return key.key, nil }); err != nil {
			continue
		}
		// Types are checked after the signature, so that a tenant is told of a numeric sub.
		var claims jwt.RegisteredClaims
		if _, _, err := parser.ParseUnverified(text, &claims); err != nil {
			return Credential{}, errors.New("a signed token's sub, aud and jti must be strings, and its exp, nbf and iat Unix seconds")
		}
		if err := checkClaims(&claims, now); err != nil {
			return Credential{}, err
		}
		return Credential{ID: entry.ID, Subject: claims.Subject, proof: key.hash, expires: claims.ExpiresAt.Time}, nil
	}
	return Credential{}, errUnknown
}

// checkClaims stands in for the library's validation, whose leeway would also apply to exp and
// so admit a stream only for it to be ended at once.
func checkClaims(c *jwt.RegisteredClaims, now time.Time) error {
	latest := now.Add(clockSkew)
	issued := latest
	if c.IssuedAt != nil && c.IssuedAt.Before(now) {
		issued = c.IssuedAt.Add(clockSkew)
	}
	switch {
	case c.Subject == "" || len(c.Subject) > MaxSubjectLength:
		return fmt.Errorf("a signed token needs a sub of 1 to %d bytes", MaxSubjectLength)
	case c.ExpiresAt == nil:
		return errors.New("a signed token needs an exp")
	case !now.Before(c.ExpiresAt.Time):
		return errExpired
	case c.ExpiresAt.After(issued.Add(maxLifetime)):
		return fmt.Errorf("a signed token may last at most %.0f hours", maxLifetime.Hours())
	case c.NotBefore != nil && c.NotBefore.After(latest):
		return errors.New("the token is not valid yet")
	case len(c.Audience) > 0 && !slices.Contains(c.Audience, audience):
		return fmt.Errorf("the token's aud does not include %q", audience)
	}
	return nil
}
