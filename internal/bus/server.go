package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/satcast/satcast/internal/certs"
	"github.com/satcast/satcast/internal/disk"
)

const serverStartTimeout = 30 * time.Second

// ServerConfig configures the embedded NATS server.
type ServerConfig struct {
	// Addr is the host and port to listen on. Port 0 picks a free one.
	Addr string
	// Other roles must prove, over TLS, that they have one of these. Without Token, everyone is admitted.
	Token, SecondToken string
	// CertFile and KeyFile, if set, are what both listeners show. They are read again when they change.
	CertFile, KeyFile string
	// Dir holds the log. It is emptied at start: each run has its own log, rebuilt from the chain.
	Dir string
	// LogBytes bounds the log. Past it, the oldest records go.
	LogBytes int64
	Log      *slog.Logger

	// LeafAddr, if set, is where relays connect.
	LeafAddr string
}

// Server is a NATS server with JetStream, inside this process.
type Server struct {
	cfg   ServerConfig
	opts  *server.Options
	nats  *server.Server
	proof *proof // nil without a token
	store storeHealth

	stopReloading context.CancelFunc
	reloader      sync.WaitGroup
}

// StartServer starts a server and returns once it accepts connections.
func StartServer(cfg ServerConfig) (*Server, error) {
	s := &Server{cfg: cfg}
	files, err := s.setOptions()
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(cfg.Dir); err != nil {
		return nil, err
	}
	if s.nats, err = server.NewServer(s.opts); err != nil {
		return nil, err
	}
	s.store.dir, s.store.log = cfg.Dir, cfg.Log
	log := newServerLog(cfg.Log, &s.store)
	s.nats.SetLoggerV2(log, false, false, false)
	ctx, stop := context.WithCancel(context.Background())
	if s.stopReloading = stop; files != nil {
		s.reloader.Go(func() { _ = files.Run(ctx) }) // it cannot fail
	}

	s.nats.Start()
	select {
	case err = <-log.fatal:
	default:
		if s.nats.ReadyForConnections(serverStartTimeout) {
			return s, nil
		}
		err = errors.New("the server did not start")
	}
	s.Close()
	if disk.IsFull(err.Error()) {
		return nil, fmt.Errorf("the log in %s: %w", cfg.Dir, err)
	}
	return nil, fmt.Errorf("%s: %w", listenFlag(err), err)
}

// listenFlag names the option behind a failure to start.
func listenFlag(err error) string {
	if strings.Contains(err.Error(), "leafnode") {
		return "--leaf-listen"
	}
	return "--bus-listen"
}

// setOptions returns the certificate's files, if there are any.
func (s *Server) setOptions() (files *certs.Store, err error) {
	cfg := &s.cfg
	s.opts = &server.Options{
		NoSigs:            true,
		JetStream:         true,
		StoreDir:          cfg.Dir,
		JetStreamMaxStore: 2 * cfg.LogBytes,
	}
	if s.opts.Host, s.opts.Port, err = splitAddr(cfg.Addr); err != nil {
		return nil, fmt.Errorf("--bus-listen: %w", err)
	}
	if cfg.CertFile != "" {
		if files, err = certs.Load(certs.Config{CertFile: cfg.CertFile, KeyFile: cfg.KeyFile, Log: cfg.Log}); err != nil {
			return nil, fmt.Errorf("--bus-tls-cert: %w", err)
		}
	}
	if s.proof, err = newProof(cfg.Token, cfg.SecondToken, cfg.Log); err != nil {
		return nil, err
	}
	s.opts.TLSConfig = serverTLS(s.proof, files)
	return files, s.setLeafOptions()
}

func splitAddr(addr string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("address %s: the port is not a number up to 65535", addr)
	}
	return host, cmp.Or(int(number), server.RANDOM_PORT), nil
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.nats.Addr() }

// StoreReady says why the log cannot be written, or returns nil.
func (s *Server) StoreReady() error { return s.store.ready() }

// Connect returns a connection that bypasses the network, and so needs no TLS.
func (s *Server) Connect() (*Conn, error) {
	return dial("", s.cfg.Log, nats.InProcessServer(s.nats))
}

// Close stops the server and waits for it.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	s.stopReloading()
	s.reloader.Wait()
}
