package bus

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"golang.org/x/crypto/argon2"
)

// provenName is the host in every certificate that a token vouches for. No real host has it.
const provenName = "bus.satcast.invalid"

// Whoever can connect sees a signature by a token's key, and can try guesses against it at home. So
// the derivation is slow. Roles that differ in any of these cannot talk to each other.
const (
	keySalt      = "satcast bus key 1"
	keyPasses    = 4
	keyMemoryKiB = 32 << 10
	// shortToken is the length under which even a slow search may succeed.
	shortToken = 16
)

// proof shows in a TLS handshake that this process has a token, and checks that its peer has one too.
//
// Each token gives the key of an authority, and those authorities are all that is trusted. Each of
// them certifies one intermediate key, which certifies the process's own. So two ends need only one
// token in common, and need not say which. Nothing that they send is of use without the own key, which
// is random and never leaves the process.
type proof struct {
	certificate tls.Certificate
	authorities *x509.CertPool
}

// newProof returns nil if there is no token.
func newProof(token, second string, log *slog.Logger) (*proof, error) {
	short, err := shortTokens(token, second)
	if token == "" {
		return nil, err
	}
	for _, flag := range short {
		log.Warn(flag + " is short enough to be guessed: " + makeToken)
	}
	own, intermediate := newHolder("satcast role", randomSeed()), newHolder("satcast process", randomSeed())
	own.IsCA, own.KeyUsage, own.DNSNames = false, x509.KeyUsageDigitalSignature, []string{provenName}
	leaf, err := intermediate.certify(own)
	if err != nil {
		return nil, err
	}
	p := &proof{tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: own.key}, x509.NewCertPool()}
	for _, text := range []string{token, second} {
		if text == "" {
			continue
		}
		authority := newHolder("satcast token", tokenSeed(text))
		root, err := authority.certify(authority)
		if err != nil {
			return nil, err
		}
		link, err := authority.certify(intermediate)
		if err != nil {
			return nil, err
		}
		p.authorities.AddCert(root)
		p.certificate.Certificate = append(p.certificate.Certificate, link.Raw)
	}
	return p, nil
}

const makeToken = "make one with `openssl rand -hex 32`"

// shortTokens returns the flags whose tokens could be guessed, and refuses a second token without a first.
func shortTokens(token, second string) (flags []string, _ error) {
	if token == "" && second != "" {
		return nil, errors.New("--bus-second-token needs --bus-token")
	}
	for _, t := range []struct{ flag, text string }{{"--bus-token", token}, {"--bus-second-token", second}} {
		if t.text != "" && len(t.text) < shortToken {
			flags = append(flags, t.flag)
		}
	}
	return flags, nil
}

func tokenSeed(token string) []byte {
	defer debug.FreeOSMemory() // or an idle role would be twice its size for minutes
	return argon2.IDKey([]byte(token), []byte(keySalt), keyPasses, keyMemoryKiB, 1, ed25519.SeedSize)
}

func randomSeed() []byte {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // it cannot fail
	return seed
}

// holder is a key, and the template of a certificate for it.
type holder struct {
	x509.Certificate
	key ed25519.PrivateKey
}

// newHolder returns an authority that is valid at any date, so that no clock can break the bus.
func newHolder(name string, seed []byte) *holder {
	return &holder{x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		BasicConstraintsValid: true, IsCA: true, KeyUsage: x509.KeyUsageCertSign,
	}, ed25519.NewKeyFromSeed(seed)}
}

func (h *holder) certify(subject *holder) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, &subject.Certificate, &h.Certificate, subject.key.Public(), h.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
