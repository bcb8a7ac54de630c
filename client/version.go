package client

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

// The protocol that this package speaks is that of satd 0.6.
const (
	protocolMinor = 6
	schema        = "1"
	// unnamedMinor is that of the servers that sent no version.
	unnamedMinor = 5
)

// ErrIncompatible is wrapped by the error of a stream whose server is too old or too different.
var ErrIncompatible = errors.New("incompatible server")

var versionPattern = regexp.MustCompile(`^(\d{1,9})\.(\d{1,9})(?:\.\d+)?(?:[-+].*)?$`)

// checkVersion judges a server by its headers, which may be empty.
func (c *Client) checkVersion(version, itsSchema string) error {
	if itsSchema != "" && itsSchema != schema {
		return fmt.Errorf("%w: it has schema %q, not %s", ErrIncompatible, itsSchema, schema)
	}
	major, minor := 0, unnamedMinor
	if parts := versionPattern.FindStringSubmatch(version); parts != nil {
		major, _ = strconv.Atoi(parts[1]) // nine digits always fit
		minor, _ = strconv.Atoi(parts[2])
	}
	switch {
	case major > 0 || minor >= protocolMinor:
		return nil
	case minor < protocolMinor-1 && !c.cfg.AllowOldServer:
		return fmt.Errorf("%w: it speaks version 0.%d of the protocol, not 0.%d", ErrIncompatible, minor, protocolMinor)
	}
	if _, repeated := c.warned.LoadOrStore(minor, true); !repeated {
		c.cfg.Logger.Warn("satcast server speaks an older protocol", "version", fmt.Sprint("0.", minor))
	}
	return nil
}
