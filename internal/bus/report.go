package bus

import (
	"time"

	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// ReportInterval is how often a gateway repeats that its token file is bad, and a keeper how it stands.
	ReportInterval = time.Second
	// ReportLease is how long the publisher believes that of a gateway that has fallen silent.
	ReportLease = 30 * time.Second
)

// TokenFiles carries gateways' reports to the publisher, from every region.
var TokenFiles = Topic[*clusterv1.TokenFileReport]{subjectRoot + "tokenfiles", Gateway, topicBacklog}
