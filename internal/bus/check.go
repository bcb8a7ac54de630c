package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"

	"github.com/nats-io/nats.go"

	"github.com/satcast/satcast/internal/certs"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/checkup"
	"github.com/satcast/satcast/internal/listen"
	"github.com/satcast/satcast/internal/wake"
)

const checkSubject = "bus"

// CheckHost looks at what a server's options name, beyond what HostConfig.Check refuses.
func CheckHost(report checkup.Report, cfg HostConfig) {
	report.Options(listen.Check("--bus-listen", cfg.BusListen))
	checkTokens(report, cfg.BusToken, cfg.BusSecondToken)
	if cfg.BusTLSCert != "" && cfg.BusTLSKey != "" {
		certs.Check(report, "--bus-tls-cert", certs.Config{CertFile: cfg.BusTLSCert, KeyFile: cfg.BusTLSKey})
	}
}

func checkTokens(report checkup.Report, token, second string) {
	short, err := shortTokens(token, second)
	report.Options(err)
	for _, flag := range short {
		report.Warn(checkSubject, errors.New(flag+" is short enough to be guessed"), makeToken)
	}
}

// CheckClient asks each server for the head of its log, and returns their network, or "" if none tells it. It takes
// no part in a survey, which would count as using a publisher.
func CheckClient(ctx context.Context, report checkup.Report, cfg ClientConfig) chain.Network {
	checkTokens(report, cfg.BusToken, cfg.BusSecondToken)
	return judge(report, visitAll(ctx, report, "--bus", cfg, visit), "", true)
}

// CheckPeers is CheckClient for a publisher's peers, which it can do without.
func CheckPeers(ctx context.Context, report checkup.Report, cfg ClientConfig, own chain.Network) {
	if len(cfg.Bus) > 0 {
		judge(report, visitAll(ctx, report, "--peer-publisher", cfg, visit), own, false)
	}
}

// CheckUpstream is CheckClient for a relay, whose cfg.Bus are the publishers' leaf listeners.
func CheckUpstream(ctx context.Context, report checkup.Report, cfg ClientConfig) {
	judge(report, visitAll(ctx, report, "--upstream", cfg, visitAsLeaf), "", true)
}

// visited is what one server has shown of itself.
type visited struct {
	name    string
	joined  bool
	network chain.Network // empty if there is an err
	err     error
}

func (s *visited) askHead(ctx context.Context, conn *Conn) {
	head, err := conn.Head(ctx)
	s.joined, s.network, s.err = true, chain.Network(head.GetNetwork()), err
}

// visitor's error is about the options, and not the server.
type visitor func(ctx context.Context, server *url.URL, p *proof, caFile string) (visited, error)

func visitAll(ctx context.Context, report checkup.Report, flag string, cfg ClientConfig, visit visitor) (seen []visited) {
	urls, err := parseURLs(flag, cfg.Bus)
	p, badTokens := newProof(cfg.BusToken, cfg.BusSecondToken, slog.New(slog.DiscardHandler))
	if !report.Options(err) || badTokens != nil { // checkTokens reports those
		return nil
	}
	for _, u := range urls {
		ctx, cancel := context.WithTimeout(ctx, checkup.Patience)
		s, err := visit(ctx, u, p, cfg.BusTLSCA)
		if cancel(); !report.Options(err) {
			return nil
		}
		s.name = flag + " " + u.Host
		seen = append(seen, s)
	}
	return seen
}

func visit(ctx context.Context, server *url.URL, p *proof, caFile string) (s visited, _ error) {
	options, err := linkOptions(p, caFile, server)
	if err != nil {
		return s, err
	}
	conn, err := dial(server.String(), slog.New(slog.DiscardHandler), append(options, nats.RetryOnFailedConnect(false))...)
	if err != nil {
		return visited{err: explain(err)}, nil
	}
	defer conn.Close()
	s.askHead(ctx, conn)
	return s, nil
}

func visitAsLeaf(ctx context.Context, server *url.URL, p *proof, caFile string) (s visited, _ error) {
	link, err := startUplink(server, p, caFile, slog.New(slog.DiscardHandler))
	if err != nil {
		return s, err
	}
	defer link.close()
	ctx, done := context.WithCancel(ctx)
	defer done()
	s.err = link.ready()
	wake.Every(ctx, uplinkPoll, func() {
		if s.err = link.ready(); s.err == nil {
			s.askHead(ctx, link.conn)
		}
		if s.err == nil || errors.Is(s.err, errMixedReleases) || mismatch(s.err) != "" {
			done()
		}
	})
	return s, nil
}

// judge wants every server to be of one network, and returns it. One that is away is a failure only if all are, and one is needed.
func judge(report checkup.Report, seen []visited, network chain.Network, needed bool) chain.Network {
	away := report.Fail
	for _, s := range seen {
		if s.joined || !needed {
			away = report.Warn
		}
	}
	for _, s := range seen {
		if network == "" {
			network = s.network
		}
		switch problem := fmt.Errorf("%s: %w", s.name, s.err); {
		case s.err == nil && s.network != network:
			report.Fail(checkSubject, fmt.Errorf("%s is on %s, not %s", s.name, s.network, network), "name only the publishers of one network")
		case s.err == nil:
			report.OK(checkSubject, "%s answers, on %s", s.name, network)
		case errors.Is(s.err, errMixedReleases):
			report.Fail(checkSubject, problem, "upgrade the older one")
		case mismatch(s.err) != "":
			report.Fail(checkSubject, problem, "give both ends the same --bus-token, and TLS options that fit each other")
		case s.joined:
			report.Warn(checkSubject, fmt.Errorf("%s is up, but has no log yet: %w", s.name, s.err), "see the publisher's /readyz and its log")
		default:
			away(checkSubject, problem, "start that server, or correct its address; if it is up, give this role its --bus-token")
		}
	}
	return network
}
