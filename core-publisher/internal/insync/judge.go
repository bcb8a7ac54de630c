package insync

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// reminderInterval is how often a lasting cause is logged.
const reminderInterval = 30 * time.Second

// Options are the flags.
type Options struct {
	Wait time.Duration `name:"sync-wait" default:"2m" placeholder:"DURATION" help:"How long blocks that do not come, or a first peer, keep the publisher out of sync (default: ${default})."`
}

// Check refuses a wait that would never hold anything.
func (o Options) Check() error {
	if o.Wait <= 0 {
		return errors.New("--sync-wait must be above 0")
	}
	return nil
}

// Judge applies the rule to what a source reports, and puts its verdicts among that source's steps.
// It is safe for concurrent use.
//
// Lock order: the source's writer lock, then Judge.mu, then the sink's and the observers' locks.
type Judge struct {
	log *slog.Logger

	mu      sync.Mutex
	rule    rule
	verdict source.Verdict
	facts   Facts // the last
	logged  time.Time
	sink    source.Sink
}

// NewJudge returns a judge whose source is out of sync until it reports otherwise.
func NewJudge(o Options, network chain.Network, log *slog.Logger) *Judge {
	return &Judge{
		log: log, rule: rule{regtest: network == chain.Regtest, patience: o.Wait},
		verdict: source.Verdict{Unsynced: record.Starting}, logged: time.Now(), sink: source.Discard{},
	}
}

// Report judges the source, which must not hold its writer lock. It returns whether the node's own
// chain counts as complete.
func (j *Judge) Report(f Facts) (chainComplete bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.facts = f
	gaveUp := j.rule.gaveUp
	chainComplete, cause := j.rule.judge(f, time.Now())
	if j.rule.gaveUp && !gaveUp {
		j.log.Warn("no longer waiting for blocks or peers", "height", f.Height, "lacking", f.Lacking, "waited", j.rule.patience)
	}
	switch wasInSync := j.verdict.Unsynced == ""; {
	case cause == nil && !wasInSync:
		j.log.Info("in sync")
	case cause != nil && (wasInSync || time.Since(j.logged) >= reminderInterval):
		j.logged = time.Now()
		j.log.Warn("not in sync", "cause", cause)
	}
	j.announce(cause)
	return chainComplete
}

// Chain returns the height and the work of the node's chain, as last reported.
func (j *Judge) Chain() (uint32, chain.Work) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.facts.Height, j.facts.Work
}

// Fail says why the source cannot follow its node. That wait has no bound, and
// the caller logs it.
func (j *Judge) Fail(cause error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.rule.fail()
	j.logged = time.Now()
	j.announce(cause)
}

func (j *Judge) announce(cause error) {
	var verdict source.Verdict
	if cause != nil {
		verdict.Unsynced = cause.Error()
	}
	if verdict != j.verdict {
		j.verdict = verdict
		j.sink.Offer(source.Step{verdict})
	}
}

// Watch returns the source with the verdicts.
func (j *Judge) Watch(s source.Source) source.Source { return judged{s, j} }

type judged struct {
	source.Source
	judge *Judge
}

// Attach reads the verdict first, so that it cannot rest on steps that the snapshot lacks.
func (s judged) Attach(sink source.Sink) source.Snapshot {
	j := s.judge
	j.mu.Lock()
	j.sink = sink
	verdict := j.verdict
	j.mu.Unlock()
	snapshot := s.Source.Attach(serialized{sink, &j.mu})
	snapshot.Verdict = verdict
	return snapshot
}

// serialized keeps the source's steps and the verdicts from being offered at once.
type serialized struct {
	source.Sink
	mu *sync.Mutex
}

func (s serialized) Offer(step source.Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Sink.Offer(step)
}
