//go:build !(linux || darwin || freebsd)

package disk

import "errors"

// Free returns the bytes under a folder, which are not known on this system.
func Free(string) (uint64, error) { return 0, errors.ErrUnsupported }

// writable finds no fault, since here only a write could.
func writable(string) error { return nil }
