package admin

import (
	"github.com/prometheus/client_golang/prometheus"

	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// maxLabelled is how many tenants have series of their own. They are the token file's first, so that every gateway
// picks the same. The others share the empty label, which is no tenant's name.
const maxLabelled = 100

var (
	streamsDesc  = prometheus.NewDesc("satcast_tenant_streams", "A tenant's open streams.", []string{"tenant"}, nil)
	watchesDesc  = prometheus.NewDesc("satcast_tenant_watches", "Items that a tenant's open streams watch.", []string{"tenant"}, nil)
	refusalsDesc = prometheus.NewDesc("satcast_tenant_refusals_total", "A tenant's streams, control messages and calls that were refused.", []string{"tenant"}, nil)
)

// tenantMetrics counts when the metrics are read, so that streams pay nothing for it.
type tenantMetrics struct{ admin *Admin }

func (tenantMetrics) Describe(descs chan<- *prometheus.Desc) {
	descs <- streamsDesc
	descs <- watchesDesc
	descs <- refusalsDesc
}

func (m tenantMetrics) Collect(metrics chan<- prometheus.Metric) {
	for _, t := range labelled(m.admin.ownTenants()) {
		metrics <- prometheus.MustNewConstMetric(streamsDesc, prometheus.GaugeValue, float64(t.Streams), t.Tenant)
		metrics <- prometheus.MustNewConstMetric(watchesDesc, prometheus.GaugeValue, float64(t.Watches), t.Tenant)
		metrics <- prometheus.MustNewConstMetric(refusalsDesc, prometheus.CounterValue, float64(t.Refusals), t.Tenant)
	}
}

func labelled(tenants []*satcastv1.AdminTenant) []*satcastv1.AdminTenant {
	if len(tenants) <= maxLabelled {
		return tenants
	}
	others := &satcastv1.AdminTenant{}
	for _, t := range tenants[maxLabelled:] {
		add(others, t)
	}
	return append(tenants[:maxLabelled], others)
}
