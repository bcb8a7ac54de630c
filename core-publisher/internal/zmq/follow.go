package zmq

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/zmq/zmtp"
)

const (
	dialTimeout = 10 * time.Second
	// maxSequenceFrame is ample for the handshake and for the topic's bodies.
	maxSequenceFrame = 4096
)

// Remote is where another node publishes.
type Remote struct{ network, address string }

// ParseRemote reads tcp://HOST:PORT, ipc://PATH or unix:PATH. A node reports the address that it
// bound, so a host that stands for "here" or "everywhere" is taken to mean nodeHost, if that is given.
func ParseRemote(address, nodeHost string) (Remote, error) {
	e := string(newEndpoint(address))
	if path, ok := strings.CutPrefix(e, ipcScheme); ok && path != "" {
		return Remote{"unix", path}, nil
	}
	hostPort, isTCP := strings.CutPrefix(e, tcpScheme)
	host, port, err := net.SplitHostPort(hostPort)
	if number, notPort := strconv.ParseUint(port, 10, 16); !isTCP || err != nil || notPort != nil || number == 0 || host == "" {
		return Remote{}, errAddressForm
	}
	ip, _ := netip.ParseAddr(host) // a name is no wildcard
	if nodeHost != "" && (host == "*" || ip.IsUnspecified() || isLoopback(host) && !isLoopback(nodeHost)) {
		host = nodeHost
	}
	return Remote{"tcp", net.JoinHostPort(host, port)}, nil
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}

func (r Remote) String() string { return r.address }

// Notice is one message of the topic sequence.
type Notice struct {
	Hash chainhash.Hash
	// With neither, Hash is a block that was connected or disconnected.
	Added, Removed bool
	// AfterGap says that the message before it was not received, as for a connection's first.
	AfterGap bool
}

// FollowSequence subscribes to the topic sequence, calls subscribed, and passes on each message
// until the connection or ctx ends.
func (r Remote) FollowSequence(ctx context.Context, subscribed func(), hear func(Notice)) error {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, r.network, r.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	if err := conn.SetDeadline(time.Now().Add(dialTimeout)); err != nil {
		return err
	}
	sub, err := zmtp.NewSub(conn, string(sequence), maxSequenceFrame)
	// From here on a node may be silent for ever. TCP's keep-alive finds one that is gone.
	if err := errors.Join(err, conn.SetDeadline(time.Time{})); err != nil {
		return err
	}
	subscribed()
	for first, next := true, uint32(0); ; first = false {
		parts, err := sub.Next()
		if err != nil {
			return err
		}
		notice, counter, err := parseSequence(parts)
		if err != nil {
			return err
		}
		notice.AfterGap, next = first || counter != next, counter+1
		hear(notice)
	}
}

func parseSequence(parts [][]byte) (n Notice, counter uint32, _ error) {
	const blockBody, txBody = chainhash.HashSize + 1, chainhash.HashSize + 1 + 8
	if len(parts) != 3 || topic(parts[0]) != sequence || len(parts[1]) < blockBody || len(parts[2]) != 4 {
		return n, 0, errors.New("a message is not one of the topic sequence")
	}
	body := parts[1]
	switch l := label(body[chainhash.HashSize]); {
	case len(body) == txBody && (l == labelAdded || l == labelRemoved):
		n.Added, n.Removed = l == labelAdded, l == labelRemoved
	case len(body) != blockBody || l != labelConnected && l != labelDisconnected:
		return n, 0, fmt.Errorf("a message of the topic sequence has the label %q and %d bytes", l, len(body))
	}
	n.Hash = chainhash.Hash(displayOrder(body[:chainhash.HashSize]))
	return n, binary.LittleEndian.Uint32(parts[2]), nil
}
