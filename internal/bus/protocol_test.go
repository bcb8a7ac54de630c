package bus

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// shapes collects a line for each field and enum value that can cross the bus.
type shapes map[string]bool

func (s shapes) add(m protoreflect.MessageDescriptor) {
	for i := range m.Fields().Len() {
		f := m.Fields().Get(i)
		line := fmt.Sprint(f.FullName(), " ", f.Number(), " ", f.Cardinality(), " ", f.Kind())
		if s[line] {
			return
		}
		s[line] = true
		if f.Message() != nil {
			s.add(f.Message())
		}
		for j := 0; f.Enum() != nil && j < f.Enum().Values().Len(); j++ {
			value := f.Enum().Values().Get(j)
			s[fmt.Sprint(value.FullName(), " ", value.Number())] = true
		}
	}
}

func TestTheProtocolIsRaisedWithItsMessages(t *testing.T) {
	all := shapes{}
	protoregistry.GlobalFiles.RangeFilesByPackage("satcast.cluster.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Messages().Len() {
			all.add(file.Messages().Get(i))
		}
		return true
	})
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(maps.Keys(all)), "\n")))
	if got := fmt.Sprintf("bus %d has %x", protocol, sum[:8]); got != "bus 8 has e519563ebc0384f8" {
		t.Errorf("%s: if the messages have changed, raise protocol, and then note both here", got)
	}
}
