package bus

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/satcast/satcast/internal/version"
)

// Roles of different releases never serve from each other, so no message has to allow for an older
// or a newer reader. Every request, reply and topic message names its sender's release. Records do
// not: a run's log is read only after its publisher has answered Head.
//
// Two releases can name each other for as long as releaseHeader and the subjects of Head and
// Announcements stay as they are.
const releaseHeader = "Satcast-Release"

// protocol tells apart the builds between two releases, which have the same version. Raise it with
// every change to what the bus carries, or to what that means.
const protocol = 8

// release is this build's name on the bus.
var release = fmt.Sprintf("%s (bus %d)", version.Satcast, protocol)

// errMixedReleases is the remedy, and ends every error of a mismatch.
var errMixedReleases = errors.New("run the same release in every role")

// mixedReleases words a mismatch for the role that runs ours.
func mixedReleases(other Role, theirs, ours string) error {
	const unnamed = "an earlier release (bus 1)"
	who := "another role"
	if other != "" {
		who = "a " + string(other)
	}
	return fmt.Errorf("%s runs %.64s, and this role runs %.64s: %w", who, cmp.Or(theirs, unnamed), cmp.Or(ours, unnamed), errMixedReleases)
}

// newMsg returns a message that names this release.
func newMsg(subject string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{releaseHeader: {release}}}
}

// releaseCheck remembers the roles of other releases that a connection has lately heard.
type releaseCheck struct {
	log              *slog.Logger
	complain         rate.Sometimes
	publisher, shard refusal
}

// admit returns an error for a message of another release. The sender is empty if it may be any role.
func (r *releaseCheck) admit(sender Role, msg *nats.Msg) (err error) {
	if theirs := msg.Header.Get(releaseHeader); theirs != release {
		err = mixedReleases(sender, theirs, release)
		r.complain.Do(func() { r.log.Warn("mixed releases", "error", err) })
	}
	switch {
	case sender == Publisher:
		r.publisher.note(err)
	case sender == Shard && err != nil: // a good shard's message says nothing of the others
		r.shard.note(err)
	}
	return err
}

// IgnoredShard says why a shard's messages are being dropped, or returns nil.
func (c *Conn) IgnoredShard() error { return c.releases.shard.recent() }
