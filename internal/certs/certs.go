// Package certs serves a listener's TLS certificate and client CA from files that may change.
// A reload applies to later handshakes and leaves open connections alone.
package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// checkEvery is how often Run reads the files.
const checkEvery = time.Second

// Config names the PEM files of one listener.
type Config struct {
	CertFile string // The certificate, then any intermediates.
	KeyFile  string
	// ClientCAFile, if set, requires each client to present a certificate signed by one of its CAs.
	ClientCAFile string
	// AllowedClients are the common names and DNS names to admit. Empty admits any signed certificate.
	AllowedClients []string
	Log            *slog.Logger // Nil discards.
}

// Store holds the last good set of files. It is safe for concurrent use.
type Store struct {
	cfg     Config
	current atomic.Pointer[material]

	mu    sync.Mutex // Orders reloads, and guards tried.
	tried files      // What the files held when they were last loaded or found bad.
}

// Load reads and checks the files.
func Load(cfg Config) (*Store, error) {
	cfg.AllowedClients = slices.Clone(cfg.AllowedClients)
	for i, name := range cfg.AllowedClients {
		cfg.AllowedClients[i] = strings.TrimSpace(name)
	}
	switch {
	case cfg.CertFile == "" || cfg.KeyFile == "":
		return nil, errors.New("TLS needs both a certificate and a key")
	case len(cfg.AllowedClients) > 0 && cfg.ClientCAFile == "":
		return nil, errors.New("a list of allowed clients needs a client CA")
	case slices.Contains(cfg.AllowedClients, ""):
		// It would match every certificate that has no common name.
		return nil, errors.New("the list of allowed clients has an empty name")
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	s := &Store{cfg: cfg}
	if err := s.load(readFiles(cfg)); err != nil {
		return nil, err
	}
	return s, nil
}

// TLSConfig returns a server configuration that always uses the latest files. nextProtos must list
// every ALPN protocol to offer: what a server adds to the returned value later has no effect.
func (s *Store) TLSConfig(nextProtos ...string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: slices.Clone(nextProtos),
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			m := s.current.Load()
			config := &tls.Config{
				MinVersion:   tls.VersionTLS12,
				NextProtos:   nextProtos,
				Certificates: []tls.Certificate{m.certificate},
			}
			if m.clientCAs != nil {
				config.ClientAuth = tls.RequireAndVerifyClientCert
				config.ClientCAs = m.clientCAs
				config.VerifyConnection = s.checkAllowed
				// Each connection proves itself against the CA of the moment, never by an old ticket.
				config.SessionTicketsDisabled = true
			}
			return config, nil
		},
	}
}

// checkAllowed runs once the client's certificate has been verified.
func (s *Store) checkAllowed(state tls.ConnectionState) error {
	if len(s.cfg.AllowedClients) == 0 {
		return nil
	}
	leaf := state.PeerCertificates[0]
	for _, allowed := range s.cfg.AllowedClients {
		sameHost := func(name string) bool { return strings.EqualFold(name, allowed) }
		if leaf.Subject.CommonName == allowed || slices.ContainsFunc(leaf.DNSNames, sameHost) {
			return nil
		}
	}
	// The client sees only "bad certificate", and gRPC does not report failed handshakes.
	s.cfg.Log.Warn("refused a client certificate that is not on the list of allowed clients",
		"common_name", leaf.Subject.CommonName, "dns_names", leaf.DNSNames)
	return fmt.Errorf("the client certificate %q is not on the list of allowed clients", leaf.Subject.CommonName)
}

// Reload reads the files now. If they are bad it logs why, and the old ones stay in use.
func (s *Store) Reload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reload(readFiles(s.cfg))
}

// Run reloads the files whenever they change, and returns nil when ctx ends.
func (s *Store) Run(ctx context.Context) error {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			s.poll()
		}
	}
}

func (s *Store) poll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := readFiles(s.cfg); !f.equal(s.tried) {
		s.reload(f)
	}
}

func (s *Store) reload(f files) {
	if err := s.load(f); err != nil {
		s.cfg.Log.Error("the TLS files were not reloaded; the old ones stay in use", "cause", err)
	}
}

func (s *Store) load(f files) error {
	s.tried = f
	m, err := f.parse(s.cfg)
	if err != nil {
		return err
	}
	s.current.Store(m)
	expires := m.certificate.Leaf.NotAfter
	if time.Now().After(expires) {
		s.cfg.Log.Warn("the TLS certificate has expired", "file", s.cfg.CertFile, "expires", expires)
	}
	s.cfg.Log.Info("loaded the TLS certificate", "file", s.cfg.CertFile, "expires", expires)
	return nil
}
