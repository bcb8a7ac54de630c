package console

import (
	"encoding/json"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/payment"
)

// commit saves the reports before it prints them. The other way round, a crash could leave a
// printed payment out of the state, and its withdrawal would never be reported.
func (w *watcher) commit(at client.Checkpoint, reports []payment.Report) error {
	w.state.Checkpoint, w.state.Unprinted = &at, reports
	if w.file != nil {
		if err := w.file.update(update{&at, new(w.book.Changes()), reports}, w.wholeState); err != nil {
			return err
		}
	}
	return w.flush()
}

// flush prints the unprinted reports, and then records that it has.
func (w *watcher) flush() error {
	if len(w.state.Unprinted) == 0 {
		return nil
	}
	for _, r := range w.state.Unprinted {
		if err := w.print(r); err != nil {
			return err
		}
	}
	if w.state.Unprinted = nil; w.file == nil {
		return nil
	}
	// A power cut must not keep the state and lose the lines.
	if results, ok := w.out.Results.(resultsFile); ok {
		if err := results.sync(); err != nil {
			return err
		}
	}
	return w.file.update(update{}, w.wholeState)
}

func (w *watcher) wholeState() state {
	s := w.state
	if w.book != nil {
		s.Book = w.book.Snapshot()
	}
	return s
}

func (w *watcher) print(r payment.Report) error {
	if !w.JSON {
		return w.out.line(describeReport(r, w.Confirmations))
	}
	encoder := json.NewEncoder(w.out.Results)
	encoder.SetEscapeHTML(false) // descriptors have < and >
	return encoder.Encode(r)
}
