package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// Upstream joins a relay's server to one of its publishers at a time. It copies that one's log, and passes it the
// region's questions.
type Upstream struct {
	server  *Server
	region  *Conn
	links   []*uplink
	current atomic.Int64
	chooser *chooser
	meter   *Meter
	// id names the relay in surveys, and starts the subjects of the replies that it passes back.
	id string
}

// UpstreamConfig says how a relay reaches the publishers. Its tokens are its server's.
type UpstreamConfig struct {
	// URLs are those of the publishers' LeafAddr.
	URLs    []string
	CAFile  string
	Metrics prometheus.Registerer // may be nil
}

// Upstream starts connecting a server, of which region is a connection. The caller must Close it.
func (s *Server) Upstream(region *Conn, cfg UpstreamConfig) (*Upstream, error) {
	urls, err := parseURLs("--upstream", cfg.URLs)
	if err != nil {
		return nil, err
	}
	u := &Upstream{server: s, region: region, id: rand.Text(), chooser: newChooser("--upstream", hosts(urls), true, s.cfg.Log)}
	for _, hub := range urls {
		link, err := startUplink(hub, s.proof, cfg.CAFile, s.cfg.Log)
		if err != nil {
			u.Close()
			return nil, err
		}
		u.links, u.chooser.conns = append(u.links, link), append(u.chooser.conns, link.conn)
	}
	u.meter = region.NewMeter(cfg.Metrics, Relay)
	u.chooser.measure(Relay.metrics(cfg.Metrics))
	return u, nil
}

// Close ends the links. Run must have returned.
func (u *Upstream) Close() {
	for _, link := range u.links {
		link.close()
	}
}

func (u *Upstream) link() *uplink { return u.links[u.current.Load()] }

// Ready says why the publisher in use cannot be reached, or is of another release, or returns nil.
func (u *Upstream) Ready() error {
	return cmp.Or(u.chooser.ready(), u.Connected(), u.link().conn.Ready())
}

// Connected says why there is no link to the publisher in use, or returns nil.
func (u *Upstream) Connected() error { return u.link().ready() }

// Meter measures the copy of the log.
func (u *Upstream) Meter() *Meter { return u.meter }

// Run relays until ctx ends, or the publishers turn out not to belong together. It calls copied with the size of each chunk of the log.
func (u *Upstream) Run(ctx context.Context, copied func(bytes int)) error {
	subs, err := u.forward()
	for _, sub := range subs {
		defer unsubscribe(sub)
	}
	if err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	for _, link := range u.links {
		g.Go(func() error {
			link.watch(ctx, func() {
				if link == u.link() {
					u.cut()
				}
			})
			return nil
		})
	}
	g.Go(func() error {
		return u.chooser.run(ctx, func(to int) {
			if from := u.current.Swap(int64(to)); int(from) != to {
				u.links[from].conn.interrupt()
				u.cut()
			}
		})
	})
	g.Go(func() error { return survey.Serve(ctx, u.region, 1, u.answerSurvey) })
	g.Go(func() error {
		m := mirror{Upstream: u, copied: copied}
		u.region.persist(ctx, func() error { return m.copy(ctx) })
		return nil
	})
	return g.Wait()
}

// cut tells the region's roles, which would otherwise wait for answers that were lost.
func (u *Upstream) cut() {
	_ = u.region.nats.Publish(cutSubject, nil) // without it, timeouts do the same more slowly
}

// forward passes messages on as they are. Each subscription holds the library's 64 MB, and drops what comes beyond that.
// Like a failure to pass one on, that ends a call with a timeout.
func (u *Upstream) forward() (subs []*nats.Subscription, err error) {
	subscribe := func(c *Conn, subject string, pass nats.MsgHandler) {
		sub, failure := c.nats.Subscribe(subject, pass)
		if err = errors.Join(err, failure); failure == nil {
			subs = append(subs, sub)
		}
	}
	back := "_INBOX." + u.id + "."
	for _, link := range u.links {
		subscribe(link.conn, back+">", func(m *nats.Msg) {
			m.Subject = strings.TrimPrefix(m.Subject, back)
			_ = u.region.nats.PublishMsg(m)
		})
		subscribe(u.region, Spreads.subject, func(m *nats.Msg) { _ = link.conn.nats.PublishMsg(m) })
	}
	subscribe(u.region, methodRoot+"*", func(m *nats.Msg) {
		if m.Reply = back + m.Reply; m.Subject != survey.subject() {
			_ = u.link().conn.nats.PublishMsg(m)
		}
	})
	subscribe(u.region, TokenFiles.subject, func(m *nats.Msg) { _ = u.link().conn.nats.PublishMsg(m) })
	return subs, err
}

// answerSurvey leaves out why the publisher has stopped. The relay sees to that itself, and a spare could do no better.
func (u *Upstream) answerSurvey(context.Context, *clusterv1.SurveyRequest) (*clusterv1.SurveyReply, error) {
	reply := proto.CloneOf(u.chooser.last(int(u.current.Load())))
	if reply == nil {
		return &clusterv1.SurveyReply{ServerId: u.id, Relay: true, Stopped: "it has not reached a publisher"}, nil
	}
	reply.ServerId, reply.Relay, reply.Stopped = u.id, true, u.meter.standstill()
	return reply, nil
}
