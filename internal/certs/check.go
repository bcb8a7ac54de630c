package certs

import (
	"fmt"
	"time"

	"github.com/satcast/satcast/internal/checkup"
)

// Check loads the files of an option as a role would, and looks at the certificate's dates.
func Check(report checkup.Report, option string, cfg Config) {
	const subject, renew = "certificate", "renew the certificate in "
	s, err := Load(cfg)
	if err != nil {
		report.Fail(subject, fmt.Errorf("%s: %w", option, err), "give PEM files that this user can read: a certificate with its intermediates, and its key")
		return
	}
	leaf, now := s.certificate.Load().Leaf, time.Now()
	from, until := leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339)
	// A certificate that is issued for days is always near its end.
	notice := min(14*24*time.Hour, leaf.NotAfter.Sub(leaf.NotBefore)/4)
	switch {
	case now.After(leaf.NotAfter):
		report.Fail(subject, fmt.Errorf("that of %s expired at %s", option, until), renew+cfg.CertFile)
	case now.Before(leaf.NotBefore):
		report.Fail(subject, fmt.Errorf("that of %s is not valid before %s", option, from), "set this machine's clock, or wait until then")
	case now.Add(notice).After(leaf.NotAfter):
		report.Warn(subject, fmt.Errorf("that of %s expires at %s", option, until), renew+cfg.CertFile)
	default:
		report.OK(subject, "that of %s is valid until %s", option, until)
	}
}
