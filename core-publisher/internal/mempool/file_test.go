package mempool

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"
)

func encode(t testing.TB, saved []Saved) []byte {
	var file bytes.Buffer
	if err := WriteSaved(&file, saved); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func sampleFile(t testing.TB) []byte {
	_, l := newPool(0, time.Now)
	return encode(t, []Saved{{spend(1, l.mint()), epoch}, {spend(2, l.mint()), epoch.Add(1)}})
}

func TestAnyDamageToTheFileIsFound(t *testing.T) {
	file := sampleFile(t)
	if saved, err := ReadSaved(bytes.NewReader(file)); err != nil || len(saved) != 2 || !saved[1].Time.Equal(epoch.Add(1)) {
		t.Fatalf("got %v, %v", saved, err)
	}
	refused := func(damaged []byte, cause string) {
		t.Helper()
		if saved, err := ReadSaved(bytes.NewReader(damaged)); err == nil || saved != nil || !strings.Contains(err.Error(), cause) {
			t.Fatalf("%x gave %d transactions and %v, want %q", damaged, len(saved), err, cause)
		}
	}
	for i := range file {
		refused(file[:i], "cut short")
		flipped := slices.Clone(file)
		flipped[i] ^= 2
		refused(flipped, map[int]string{0: "not a satcast mempool", 16: "has version 3", 24: "checksum"}[i])
	}
	refused(append(file, 0), "goes on past")
}

// The checksum is made right, so that changes reach the rest of the reader and then the pool.
func FuzzReadSaved(f *testing.F) {
	file := sampleFile(f)
	f.Add(file[:len(file)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		file := binary.LittleEndian.AppendUint32(slices.Clone(body), crc32.ChecksumIEEE(body))
		saved, err := ReadSaved(bytes.NewReader(file))
		if err != nil {
			return
		}
		if again := encode(t, saved); !bytes.Equal(again, file) {
			t.Fatalf("it is written back as %x", again)
		}
		p, l := newPool(1<<30, func() time.Time { return epoch })
		l.mint()
		l.mint()
		for p.Load(saved); p.Restoring(); {
			s, outcome := p.NextSaved(), NotRefused
			if s != nil {
				_, err := p.Admit(l, s)
				outcome = KindOf(err)
			}
			p.PassSaved(s, outcome)
		}
	})
}
