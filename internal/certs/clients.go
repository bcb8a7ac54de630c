package certs

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

var errNotListed = errors.New("it is not on the list of allowed clients")

// policy says which clients are admitted.
type policy struct {
	authorities *x509.CertPool // Nil without mTLS.
	// namesOnly says that a client must have one of names, even if there are none.
	namesOnly bool
	names     []string
}

func cleanNames(cfg Config, names []string) ([]string, error) {
	names = slices.Clone(names)
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	switch {
	case len(names) > 0 && cfg.ClientCAFile == "":
		return nil, errors.New("a list of allowed clients needs a client CA")
	case slices.Contains(names, ""):
		// It would match every certificate that has no common name.
		return nil, errors.New("the list of allowed clients has an empty name")
	}
	return names, nil
}

// proof is what a client showed in its handshake, and when.
type proof struct {
	chain []*x509.Certificate
	shown time.Time
}

// check returns why the client is not admitted.
func (p *policy) check(client proof) error {
	leaf := client.chain[0]
	options := x509.VerifyOptions{Roots: p.authorities, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range client.chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := leaf.Verify(options); err != nil {
		// A connection outlives its certificate's dates, whether or not a reload happens to come.
		options.CurrentTime = client.shown
		if _, err := leaf.Verify(options); err != nil {
			return err
		}
	}
	isClient := func(name string) bool {
		return leaf.Subject.CommonName == name || slices.ContainsFunc(leaf.DNSNames, func(host string) bool { return strings.EqualFold(host, name) })
	}
	if p.namesOnly && !slices.ContainsFunc(p.names, isClient) {
		return errNotListed
	}
	return nil
}

// clients holds the policy, and the open connections that it has admitted. One lock covers both, so
// a handshake is either judged by a new policy, or is there to be ended by it.
type clients struct {
	mu     sync.Mutex
	policy policy
	open   map[*conn]proof
}

func (c *clients) authorities() *x509.CertPool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.policy.authorities
}

// admit ends a handshake, during which the policy may have changed.
func (s *Store) admit(raw net.Conn, chain []*x509.Certificate) error {
	c, ok := raw.(*conn)
	if !ok {
		return errors.New("the connection could not be ended later: it is not from the store's Listener")
	}
	client, leaf := proof{chain, time.Now()}, chain[0]
	s.clients.mu.Lock()
	defer s.clients.mu.Unlock()
	if err := s.clients.policy.check(client); err != nil {
		// The client sees only "bad certificate", and gRPC does not report failed handshakes.
		s.cfg.Log.Warn("refused a client certificate", "common_name", leaf.Subject.CommonName, "dns_names", leaf.DNSNames, "cause", err)
		return fmt.Errorf("the client certificate %q: %w", leaf.Subject.CommonName, err)
	}
	if !c.closed {
		s.clients.open[c] = client
	}
	return nil
}

// revise changes the policy, and ends the connections that it no longer admits.
func (s *Store) revise(change func(*policy)) {
	s.clients.mu.Lock()
	defer s.clients.mu.Unlock()
	change(&s.clients.policy)
	for c, client := range s.clients.open {
		if err := s.clients.policy.check(client); err != nil {
			delete(s.clients.open, c)
			_ = c.Conn.Close() // its server's next read or write fails, whatever this says
			s.cfg.Log.Info("ended the connection of a client that is no longer admitted",
				"common_name", client.chain[0].Subject.CommonName, "address", c.RemoteAddr().String(), "cause", err)
		}
	}
}

// Allow replaces the list of allowed clients, and ends the connections of those that it leaves out.
// Whoever removes the last name hardly means to admit everyone, so an emptied list admits nobody.
// A bad list is logged, and the old one stays in use.
func (s *Store) Allow(names []string) {
	names, err := cleanNames(s.cfg, names)
	if err != nil {
		s.cfg.Log.Error("the allowed clients were not reloaded; the old ones stay in use", "cause", err)
		return
	}
	s.revise(func(p *policy) {
		p.names, p.namesOnly = names, p.namesOnly || len(names) > 0
		if p.namesOnly && len(names) == 0 {
			s.cfg.Log.Warn("the list of allowed clients is now empty, so no client is admitted; a restart would admit every signed certificate")
		}
	})
}

// Listener returns a listener whose connections end when their client's CA or name is removed. With
// a client CA, TLS must be given these very connections, with no wrapper in between.
func (s *Store) Listener(l net.Listener) net.Listener { return listener{l, &s.clients} }

type listener struct {
	net.Listener
	clients *clients
}

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: c, clients: l.clients}, nil
}

type conn struct {
	net.Conn
	clients *clients
	closed  bool // Under clients.mu.
}

func (c *conn) Close() error {
	c.clients.mu.Lock()
	c.closed = true
	delete(c.clients.open, c)
	c.clients.mu.Unlock()
	return c.Conn.Close()
}
