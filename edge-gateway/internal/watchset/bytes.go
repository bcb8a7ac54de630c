package watchset

// What items take of a gateway's resident memory, roughly, the collector's slack included.
const (
	scriptBytes  = 100
	keyBytes     = 160 // an outpoint, a prefix, an alarm or a floor
	txBytes      = 500
	derivedBytes = 150 // beside the script's own, if another window has it too
	scanKeyBytes = 4 << 10
	arrearBytes  = 250 // an item's debt, and its copy while the past is searched
)

// Bytes estimates the memory that the set takes.
func (s *Set) Bytes() int64 {
	bytes := scriptBytes*s.scripts.len() + keyBytes*(len(s.outpoints)+len(s.prefixes)+len(s.floors)+int(s.alarms)) +
		txBytes*len(s.txs) + scanKeyBytes*len(s.scanKeys) + arrearBytes*s.arrears.len()
	for _, w := range s.windows {
		bytes += 2*len(w.Descriptor) + derivedBytes*len(w.Scripts)
	}
	return int64(bytes)
}

// Bytes is at least what adding new items adds to a set's.
func (items Items) Bytes() int64 {
	floors := 0
	for _, script := range items.Scripts {
		if script.Floor > 0 {
			floors++
		}
	}
	return int64(scriptBytes*len(items.Scripts) + keyBytes*(len(items.Outpoints)+len(items.Prefixes)+floors+len(items.Alarms)) +
		txBytes*(len(items.Lifecycles)+len(items.Alarms)) + scanKeyBytes*len(items.ScanKeys))
}

// WindowBytes is at least what a descriptor's window of that many scripts adds to a set's.
func WindowBytes(descriptor string, scripts int) int64 {
	return int64(2*len(descriptor) + (scriptBytes+derivedBytes)*scripts)
}

// ArrearsBytes is at least what owing the past of that many items adds to a set's.
func ArrearsBytes(items int) int64 { return arrearBytes * int64(items) }

// ArrearsBytes is the part of the set's that a set which replaces it may inherit.
func (s *Set) ArrearsBytes() int64 { return ArrearsBytes(s.arrears.len()) }

// DescriptorText returns the length of all the set's descriptors together.
func (s *Set) DescriptorText() (length int) {
	for text := range s.windows {
		length += len(text)
	}
	return length
}
