package record

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
)

// Instance names one run of a publisher. It is never 0.
type Instance uint64

// sealBits of an instance are a checksum of the rest, which is random.
const sealBits = 20

// NewInstance names a new run.
func NewInstance() Instance { return seal(rand.Uint64N(1<<(64-sealBits)-1) + 1) }

// Issued reports whether some satcast publisher made the instance, as against satd or a person.
// It is wrong for one in a million of theirs.
func (i Instance) Issued() bool { return i == seal(uint64(i)>>sealBits) }

func seal(random uint64) Instance {
	sum := crc32.ChecksumIEEE(binary.BigEndian.AppendUint64(nil, random))
	return Instance(random<<sealBits | uint64(sum)%(1<<sealBits))
}
