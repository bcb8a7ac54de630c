package client

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
)

var errPlaintextSecret = errors.New("the scan secret would be sent in plaintext")

// sendable is allow for items that are to be watched. An item goes to whichever server is next
// after a reconnect, so a secret is taken only if it is safe with all of them.
func (c *Client) sendable(allow func(Item) error) func(Item) error {
	return func(item Item) error {
		if _, secret := item.(ScanKey); secret && c.cfg.TLS == nil && !c.cfg.AllowPlaintextToken {
			if i := slices.IndexFunc(c.cfg.Servers, offLoopback); i >= 0 {
				return fmt.Errorf("%w to %s: use TLS, or set AllowPlaintextToken", errPlaintextSecret, c.cfg.Servers[i])
			}
		}
		return allow(item)
	}
}

// offLoopback looks up no name, since the answer could change, and a proxy may be used instead.
func offLoopback(server string) bool {
	host, _, _ := net.SplitHostPort(server) // a failure leaves no host
	return !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback()
}
