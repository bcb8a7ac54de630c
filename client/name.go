package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// ErrReplaced is wrapped by the error of a stream whose Session has been taken by one that started
// later. Do not start it again unasked: it would take the name back.
var ErrReplaced = errors.New("another stream has taken over the session")

var (
	errBadSession  = errors.New("a session's name is 1 to 128 printable ASCII characters, without spaces")
	sessionPattern = regexp.MustCompile(`^[!-~]{1,128}$`)
)

// naming gives all of a stream's connections one session, so that each ends the last and has its quota.
type naming struct {
	given string // the caller's name, if any
	id    string // the stream's own

	started time.Time
	lastAge int64 // in milliseconds
}

func newNaming(given string) (*naming, error) {
	if given != "" && !sessionPattern.MatchString(given) {
		return nil, errBadSession
	}
	// The wall clock goes on while the machine sleeps.
	return &naming{given: given, id: rand.Text(), started: time.Now().Round(0), lastAge: -1}, nil
}

// attempt returns the context for the next connection. Its age lets a gateway refuse it if a later
// attempt has overtaken it, or if a stream that started later has the name.
func (n *naming) attempt(ctx context.Context) context.Context {
	if n.lastAge++; n.lastAge > 0 {
		n.lastAge = max(n.lastAge, time.Since(n.started).Milliseconds())
	}
	return metadata.AppendToOutgoingContext(ctx,
		"satcast-session", cmp.Or(n.given, n.id), "satcast-session-attempt", fmt.Sprint(n.id, ":", n.lastAge))
}

// classify says what a gateway's word that the session was replaced means. Other errors pass through.
func (n *naming) classify(err error) error {
	switch {
	case status.Code(err) != codes.AlreadyExists:
		return err
	case n.given == "":
		return passing{err} // nobody else knows the name, so a proxy has repeated the request
	}
	return fmt.Errorf("%w: %w", ErrReplaced, err)
}
