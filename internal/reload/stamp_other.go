//go:build !unix

package reload

// stampOf has no time here that a program cannot set back, so the files are always read.
func stampOf(string) (stamp, bool) { return stamp{}, false }
