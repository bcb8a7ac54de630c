package integration

import (
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
)

func TestRemovingACAOrAClientEndsItsStreams(t *testing.T) {
	t.Parallel()
	kept, removed := newCertificate(t, "kept", nil), newCertificate(t, "removed", nil)
	authorities := tempFile(t, "ca.pem", kept.certPEM+removed.certPEM)
	config := tempFile(t, "satcast.toml", `eventsgrpcmtlsclientallow = ["wallet", "shop"]`)
	s := runScene(t, "--config", config, "--eventsgrpcmtls", "--eventsgrpcmtlsclientca", authorities,
		"--eventsgrpctlscert", tempFile(t, "cert.pem", kept.certPEM), "--eventsgrpctlskey", tempFile(t, "key.pem", kept.keyPEM))
	at, address := s.gateway.Endpoint, regtest.NewAddress()
	// open returns a check that the client has been put out.
	open := func(name string, issuer *certificate) (probe.Group, func()) {
		clients := kept.trusting([]probe.Client{subscribe, watch}, newCertificate(t, name, issuer).Certificate)
		g := probe.OpenGroup(t, clients, at, matchesOnly)
		return g, func() {
			t.Helper()
			for _, stream := range g {
				stream.ExpectEnd(t, codes.Unavailable, 0)
			}
			cannotConnect(t, at, "that was removed", clients)
		}
	}
	wallet, _ := open("wallet", kept)
	_, shopIsOut := open("shop", kept)
	_, otherWalletIsOut := open("wallet", removed)
	wallet.Apply(t, addScripts(address))

	replaceFile(t, authorities, kept.certPEM)
	otherWalletIsOut()
	replaceFile(t, config, `eventsgrpcmtlsclientallow = ["wallet"]`)
	s.gateway.Signal(t, syscall.SIGHUP)
	shopIsOut()
	s.paid(t, wallet, address)
}
