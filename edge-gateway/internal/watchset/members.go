package watchset

import (
	"iter"
	"maps"
)

// keyed is a map, seen as the set of its keys.
type keyed[K comparable, V any] map[K]V

// members is a set.
type members[K comparable] = keyed[K, struct{}]

func (m keyed[K, V]) has(k K) bool {
	_, ok := m[k]
	return ok
}

func (m keyed[K, V]) all() iter.Seq[K] { return maps.Keys(m) }

// add gives k the zero value, and reports whether it is new.
func (m keyed[K, V]) add(k K) bool {
	before := len(m)
	m[k] = *new(V)
	return len(m) > before
}

// remove reports whether k was there.
func (m keyed[K, V]) remove(k K) bool {
	before := len(m)
	delete(m, k)
	return len(m) < before
}
