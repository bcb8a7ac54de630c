package stream

import (
	"fmt"

	"github.com/satcast/satcast/internal/limit"
)

// What a stream makes the gateway hold, beside its watches and its controls.
const (
	// streamBytes is for being open, with its connection and that one's TLS.
	streamBytes = 48 << 10
	// stalledBytes is added while its client is not reading: the kernel's buffer, the transport's, and the shards' hits.
	stalledBytes = 4 * limit.SocketBytes
	// rescanBytes is for the block that a rescan is reading. Its copy of the watch-set comes on top.
	rescanBytes = 4 << 20
)

// Limits bound what clients can make a gateway hold.
type Limits struct {
	// Memory is the budget for streams, watches, controls and rescans together, in bytes.
	Memory int64
	// Files caps the streams of all transports.
	Files   int
	Rescans int
	// These are 0 for no cap of their own.
	GRPCStreams, HTTPStreams int
}

// caps applies the limits.
type caps struct {
	memory         *limit.Budget
	files, rescans *limit.Places
	streams        map[Transport]*limit.Places
	// watchesReached explains a Request's MaxEntries.
	watchesReached map[Transport]*limit.Complaint
}

func newCaps(l Limits, r limit.Reporter) caps {
	places := func(n int, option, what string) *limit.Places {
		return limit.NewPlaces(n, r.Complaint(option, fmt.Sprint(n, " ", what)))
	}
	http := places(l.HTTPStreams, "--streamwsmaxconns", "streams")
	return caps{
		memory:  limit.NewBudget(l.Memory, r.Complaint("--client-memory", fmt.Sprintf("one client's share of %d MB", l.Memory/1_000_000))),
		files:   places(l.Files, "ulimit -n", "streams"),
		rescans: places(l.Rescans, "--max-rescans", "rescans"),
		streams: map[Transport]*limit.Places{GRPC: places(l.GRPCStreams, "--eventsgrpcmaxsubscriptions", "streams"), WebSocket: http, SSE: http},
		watchesReached: map[Transport]*limit.Complaint{
			GRPC:      r.Complaint("--eventsgrpcmaxwatches", "the watches on one stream"),
			WebSocket: r.Complaint("--streamwsmaxsubscriptions", "the watches on one stream"),
		},
	}
}
