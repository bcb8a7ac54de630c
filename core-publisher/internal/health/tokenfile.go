package health

import (
	"maps"
	"slices"
	"time"

	"github.com/satcast/satcast/internal/bus"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// TokenFile takes a gateway's report.
func (m *Monitor) TokenFile(r *clusterv1.TokenFileReport) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.detectors.tokenFile(r.Gateway, r.Valid, time.Now())
}

func (d *detectors) tokenFile(gateway string, valid bool, now time.Time) {
	if d.badTokenFiles == nil {
		d.badTokenFiles = map[string]time.Time{}
	}
	if d.badTokenFiles[gateway] = now; valid {
		delete(d.badTokenFiles, gateway)
	}
	d.checkTokenFiles(now)
}

// checkTokenFiles leaves the cause to the gateway's log: it names tokens, and tenants may read status.
func (d *detectors) checkTokenFiles(now time.Time) {
	maps.DeleteFunc(d.badTokenFiles, func(_ string, heard time.Time) bool { return now.Sub(heard) > bus.ReportLease })
	switch bad, stands := slices.Sorted(maps.Keys(d.badTokenFiles)), d.stands(tokenFileInvalid); {
	case len(bad) > 0 && !stands:
		e := newStatus(tokenFileInvalid, raised,
			"the gateway "+bad[0]+" cannot reload its token file, so revoked tokens may still be in force; its log says why", nil)
		e.Details["gateway"] = bad[0]
		d.tell(e)
	case len(bad) == 0 && stands:
		d.tell(newStatus(tokenFileInvalid, cleared, "no gateway reports a bad token file any longer", nil))
	}
}
