// Package certs serves a listener's TLS certificate and client CA from files that may change.
// A reload applies to later handshakes, and ends the connections of clients that it no longer admits.
package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/satcast/satcast/internal/reload"
	"github.com/satcast/satcast/internal/wake"
)

// checkEvery is how often Run looks at the files.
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

// Given reports whether the options ask for TLS at all.
func (c Config) Given() bool {
	return c.CertFile+c.KeyFile+c.ClientCAFile != "" || len(c.AllowedClients) > 0
}

// Store holds the last good certificate and client CA. It is safe for concurrent use.
type Store struct {
	cfg         Config
	certificate atomic.Pointer[tls.Certificate]
	clients     clients
	poller      reload.Poller // Its lock comes before that of clients.
}

// Load reads and checks the files.
func Load(cfg Config) (*Store, error) {
	if cfg.CertFile == "" || cfg.KeyFile == "" {
		return nil, errors.New("TLS needs both a certificate and a key")
	}
	names, err := cleanNames(cfg, cfg.AllowedClients)
	if err != nil {
		return nil, err
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	s := &Store{cfg: cfg, clients: clients{policy: policy{namesOnly: len(names) > 0, names: names}, open: map[*conn]proof{}}}
	s.poller.Paths = []string{cfg.CertFile, cfg.KeyFile, cfg.ClientCAFile}
	s.poller.Read, s.poller.Apply = func() []reload.File { return readFiles(cfg) }, s.reload
	if err := s.load(filesOf(s.poller.First())); err != nil {
		return nil, err
	}
	return s, nil
}

// TLSConfig returns a server configuration that always uses the latest files. nextProtos must list
// every ALPN protocol to offer: what a server adds to the returned value later has no effect. With a
// client CA, it admits only connections of [Store.Listener].
func (s *Store) TLSConfig(nextProtos ...string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: slices.Clone(nextProtos),
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			config := &tls.Config{
				MinVersion:   tls.VersionTLS12,
				NextProtos:   nextProtos,
				Certificates: []tls.Certificate{*s.certificate.Load()},
			}
			if s.cfg.ClientCAFile != "" {
				config.ClientAuth = tls.RequireAndVerifyClientCert
				config.ClientCAs = s.clients.authorities()
				config.VerifyConnection = func(state tls.ConnectionState) error { return s.admit(hello.Conn, state.PeerCertificates) }
				// Each connection proves itself against the CA of the moment, never by an old ticket.
				config.SessionTicketsDisabled = true
			}
			return config, nil
		},
	}
}

// Certificate returns the latest certificate. It suits [tls.Config.GetCertificate].
func (s *Store) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return s.certificate.Load(), nil
}

// Reload reads the files now. If the certificate or the client CA is bad it logs why, and the old one
// stays in use.
func (s *Store) Reload() { s.poller.Reload() }

// Run reloads the files whenever they change, and returns nil when ctx ends.
func (s *Store) Run(ctx context.Context) error {
	wake.Every(ctx, checkEvery, func() { s.poller.Poll() })
	return nil
}

func (s *Store) reload(read []reload.File) {
	if err := s.load(filesOf(read)); err != nil {
		s.cfg.Log.Error("the TLS files were not reloaded; the old ones stay in use in place of the bad ones", "cause", err)
	}
}

// load takes the two parts separately, so that a bad certificate cannot keep a removed CA in force.
func (s *Store) load(f files) error {
	return errors.Join(s.loadCertificate(f), s.loadClientCA(f))
}

func (s *Store) loadCertificate(f files) error {
	certificate, err := f.certificate(s.cfg)
	if err != nil {
		return err
	}
	s.certificate.Store(certificate)
	expires := certificate.Leaf.NotAfter
	if time.Now().After(expires) {
		s.cfg.Log.Warn("the TLS certificate has expired", "file", s.cfg.CertFile, "expires", expires)
	}
	s.cfg.Log.Info("loaded the TLS certificate", "file", s.cfg.CertFile, "expires", expires)
	return nil
}

func (s *Store) loadClientCA(f files) error {
	if s.cfg.ClientCAFile == "" || f.clientCA.Err != nil {
		return f.clientCA.Err
	}
	authorities, err := parseAuthorities(f.clientCA.Data)
	// Emptying the file is how the last CA is removed. At the start it can only be a slip.
	if running := s.clients.authorities() != nil; running && len(bytes.TrimSpace(f.clientCA.Data)) == 0 {
		s.cfg.Log.Warn("the client CA file is empty, so no client is admitted", "file", s.cfg.ClientCAFile)
	} else if err != nil {
		return fmt.Errorf("client CA %s: %w", s.cfg.ClientCAFile, err)
	}
	s.revise(func(p *policy) { p.authorities = authorities })
	return nil
}
