package tenant

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/quota"
)

var (
	// ErrReplaced ends a session whose name a newer one has taken, and refuses one that comes too late.
	ErrReplaced = quota.ErrReplaced
	// ErrBadName refuses a Name that is not well formed.
	ErrBadName = errors.New("bad session")

	namePattern = regexp.MustCompile(`^[!-~]{1,128}$`)
	// Twelve digits of milliseconds fit a time.Duration.
	attemptPattern = regexp.MustCompile(`^([\w-]{1,64}):(\d{1,12})$`)
)

// Name is what a client gave to name its stream: each value of a header or a parameter, unchecked.
// The zero value names nothing.
type Name struct {
	Session []string
	// Attempt is CLIENT:AGE, as in quota.Name, with the age in milliseconds. It is optional.
	Attempt []string
}

// parse returns the zero value if there is no name. Its errors quote nothing that the client gave.
func (n Name) parse() (quota.Name, error) {
	text, oneText := single(n.Session)
	attempt, oneAttempt := single(n.Attempt)
	switch {
	case !oneText || !oneAttempt:
		return quota.Name{}, fmt.Errorf("%w: the name or the attempt is given twice", ErrBadName)
	case text == "" && attempt == "":
		return quota.Name{}, nil
	case !namePattern.MatchString(text):
		return quota.Name{}, fmt.Errorf("%w: a name is 1 to 128 printable ASCII characters, without spaces", ErrBadName)
	case attempt == "":
		return quota.Name{Text: text}, nil
	}
	parts := attemptPattern.FindStringSubmatch(attempt)
	if parts == nil {
		return quota.Name{}, fmt.Errorf("%w: an attempt is CLIENT:AGE, with up to 64 letters, digits, - or _, and then milliseconds", ErrBadName)
	}
	age, _ := strconv.ParseInt(parts[2], 10, 64) // The pattern has checked it.
	return quota.Name{Text: text, Client: parts[1], Age: time.Duration(age) * time.Millisecond}, nil
}

// single returns the value, if any, and whether there is no other.
func single(values []string) (string, bool) {
	if len(values) == 0 {
		return "", true
	}
	return values[0], !slices.ContainsFunc(values, func(v string) bool { return v != values[0] })
}

// takeName ends the session of the same token, subject and name. Without a token file, all clients
// count as one token.
func (s *Session) takeName(ctx context.Context, given Name) error {
	name, err := given.parse()
	if err != nil || name.Text == "" {
		return err
	}
	s.claim, err = s.registry.counter.Claim(ctx, s.account(), name, func() {
		s.ending.Do(func() { s.end(ErrReplaced) })
	})
	return err
}
