package quota

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/testkit/certtest"
	"github.com/satcast/satcast/internal/testkit/redistest"
)

// secureNetwork has the manual's user, and TLS with a certificate that names no IP address.
func secureNetwork(t *testing.T) (redistest.Network, TLSFiles) {
	files := certtest.New(t, "localhost", time.Now().AddDate(0, 6, 0))
	return redistest.Network{TLS: &files, Settings: []string{manualUser(t)}}, TLSFiles{CA: files.Cert, Cert: files.Cert, Key: files.Key}
}

func byName(servers ...*redistest.Server) string {
	return strings.ReplaceAll(redistest.Addrs(servers...), "127.0.0.1", "localhost")
}

// pair is two gateways that hold all of a quota of ten between them.
type pair [2]*gateway

// braced would move its keys to another slot, if it came before the hash tag.
var braced = Account{Token: "{elsewhere}"}

func startPair(t *testing.T, url string, files TLSFiles) (p pair) {
	t.Helper()
	wantChecked(t, url, files, "")
	for i := range p {
		p[i] = newSecureGateway(t, url, files)
		p[i].settle = 0
		p[i].run()
		p[i].wantGranted(braced, quotaOf(10), 5)
	}
	return p
}

// wantSharingAt waits until a server has both gateways' counts, and then has it decide.
func (p pair) wantSharingAt(t *testing.T, server *redistest.Server) {
	t.Helper()
	for _, g := range p {
		server.Await(g.heldKey()+"]", "keys", g.heldKey())
	}
	for _, g := range p {
		await(t, "Redis to refuse an eleventh unit", func() bool {
			err := g.try(braced, quotaOf(10), 1)
			if err == nil {
				g.Release(t.Context(), braced, quotaOf(10), 1)
			}
			return err != nil && err.Error() == (&ExceededError{Held: 10, Quota: 10}).Error()
		})
		g.Spend(t.Context(), braced, Limits{Token: Limit{Rate: 1}})
		if strings.Contains(g.logs.String(), userPassword) || strings.Contains(g.logs.String(), redistest.SentinelPassword) {
			t.Errorf("a password is in the log:\n%s", &g.logs)
		}
	}
	if stats := server.Do("info", "errorstats"); strings.Contains(stats, "errorstat_ERR:") || strings.Contains(stats, "CROSSSLOT") {
		t.Errorf("Redis has failed some calls: %s", stats)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	network, files := secureNetwork(t)
	master := network.Master(t)
	url := "rediss://" + login + byName(master)
	startPair(t, url, files).wantSharingAt(t, master)

	wantChecked(t, url, TLSFiles{Cert: files.Cert, Key: files.Key}, "give --redis-tls-ca")
	wantChecked(t, "rediss://"+login+master.Addr(), files, "name the host")
	wantChecked(t, url, TLSFiles{CA: files.CA}, "give --redis-tls-cert")
	wantChecked(t, "redis://"+login+byName(master), TLSFiles{}, "start the URL with rediss")

	// A gateway with the wrong authority recovers once its file is replaced.
	stale := certtest.New(t, "localhost", time.Now().Add(time.Hour)).Cert
	g := newSecureGateway(t, url, TLSFiles{CA: stale, Cert: files.Cert, Key: files.Key})
	if g.renew(t.Context()); g.sharing() || g.logs.Count("unknown authority") != 1 {
		t.Fatalf("got the log\n%s", &g.logs)
	}
	check(t, os.Remove(stale))
	check(t, os.Link(files.CA, stale))
	g.run()
	await(t, "the new authority to be used", g.sharing)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	network, files := secureNetwork(t)
	master := network.Master(t)
	replica := network.Replica(t, master)
	sentinel := network.Sentinel(t, master)
	sentinel.Do("acl", "setuser", "asker", "on", ">"+redistest.SentinelPassword, "+sentinel|get-master-addr-by-name")
	// The first host is no Sentinel, and must not keep the second from being asked.
	start := "rediss+sentinel://" + login + byName(replica, sentinel) + "/"
	query := "?sentinel_username=asker&sentinel_password=" + redistest.SentinelPassword
	p := startPair(t, start+redistest.MasterName+query, files)
	p.wantSharingAt(t, master)

	wantChecked(t, start+"other"+query, files, "the master's name")
	wantChecked(t, start+redistest.MasterName, files, "sentinel_password=PASSWORD")
	wantChecked(t, "rediss://"+login+byName(replica), files, "this is a replica")

	sentinel.FailOver(master, replica)
	replica.Do("config", "resetstat")
	p.wantSharingAt(t, replica)
}

func TestSentinelDemotesALiveMaster(t *testing.T) {
	t.Parallel()
	if os.Getenv("SATCAST_LONG") == "" {
		t.Skip("it is slow: set SATCAST_LONG")
	}
	network, files := secureNetwork(t)
	master := network.Master(t)
	replica := network.Replica(t, master)
	sentinel := network.Sentinel(t, master)
	p := startPair(t, "rediss+sentinel://"+login+byName(sentinel)+"/"+redistest.MasterName+"?sentinel_password="+redistest.SentinelPassword, files)
	sentinel.Await("master-link-status ok", "sentinel", "replicas", redistest.MasterName)
	sentinel.Do("sentinel", "failover", redistest.MasterName)
	began := time.Now()
	master.Await("role:slave", "info", "replication")
	t.Logf("the old master was demoted after %v", time.Since(began))
	p.wantSharingAt(t, replica)
}

func TestASentinelThatIsOutvotedIsIgnored(t *testing.T) {
	t.Parallel()
	network := redistest.Network{Settings: []string{manualUser(t)}}
	old, master := network.Master(t), network.Master(t)
	hosts := redistest.Addrs(network.Sentinel(t, old), network.Sentinel(t, master), network.Sentinel(t, master))
	url := "redis+sentinel://" + login + hosts + "/" + redistest.MasterName + "?sentinel_password=" + redistest.SentinelPassword
	if found := wantChecked(t, url, TLSFiles{}, ""); !strings.Contains(found.Text, master.Addr()+" is a master") {
		t.Errorf("got %+v, and the master is %s", found, master.Addr())
	}
}

func TestClusterMovesTheSlot(t *testing.T) {
	t.Parallel()
	network, files := secureNetwork(t)
	nodes := network.Cluster(t)
	slot := nodes[0].Do("cluster", "keyslot", "{all}")
	// The gateways are given only a node that never has the slot.
	from, to, seed := nodes[0], nodes[1], nodes[2]
	p := startPair(t, "rediss+cluster://"+login+byName(seed), files)
	p.wantSharingAt(t, from)

	wantChecked(t, "rediss://"+login+byName(seed), files, "this is a Redis Cluster")
	wantChecked(t, "rediss://"+login+byName(from), files, "this is a Redis Cluster")

	// The keys are not copied, as when a replica that lags takes over.
	to.Do("cluster", "setslot", slot, "importing", from.Do("cluster", "myid"))
	to.Do("cluster", "setslot", slot, "node", to.Do("cluster", "myid"))
	to.Do("config", "resetstat")
	p.wantSharingAt(t, to)
}
