package record

import "cmp"

// Era numbers the unbroken stretches of the log that one process has read, from 1. A new publisher
// run begins one, and so does a gap.
type Era uint64

// Offset says how far a reader has got, and nothing of how things stood there. The zero Offset is
// before all others.
type Offset struct {
	Era Era
	Seq Seq
}

// Compare orders offsets.
func (o Offset) Compare(p Offset) int {
	return cmp.Or(cmp.Compare(o.Era, p.Era), cmp.Compare(o.Seq, p.Seq))
}

// Place is a point between two records of an era, and how things stood there.
type Place struct {
	Era Era
	Point
	// Standing is the node's conditions.
	Standing *Standing
}

// Offset returns where the place is.
func (p Place) Offset() Offset { return Offset{p.Era, p.Seq} }

// After returns the place at the end of the record that follows p.
func (p Place) After(r *Record) Place {
	p.Point = r.End
	for _, e := range r.Events {
		p.Standing = p.Standing.After(e.Msg.GetStatus())
	}
	return p
}
