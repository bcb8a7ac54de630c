package redistest

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/internal/testkit/certtest"
)

// The default user's passwords on a Network, and the name by which its Sentinels know their master.
const (
	Password         = "for-servers"
	SentinelPassword = "for+sentinels"
	MasterName       = "quotas"
)

// Network starts servers that also listen on loopback ports, where they reach each other.
type Network struct {
	// TLS, if set, is every server's certificate, and the one that their clients must show.
	TLS *certtest.Files
	// Settings are lines of redis.conf for all but the Sentinels.
	Settings []string
}

// Addr is the HOST:PORT of a server on a Network.
func (s *Server) Addr() string { return net.JoinHostPort("127.0.0.1", s.port) }

// Addrs lists servers as a URL does.
func Addrs(servers ...*Server) string {
	addrs := make([]string, len(servers))
	for i, s := range servers {
		addrs[i] = s.Addr()
	}
	return strings.Join(addrs, ",")
}

// Master starts a server of its own.
func (n Network) Master(t testing.TB) *Server {
	t.Helper()
	return n.start(prepare(t), Password, n.Settings)
}

// Replica starts a server, and waits until it has copied the master.
func (n Network) Replica(t testing.TB, master *Server) *Server {
	t.Helper()
	s := n.start(prepare(t), Password, slices.Concat(n.Settings, []string{"replicaof 127.0.0.1 " + master.port}))
	s.Await("master_link_status:up", "info", "replication")
	return s
}

// Sentinel starts one that needs no other's vote. However slow the master is, it waits for FailOver.
func (n Network) Sentinel(t testing.TB, master *Server) *Server {
	t.Helper()
	s := prepare(t)
	s.args = []string{"--sentinel"}
	return n.start(s, SentinelPassword, []string{
		"sentinel monitor " + MasterName + " 127.0.0.1 " + master.port + " 1", "sentinel auth-pass " + MasterName + " " + Password,
		"sentinel down-after-milliseconds " + MasterName + " 3600000", "sentinel failover-timeout " + MasterName + " 3000",
	})
}

// FailOver kills a Sentinel's master, and waits until the Sentinel has promoted the replica.
func (s *Server) FailOver(master, replica *Server) {
	s.t.Helper()
	s.Await("master-link-status ok", "sentinel", "replicas", MasterName)
	master.Kill()
	s.Do("sentinel", "set", MasterName, "down-after-milliseconds", 1000)
	s.Await(replica.port, "sentinel", "get-master-addr-by-name", MasterName)
	s.Do("sentinel", "set", MasterName, "down-after-milliseconds", 3600000)
}

// Cluster starts three masters, each with a third of the slots, and waits until they all serve.
func (n Network) Cluster(t testing.TB) []*Server {
	t.Helper()
	const slots = 16384
	nodes := make([]*Server, 3)
	for i := range nodes {
		nodes[i] = n.start(prepare(t), Password, slices.Concat(n.Settings, []string{"cluster-enabled yes"}))
		nodes[i].Do("cluster", "set-config-epoch", i+1)
		nodes[i].Do("cluster", "addslotsrange", i*slots/len(nodes), (i+1)*slots/len(nodes)-1)
		for _, other := range nodes[:i] {
			nodes[i].Do("cluster", "meet", "127.0.0.1", other.port, other.busPort)
		}
	}
	for _, node := range nodes {
		node.Await("cluster_state:ok", "cluster", "info")
	}
	return nodes
}

// start tries other ports if another program has taken one first.
func (n Network) start(s *Server, password string, settings []string) *Server {
	s.t.Helper()
	for s.password = password; ; {
		s.port, s.busPort = s.freePort(), s.freePort()
		listen := []string{"port " + s.port}
		if n.TLS != nil {
			listen = []string{
				"port 0", "tls-port " + s.port, "tls-replication yes", "tls-cluster yes",
				"tls-cert-file " + n.TLS.Cert, "tls-key-file " + n.TLS.Key, "tls-ca-cert-file " + n.TLS.Cert,
			}
		}
		s.configure(slices.Concat(listen, settings, []string{
			"bind 127.0.0.1", "cluster-port " + s.busPort, "requirepass " + password, "masterauth " + Password, "repl-diskless-sync-delay 0",
		}))
		if err := s.launch(); err == nil || !strings.Contains(err.Error(), "Address already in use") {
			s.check(err)
			return s
		}
	}
}

func (s *Server) freePort() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	defer l.Close()
	_, port, _ := net.SplitHostPort(l.Addr().String())
	return port
}
