package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/payment"
)

// A state's file is a JSON object with a whole state, and then a line for each update since. So any
// copy of it, even one made during a write, is a state that the watch has had. Format 1 has no updates.
const stateFormat = 2

var errDamagedState = errors.New("the file is empty, damaged or not a watch's state; restore it, or start a new one with --from")

// state is a watch as of a live batch.
type state struct {
	Format     int                `json:"satcast_watch_state"`
	Network    string             `json:"network"`
	Checkpoint *client.Checkpoint `json:"checkpoint"` // nil before the first
	Book       payment.Snapshot   `json:"ledger"`
	// Unprinted has the reports that a crash may have kept from the output.
	Unprinted []payment.Report `json:"unprinted"`
	Items     []string         `json:"items"`
}

// update is a change to a state. The zero update says that the unprinted reports have been printed.
type update struct {
	// Checkpoint has only the ranges that changed.
	Checkpoint *client.Checkpoint `json:"checkpoint,omitempty"`
	Book       *payment.Changes   `json:"ledger,omitempty"`
	Unprinted  []payment.Report   `json:"unprinted,omitempty"`
}

// updateLine is an update as it is stored.
type updateLine struct {
	Update json.RawMessage `json:"update"`
	CRC    uint32          `json:"crc32"`
}

func (u update) line() ([]byte, error) {
	data, err := json.Marshal(u)
	if err != nil {
		return nil, err
	}
	line, err := json.Marshal(updateLine{data, crc32.ChecksumIEEE(data)})
	return append(line, '\n'), err
}

func parseUpdate(text []byte) (u update, ok bool) {
	var line updateLine
	ok = json.Unmarshal(text, &line) == nil && crc32.ChecksumIEEE(line.Update) == line.CRC && json.Unmarshal(line.Update, &u) == nil
	return u, ok
}

// parseState takes no damaged file for a new one: starting from now would skip payments in silence.
func parseState(data []byte) (s state, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	err = decoder.Decode(&s)
	if s.Format > stateFormat {
		return state{}, fmt.Errorf("the file has format %d, and this release reads only up to %d", s.Format, stateFormat)
	}
	updates := bytes.TrimSpace(data[decoder.InputOffset():])
	if err != nil || s.Format < 1 || s.Format == 1 && len(updates) > 0 || s.Checkpoint == nil || !s.apply(updates) {
		return state{}, errDamagedState
	}
	itemless := func(r payment.Report) bool { return len(r.Items) == 0 }
	if s.Checkpoint.Cursor.BlockHash == (client.Hash{}) || len(s.Items) == 0 ||
		slices.ContainsFunc(slices.Concat(s.Book.Payments, s.Unprinted), itemless) {
		return state{}, errDamagedState
	}
	return s, nil
}

// apply reports false if a line before the last is damaged. The last may be a write that never
// finished, and then nothing was done on the strength of it.
func (s *state) apply(lines []byte) bool {
	var changes []payment.Changes
	for len(lines) > 0 {
		var line []byte
		line, lines, _ = bytes.Cut(lines, []byte{'\n'})
		u, ok := parseUpdate(line)
		if !ok && len(lines) > 0 {
			return false
		} else if !ok {
			break
		}
		s.Unprinted = u.Unprinted
		if u.Book != nil {
			changes = append(changes, *u.Book)
		}
		if u.Checkpoint != nil {
			s.Checkpoint.Cursor = u.Checkpoint.Cursor
			if s.Checkpoint.Ranges == nil {
				s.Checkpoint.Ranges = u.Checkpoint.Ranges
			}
			maps.Copy(s.Checkpoint.Ranges, u.Checkpoint.Ranges)
		}
	}
	s.Book = s.Book.After(changes...)
	return true
}
