// Package checkup carries what `satcast doctor` finds, from the parts that know what to look for.
//
// A check changes nothing, may run beside the process that it checks, and never quotes a secret.
package checkup

import (
	"fmt"
	"time"
)

// Patience is how long a check waits for one server.
const Patience = 10 * time.Second

// Verdict says how bad a finding is.
type Verdict string

// The verdicts.
const (
	Good Verdict = "ok"
	// Warning means that the role would work, but worse than it could, or not for long.
	Warning Verdict = "warn"
	// Failure means that the role would not start, or would not do what its options ask.
	Failure Verdict = "FAIL"
)

// Finding is the outcome of one check.
type Finding struct {
	Verdict       Verdict
	Subject, Text string
	Remedy        string // empty if it is Good
}

// Report is told each finding as soon as it is made, by one goroutine.
type Report func(Finding)

// OK says what was found in order.
func (r Report) OK(subject, format string, args ...any) {
	r(Finding{Verdict: Good, Subject: subject, Text: fmt.Sprintf(format, args...)})
}

// Warn reports a Warning.
func (r Report) Warn(subject string, problem error, remedy string) {
	r(Finding{Warning, subject, problem.Error(), remedy})
}

// Fail reports a Failure.
func (r Report) Fail(subject string, problem error, remedy string) {
	r(Finding{Failure, subject, problem.Error(), remedy})
}

// Options reports the errors with which a role would refuse its options, and returns whether all are nil.
func (r Report) Options(errs ...error) (valid bool) {
	valid = true
	for _, err := range errs {
		if err != nil {
			valid = false
			r.Fail("options", err, "correct that option in the flags, the environment or the file of --config")
		}
	}
	return valid
}
