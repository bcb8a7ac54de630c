package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"

	sdk "github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/testkit/certtest"
)

// wsBurstTLS gives each of satcast's clients a signed token of its own. The peers check none.
func wsBurstTLS(t *trial) float64 {
	f, files := t.newFanout(), certtest.New(t, "127.0.0.1", time.Now().Add(24*time.Hour))
	trust, err := sdk.LoadTLS(files.Cert, "", "")
	t.check(err)
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}
	tokenFile, sign := t.newSigner()
	secure := t.startGateway(f.region, "--authfile", tokenFile, "--streamwstlscert", files.Cert, "--streamwstlskey", files.Key)
	f.region.gateway.Stop(t)
	f.region.gateway = secure
	dial := func(greeting string) func(peer) client {
		return func(p peer) client { return t.dialWebSocketBy(web, "wss://"+p.clients, greeting) }
	}
	certificate := []string{"--cert", files.Cert, "--key", files.Key}
	return t.againstRaw(noTarget, 0,
		f.burst(func() client {
			return t.dialWebSocketBy(web, fmt.Sprintf("wss://%s/ws?categories=%d&access_token=%s", secure.HTTP, probe.Mempool, sign()), "")
		}),
		f.peer("centrifuge-batched", dial(centrifugeGreeting), t.publish, certificate...), f.peer("raw-tcp", dial(""), t.publish, certificate...))
}

// newSigner returns a token file, and what makes a new subject's token for it.
func (t *trial) newSigner() (tokenFile string, sign func() string) {
	public, private, err := ed25519.GenerateKey(nil)
	t.check(err)
	der, err := x509.MarshalPKIXPublicKey(public)
	t.check(err)
	const entry = "version = 1\n[[token]]\nid = 'fleet'\ncapabilities = ['stream:subscribe']\npublic_key = '''%s'''\n"
	return t.writeFile("tokens.toml", fmt.Appendf(nil, entry, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))), func() string {
		claims := jwt.RegisteredClaims{Issuer: "fleet", Subject: rand.Text(), ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour))}
		token, err := jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims).SignedString(private)
		t.check(err)
		return token
	}
}
