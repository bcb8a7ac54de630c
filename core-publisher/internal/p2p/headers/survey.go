package headers

import (
	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

const medianTimeSpan = 11

// Survey follows a chain that is too long to hold, to learn its work. It checks every header, but
// keeps only the last few and, as marks, a hash at every stride. A mark fixes all that comes before
// it, so when the headers are fetched again, those that lead to one are known to be of this chain.
type Survey struct {
	last   *Header
	start  int32 // the height of the first mark
	stride int32
	marks  []chainhash.Hash

	sought  chainhash.Hash
	foundAt int32
}

// NewSurvey starts a survey of the headers after from. It looks out for the block sought.
func NewSurvey(from *Header, stride int32, sought chainhash.Hash) *Survey {
	return &Survey{last: from, start: from.height, stride: stride, marks: []chainhash.Hash{from.Hash}, sought: sought}
}

// Last returns the header that the survey has reached.
func (s *Survey) Last() *Header { return s.last }

// Length returns how many headers it has checked.
func (s *Survey) Length() int32 { return s.last.height - s.start }

// Found returns the height at which it met the block sought, or zero.
func (s *Survey) Found() int32 { return s.foundAt }

// Extend checks a run of headers that follows Last, and keeps those before any error.
func (s *Survey) Extend(run []*wire.BlockHeader) error {
	defer s.forget()
	t := s.last.tree
	for _, raw := range run {
		hash := raw.BlockHash()
		if raw.PrevBlock != s.last.Hash {
			return errOutOfOrder(hash)
		}
		h := t.newHeader(hash, raw, s.last.height+1)
		if err := t.check(h, s.last, raw, 0); err != nil {
			return err
		}
		h.parent, h.work = s.last, s.last.work.plus(workOf(blockchain.CalcWork(raw.Bits)))
		s.last = h
		if s.Length()%s.stride == 0 {
			s.marks = append(s.marks, hash)
		}
		if hash == s.sought {
			s.foundAt = h.height
		}
	}
	return nil
}

// forget lets go of the headers that the rules no longer need. Those up to the start are not its own.
func (s *Survey) forget() {
	if needed := (rules{s.last.tree.chain}).BlocksPerRetarget() + medianTimeSpan; s.Length() > needed {
		s.last.Ancestor(s.last.height - needed).parent = nil
	}
}

// Shared returns the height of the last mark at or below h, if h's chain passes through it, or else zero.
func (s *Survey) Shared(h *Header) int32 {
	if h.height < s.start || h.height > s.last.height {
		return 0
	}
	i := (h.height - s.start) / s.stride
	if at := h.Ancestor(s.start + i*s.stride); at.Hash == s.marks[i] {
		return at.height
	}
	return 0
}
