//go:build !linux && !darwin && !freebsd

package token

import "os"

// checkMode accepts every file: on Windows, permission bits say nothing about who has access.
func checkMode(*os.File) error { return nil }
