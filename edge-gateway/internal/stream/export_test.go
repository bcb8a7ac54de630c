package stream

import "github.com/satcast/satcast/internal/bip352"

// ScanKeys returns the stream's own, since nothing that a client sees shows whether they were wiped.
func (s *Stream) ScanKeys() []*bip352.ScanKey { return s.watches.editor.Set().ScanKeys() }

// Stalled reports whether the watchdog has seen that the client is not reading.
func (s *Stream) Stalled() bool { return s.writes.stalled.Load() }

// HoldsUnconfirmed reports whether the tracker remembers an unconfirmed match.
func (s *Stream) HoldsUnconfirmed() bool { return s.watches.tracker.NeedsConfirmations() }
