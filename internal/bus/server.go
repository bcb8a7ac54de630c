package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const serverStartTimeout = 30 * time.Second

// ServerConfig configures the embedded NATS server.
type ServerConfig struct {
	// Addr is the host and port to listen on. Port 0 picks a free one.
	Addr string
	// Token is what other roles must present. Empty admits everyone.
	Token string
	// Dir holds the log. It is emptied at start: each run has its own log, rebuilt from the chain.
	Dir string
	// LogBytes bounds the log. Past it, the oldest records go.
	LogBytes int64
	Log      *slog.Logger
}

// Server is a NATS server with JetStream, inside this process.
type Server struct {
	cfg  ServerConfig
	nats *server.Server
}

// StartServer starts a server and returns once it accepts connections.
func StartServer(cfg ServerConfig) (*Server, error) {
	host, portText, err := net.SplitHostPort(cfg.Addr)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("address %s: the port is not a number up to 65535", cfg.Addr)
	}
	if err := os.RemoveAll(cfg.Dir); err != nil {
		return nil, err
	}
	opts := &server.Options{
		Host:              host,
		Port:              int(port),
		Authorization:     cfg.Token,
		NoSigs:            true,
		JetStream:         true,
		StoreDir:          cfg.Dir,
		JetStreamMaxStore: 2 * cfg.LogBytes,
	}
	if port == 0 {
		opts.Port = server.RANDOM_PORT
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		return nil, err
	}
	log := &serverLog{log: cfg.Log, fatal: make(chan error, 1)}
	ns.SetLoggerV2(log, false, false, false)
	s := &Server{cfg, ns}

	ns.Start()
	select {
	case err = <-log.fatal:
	default:
		if ns.ReadyForConnections(serverStartTimeout) {
			return s, nil
		}
		err = errors.New("the server did not start")
	}
	s.Close()
	return nil, err
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.nats.Addr() }

// Connect returns a connection that bypasses the network.
func (s *Server) Connect() (*Conn, error) {
	return dial("", s.cfg.Token, s.cfg.Log, nats.InProcessServer(s.nats))
}

// Close stops the server and waits for it.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// serverLog passes the server's messages on. The server reports a failed start only by logging it.
type serverLog struct {
	log   *slog.Logger
	fatal chan error // holds the first; later ones are logged
}

func (l *serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}

func (l *serverLog) Errorf(format string, v ...any) {
	l.log.Error("bus server", "detail", fmt.Sprintf(format, v...))
}

func (l *serverLog) Warnf(format string, v ...any) {
	l.log.Warn("bus server", "detail", fmt.Sprintf(format, v...))
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}
