package bus

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/satcast/satcast/internal/certs"
)

// With a token, every link is TLS whatever its addresses: two loopback ends may be joined by a
// tunnel. The handshake is all the authentication there is, so the token itself is never sent.

// serverTLS returns nil if there is neither a token nor a certificate of the operator's own.
// The latter takes the place of the server's proof, but not of its clients'.
func serverTLS(p *proof, own *certs.Store) *tls.Config {
	switch {
	case p == nil && own == nil:
		return nil
	case p == nil:
		return own.TLSConfig()
	}
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, // before it, a client's certificate travels in the clear
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: p.authorities, SessionTicketsDisabled: true,
	}
	if own == nil {
		config.Certificates = []tls.Certificate{p.certificate}
	} else {
		config.GetCertificate = own.Certificate
	}
	return config
}

// clientTLS returns nil if no token, URL or authority asks for TLS. Otherwise every server must
// offer it: with a certificate from an authority if one is asked for, and else with proof of a token.
func clientTLS(p *proof, caFile string, urls ...*url.URL) (config *tls.Config, err error) {
	switch {
	case caFile != "" || slices.ContainsFunc(urls, func(u *url.URL) bool { return u.Scheme == "tls" }):
		if config, err = certs.ClientConfig(caFile); err != nil {
			return nil, fmt.Errorf("--bus-tls-ca: %w", err)
		}
	case p != nil:
		config = &tls.Config{RootCAs: p.authorities, ServerName: provenName}
	}
	if p != nil {
		config.MinVersion, config.Certificates = tls.VersionTLS13, []tls.Certificate{p.certificate}
	}
	return config, nil
}

// mismatch says which options disagree, if that is why a handshake failed at either end. Otherwise it returns "".
func mismatch(err error) string {
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
		wrongHost, _ := errors.AsType[x509.HostnameError](err)
		switch proven := slices.Contains(failed.UnverifiedCertificates[0].DNSNames, provenName); {
		case proven && unknownAuthority:
			return "the two ends have no --bus-token in common"
		case proven:
			return "the server has a token and no --bus-tls-cert: give this role the same --bus-token, a nats:// URL and no --bus-tls-ca"
		case wrongHost.Host == provenName:
			return "the server has a --bus-tls-cert: give this role --bus-tls-ca, or a tls:// URL"
		}
		return "the other end's certificate is not trusted: see --bus-tls-cert and --bus-tls-ca"
	}
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	alert, _ := errors.AsType[*net.OpError](err)
	switch text := err.Error(); {
	case plain || errors.Is(err, nats.ErrSecureConnWanted):
		return "the server offers no TLS: it has no --bus-token, or is of an earlier release, or this is the wrong port"
	case strings.Contains(text, "didn't provide a certificate"):
		return "the other end has no --bus-token, or is of an earlier release"
	case alert != nil && alert.Op == "remote error":
		return "the other end refused this one: they have no --bus-token in common, --bus-tls-ca does not fit --bus-tls-cert, or it is of an earlier release"
	}
	return ""
}

// explain puts the cause of a mismatch before err.
func explain(err error) error {
	if cause := mismatch(err); cause != "" {
		return fmt.Errorf("%s (%w)", cause, err)
	}
	return err
}
