package eventsv1

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

const firstAddition = 1000

// member is a message's field or an enum's value.
type member struct {
	owner string
	text  string // number, name and type
}

func readMembers(t *testing.T, path string) (members []member) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if owner, list, ok := strings.Cut(strings.TrimSpace(line), ": "); ok && line[0] != '#' {
			for text := range strings.SplitSeq(list, ", ") {
				members = append(members, member{owner, text})
			}
		}
	}
	return members
}

func typeName(f protoreflect.FieldDescriptor) string {
	name := f.Kind().String()
	switch {
	case f.IsMap():
		return fmt.Sprintf("map[%s]%s", typeName(f.MapKey()), typeName(f.MapValue()))
	case f.Message() != nil:
		name = string(f.Message().Name())
	case f.Enum() != nil:
		name = string(f.Enum().Name())
	}
	switch {
	case f.IsList():
		return "[]" + name
	case f.HasOptionalKeyword():
		return "?" + name
	case f.ContainingOneof() != nil:
		return string(f.ContainingOneof().Name()) + "/" + name
	}
	return name
}

// scope is a file or a message.
type scope interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
}

func listMembers(s scope, prefix string) (members []member) {
	for i := range s.Enums().Len() {
		e := s.Enums().Get(i)
		for j := range e.Values().Len() {
			v := e.Values().Get(j)
			members = append(members, member{prefix + string(e.Name()), fmt.Sprintf("%d %s", v.Number(), v.Name())})
		}
	}
	for i := range s.Messages().Len() {
		m := s.Messages().Get(i)
		if m.IsMapEntry() {
			continue
		}
		name := prefix + string(m.Name())
		for j := range m.Fields().Len() {
			f := m.Fields().Get(j)
			members = append(members, member{name, fmt.Sprintf("%d %s %s", f.Number(), f.Name(), typeName(f))})
		}
		members = append(members, listMembers(m, name+".")...)
	}
	return members
}

func TestSchemaIsSatdsAndTheAdditions(t *testing.T) {
	var got []member
	protoregistry.GlobalFiles.RangeFilesByPackage("satd.events.v1", func(f protoreflect.FileDescriptor) bool {
		got = append(got, listMembers(f, "")...)
		return true
	})
	want := slices.Concat(readMembers(t, "testdata/satd.txt"), readMembers(t, "testdata/additions.txt"))
	for _, m := range want {
		if !slices.Contains(got, m) {
			t.Errorf("%s lacks %s", m.owner, m.text)
		}
	}
	for _, m := range got {
		if !slices.Contains(want, m) {
			t.Errorf("%s has %s, which is neither satd's nor a listed addition", m.owner, m.text)
		}
	}
}

func TestAdditionsStayOutOfSatdsWay(t *testing.T) {
	satd := readMembers(t, "testdata/satd.txt")
	for _, m := range readMembers(t, "testdata/additions.txt") {
		var number int
		if _, err := fmt.Sscan(m.text, &number); err != nil {
			t.Fatal(err)
		}
		if number < firstAddition && slices.ContainsFunc(satd, func(s member) bool { return s.owner == m.owner }) {
			t.Errorf("%s's %s takes a number that satd may use", m.owner, m.text)
		}
	}
	event := (&NodeEvent{}).ProtoReflect().Descriptor()
	if !event.ReservedRanges().Has(15) || !event.ReservedNames().Has("descriptor_needs_addresses") {
		t.Error("NodeEvent does not reserve what satd does")
	}
}

func TestMethodsAreSatds(t *testing.T) {
	var got []string
	service := File_satd_events_v1_service_proto.Services().ByName("NodeEventStream")
	stream := map[bool]string{true: "stream "}
	for i := range service.Methods().Len() {
		m := service.Methods().Get(i)
		got = append(got, fmt.Sprintf("/%s/%s(%s%s) %s%s", service.FullName(), m.Name(),
			stream[m.IsStreamingClient()], m.Input().Name(), stream[m.IsStreamingServer()], m.Output().Name()))
	}
	want := []string{
		"/satd.events.v1.NodeEventStream/Subscribe(SubscribeRequest) stream NodeEvent",
		"/satd.events.v1.NodeEventStream/Watch(stream SubscribeControl) stream NodeEvent",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
