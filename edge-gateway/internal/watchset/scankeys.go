package watchset

import (
	"slices"

	"github.com/satcast/satcast/internal/bip352"
)

// A set keeps copies of the scan keys that it is given, and wipes each as it lets go of it. They
// have no fingerprints: no shard hears of them.

// ScanKeys returns the set's own keys, which are good until it next changes.
func (s *Set) ScanKeys() []*bip352.ScanKey { return s.scanKeys }

func (s *Set) findScanKey(id bip352.KeyID) int {
	return slices.IndexFunc(s.scanKeys, func(k *bip352.ScanKey) bool { return k.ID() == id })
}

func (s *Set) hasScanKey(id bip352.KeyID) bool { return s.findScanKey(id) >= 0 }

// addScanKeys gives a key that is held already its new labels and spend key.
func (s *Set) addScanKeys(keys []*bip352.ScanKey) {
	for _, key := range keys {
		if i := s.findScanKey(key.ID()); i >= 0 {
			s.scanKeys[i].Wipe()
			s.scanKeys[i] = key.Clone()
		} else {
			s.scanKeys = append(s.scanKeys, key.Clone())
		}
	}
}

// RemoveScanKey stops watching a key.
func (s *Set) RemoveScanKey(id bip352.KeyID) {
	if i := s.findScanKey(id); i >= 0 {
		s.scanKeys[i].Wipe()
		forgive(&s.arrears, id)
		s.scanKeys = slices.Delete(s.scanKeys, i, i+1)
	}
}

// Wipe removes the scan keys. A set that has had any must be wiped before it is dropped.
func (s *Set) Wipe() {
	Items{ScanKeys: s.scanKeys}.Wipe()
	s.scanKeys = nil
}

// Wipe destroys the items' secrets.
func (items Items) Wipe() {
	for _, key := range items.ScanKeys {
		key.Wipe()
	}
}
