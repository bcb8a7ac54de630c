package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"sync"

	"github.com/satcast/satcast/internal/record"
)

const markName = "journal.mark"

// mark is how far the log has got since the last Commit. A copy of a data folder must know that, or
// it would take a later cursor for one from before the reorgs that it never saw. It has a file of its
// own because it changes with every record, and a Commit costs two fsyncs.
//
// The file is a markData and its CRC-32. If that is torn, lost or about another Commit, the Commit is all that is known.
type mark struct {
	file      *os.File
	committed record.Position
	reached   record.Seq
	close     func() error
}

type markData struct {
	Committed record.Position
	Reached   record.Seq
}

func (d markData) encode() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, d) // its size is fixed
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func openMark(path string, committed record.Position) (*mark, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	var d markData
	stored, err := io.ReadAll(io.LimitReader(file, int64(binary.Size(d)+crc32.Size)))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	m := &mark{file, committed, committed.Seq, sync.OnceValue(func() error { return errors.Join(file.Sync(), file.Close()) })}
	if _, err := binary.Decode(stored, binary.BigEndian, &d); err == nil && d.Committed == committed && bytes.Equal(d.encode(), stored) {
		m.reached = d.Reached
	}
	return m, nil
}

// Advance notes that the run goes on to a seq without a change of tip. It comes before the
// publication. That survives kill -9 at once, and a power cut after SyncAdvance.
func (j *Journal) Advance(seq record.Seq) error {
	m := j.mark
	m.reached = seq
	_, err := m.file.WriteAt(markData{Committed: m.committed, Reached: seq}.encode(), 0)
	return err
}

// SyncAdvance puts the last Advance on disk.
func (j *Journal) SyncAdvance() error { return j.mark.file.Sync() }

// End returns the last position that is known to have been published, or zero.
func (j *Journal) End() record.Position {
	return record.Position{Instance: j.mark.committed.Instance, Seq: j.mark.reached}
}
