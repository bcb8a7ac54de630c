package router

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/satcast/satcast/internal/record"
)

// routes says which link serves each partition. It never changes.
type routes struct {
	start record.Place // of the era
	links []*link
	// table is all nil while there is no shard.
	table [record.Partitions]*link
}

// newRoutes spreads the partitions by rendezvous hashing, so that a shard that comes or goes
// moves only its own.
func newRoutes(start record.Place, links []*link) *routes {
	r := &routes{start: start, links: links}
	var best [record.Partitions]uint64
	for _, l := range links {
		for p := range r.table {
			sum := sha256.Sum256(append([]byte(l.shard), byte(p)))
			if score := binary.BigEndian.Uint64(sum[:]); score >= best[p] {
				best[p], r.table[p] = score, l
			}
		}
	}
	return r
}

// changes sorts fingerprints by the link that they go to. The nil link collects those without one.
type changes map[*link]*change

type change struct{ added, removed []uint64 }

func (c changes) of(l *link) *change {
	if c[l] == nil {
		c[l] = &change{}
	}
	return c[l]
}

func (c changes) add(r *routes, key record.Fingerprint) {
	to := c.of(r.table[key.Partition()])
	to.added = append(to.added, uint64(key))
}

func (c changes) remove(r *routes, key record.Fingerprint) {
	from := c.of(r.table[key.Partition()])
	from.removed = append(from.removed, uint64(key))
}
