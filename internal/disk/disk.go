// Package disk words a damaged file or a full disk as one line, with the file and the remedy.
package disk

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

// ErrDamaged means that stored data cannot be read, and that no retry will help. Unlike a Damage,
// it is fit for clients.
var ErrDamaged = errors.New("the publisher's stored data is damaged")

// Damage is an ErrDamaged for the operator.
type Damage struct {
	Path   string
	Cause  error
	Remedy string
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged: %v; %s", d.Path, d.Cause, d.Remedy)
}

func (d *Damage) Unwrap() []error { return []error{ErrDamaged, d.Cause} }

const fullRemedy = "; the disk is full: free some space on it, and delete nothing from the data folder"

// IsFull reports whether a message tells of a write that found no room. It goes by the words, since
// our libraries flatten the errors that they pass on.
func IsFull(message string) bool {
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if strings.Contains(message, errno.Error()) {
			return true
		}
	}
	return false
}

// WithRemedy adds the remedy to a message that tells of a full disk, unless it is there already.
func WithRemedy(message string) string {
	if !IsFull(message) || strings.Contains(message, fullRemedy) {
		return message
	}
	return message + fullRemedy
}
