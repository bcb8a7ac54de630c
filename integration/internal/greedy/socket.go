package greedy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/coder/websocket"

	"github.com/satcast/satcast/integration/internal/probe"
)

// sendBuffer keeps what a client has yet to send out of the kernel, whose memory the gateway's sockets share.
const sendBuffer = 64 << 10

func dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	if err := conn.(*net.TCPConn).SetWriteBuffer(sendBuffer); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

var webSockets = &http.Client{Transport: &http.Transport{DialContext: dial, MaxIdleConnsPerHost: -1}}

// dialWebSocket returns a stream with the firehose muted, which the caller must close.
func (a *actor) dialWebSocket(ctx context.Context, pongs bool) (*websocket.Conn, error) {
	options := &websocket.DialOptions{
		HTTPClient: webSockets, HTTPHeader: http.Header{"Authorization": {"Bearer " + a.token}},
		OnPingReceived: func(context.Context, []byte) bool { return pongs },
	}
	ws, _, err := websocket.Dial(ctx, fmt.Sprintf("ws://%s/ws?categories=%d", a.HTTP, probe.Muted), options) //nolint:bodyclose // the library owns the body
	return ws, err
}
