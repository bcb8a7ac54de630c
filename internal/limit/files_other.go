//go:build !unix

package limit

// OpenFiles returns how many files the process may have open, which this system does not limit.
func OpenFiles() int { return manyFiles }
