package follower

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/zmq"
	"github.com/satcast/satcast/internal/checkup"
)

const (
	checkSubject, whitelistSubject = "Core", "whitelist"

	waitForCore = "wait for Core; satcast is unready until then"
)

// Check looks at Core as a follower would, and reports whether it could be followed from a new data folder.
// It needs only the Options, which must be valid, and the Network.
func Check(ctx context.Context, report checkup.Report, cfg Config) bool {
	f, err := newFollower(cfg)
	if !report.Options(err) {
		return false
	}
	defer f.Close()
	ctx, cancel := context.WithTimeout(ctx, checkup.Patience)
	defer cancel()
	forbidden, err := f.live.Forbidden(ctx, slices.Concat(corerpc.FollowingMethods(), corerpc.SendingMethods()))
	switch {
	case refused(err):
		report.Fail(checkSubject, err, "give --core-cookie the .cookie of this Core, and let this user read it; or give --core-user and --core-password as in its rpcauth")
		return false
	case err != nil:
		report.Fail(checkSubject, err, "start Core with server=1, or correct --core-rpc; from another machine, Core also needs rpcbind and rpcallowip")
		return false
	}
	if !checkWhitelist(report, forbidden) {
		return false
	}
	status, err := f.readStatus(ctx)
	switch {
	case refused(err):
		report.Fail(checkSubject, err, "give --core-rpc the RPC port of a Core 28 or later, and --network its chain")
		return false
	case err != nil:
		report.Fail(checkSubject, err, "wait until Core has started")
		return false
	}
	f.describe(report, status)
	if len(forbidden) == 0 { // only now is it known to be a Core that refused nothing
		report.OK(whitelistSubject, "Core allows every call that satcast makes")
	}
	f.checkREST(ctx, report, status)
	f.checkZMQ(ctx, report)
	return true
}

func (f *Follower) describe(report checkup.Report, s *corerpc.Status) {
	var pruned string
	if s.Chain.PruneHeight > 0 {
		pruned = fmt.Sprint(", and has pruned the blocks below ", s.Chain.PruneHeight)
	}
	report.OK(checkSubject, "version %s answers, on %s at height %d%s", versionName(s.Network.Version), f.cfg.Network, s.Chain.Blocks, pruned)
	if err := f.syncing(s); err != nil {
		report.Warn(checkSubject, err, waitForCore)
	}
}

// checkWhitelist reports whether the follower has the calls that it cannot do without.
func checkWhitelist(report checkup.Report, forbidden []string) bool {
	list := strings.Join(forbidden, ",")
	remedy := "add " + list + " to this user's rpcwhitelist in bitcoin.conf"
	optional := append(corerpc.SendingMethods(), "getzmqnotifications")
	switch {
	case len(forbidden) == 0:
	case len(forbidden) == len(corerpc.FollowingMethods())+len(corerpc.SendingMethods()):
		report.Fail(whitelistSubject, errors.New("this host or user is forbidden to call Core"), "admit this host with rpcallowip, or "+remedy)
		return false
	case slices.ContainsFunc(forbidden, func(method string) bool { return !slices.Contains(optional, method) }):
		report.Fail(whitelistSubject, errors.New("some calls that following Core needs are forbidden"), remedy)
		return false
	default:
		report.Warn(whitelistSubject, errors.New("some calls are forbidden, which serve fees, broadcasts or finding Core's ZMQ"), remedy)
	}
	return true
}

func (f *Follower) checkREST(ctx context.Context, report checkup.Report, s *corerpc.Status) {
	const subject = "REST"
	switch on, err := f.live.ServesREST(ctx, s.Chain.Best); {
	case err != nil:
		report.Fail(subject, err, "let GET /rest/ reach Core, or refuse it with an HTTP status")
	case !on:
		report.Warn(subject, errors.New("it is off, so blocks come as JSON, which costs several times as much"), "add rest=1 to bitcoin.conf")
	default:
		report.OK(subject, "blocks come in binary")
	}
}

func (f *Follower) checkZMQ(ctx context.Context, report checkup.Report) {
	const subject = "ZMQ"
	if f.cfg.ZMQ == noZMQ {
		report.OK(subject, "it is turned off, so Core is polled every %s", f.cfg.Poll)
		return
	}
	polled := func(cause error, remedy string) {
		report.Warn(subject, fmt.Errorf("satcast would only poll Core, every %s: %w", f.cfg.Poll, cause), remedy)
	}
	// Any topic's port takes a subscription, so --core-zmq alone proves nothing.
	if bound, err := f.live.SequenceAddresses(ctx); err == nil && len(bound) == 0 {
		polled(errNoSequence, "add zmqpubsequence=tcp://127.0.0.1:28332 to bitcoin.conf, or another address that this machine reaches")
		return
	}
	remote, err := f.findSequence(ctx)
	subscribed := false
	if err == nil {
		ctx, leave := context.WithCancel(ctx)
		defer leave()
		err = remote.FollowSequence(ctx, func() { subscribed = true; leave() }, func(zmq.Notice) {})
	}
	if !subscribed {
		polled(err, "bind Core's zmqpubsequence where this machine reaches it, and if that is by another address, give --core-zmq")
		return
	}
	report.OK(subject, "%s takes a subscription", remote)
}

// CheckJournal goes on from Check, and looks whether Core can be followed from what cfg.Journal has published.
func CheckJournal(ctx context.Context, report checkup.Report, cfg Config) {
	f, err := newFollower(cfg)
	if !report.Options(err) {
		return
	}
	defer f.Close()
	ctx, cancel := context.WithTimeout(ctx, checkup.Patience)
	defer cancel()
	switch err := f.meet(ctx); {
	case refused(err):
		report.Fail(checkSubject, err, "give another --core-rpc or --datadir")
	case err != nil:
		report.Warn(checkSubject, err, waitForCore)
	case f.status.Load().Chain.Blocks < f.tip.Height:
		report.Warn(checkSubject, fmt.Errorf("%w, which is height %d", errBehind, f.tip.Height), "unless it is another node than before, wait for it to catch up")
	}
}
