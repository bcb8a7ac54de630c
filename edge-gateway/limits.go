package gateway

import (
	"fmt"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/limit"
)

// limits works out those that follow from the machine.
func (c *Config) limits() (stream.Limits, error) {
	l := stream.Limits{
		Memory: int64(c.ClientMemory) * 1_000_000, Files: limit.StreamFiles(), Rescans: int(c.MaxRescans),
		GRPCStreams: int(c.GRPCMaxStreams), HTTPStreams: int(c.HTTPMaxStreams),
	}
	if l.Memory == 0 {
		// The other half is for the caches, and in `satcast run` for the node.
		total, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		if err != nil {
			return l, fmt.Errorf("give --client-memory, since the machine's is not known: %w", err)
		}
		l.Memory = int64(total / 2)
	}
	return l, nil
}

// gate limits the connections to a listener.
func (c *Config) gate(listener string, maxConns uint32, maxOption string, authenticates bool) limit.Gate {
	gate := limit.ClientGate(listener, limit.Reporter{Log: c.Log, Metrics: c.Metrics})
	gate.Max, gate.MaxOption, gate.Authenticates = int(maxConns), maxOption, authenticates
	return gate
}
