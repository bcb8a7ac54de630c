package client

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// named returns what a call says of its session.
func (c *call) named() (name, client string, age int) {
	md, _ := metadata.FromIncomingContext(c.Context())
	client, text, _ := strings.Cut(first(md, "satcast-session-attempt"), ":")
	age, err := strconv.Atoi(text)
	check(c.t, err)
	return first(md, "satcast-session"), client, age
}

func TestAStreamKeepsItsOwnSessionAcrossConnections(t *testing.T) {
	g := startGateway(t)
	c, seen := g.client(t), map[string]bool{"": true}
	for range 2 {
		events := read(t, c.Subscribe(SubscribeOptions{}).Events)
		call := g.accept(t)
		name, client, age := call.named()
		if seen[name] || age != 0 {
			t.Fatalf("a new stream has the name %q and the age %d", name, age)
		}
		seen[name] = true
		for _, code := range []codes.Code{codes.Unavailable, codes.AlreadyExists} {
			call.end <- status.Error(code, "go away")
			call = g.accept(t)
			nextName, nextClient, nextAge := call.named()
			if nextName != name || nextClient != client || nextAge <= age {
				t.Fatalf("%s %s:%d came after %s %s:%d", nextName, nextClient, nextAge, name, client, age)
			}
			age = nextAge
		}
		call.end <- status.Error(codes.PermissionDenied, "enough")
		same(t, status.Code(events.failure()), codes.PermissionDenied)
	}
}

func TestBeingReplacedIsFinal(t *testing.T) {
	g := startGateway(t)
	c := g.client(t)
	for kind, follow := range map[string]func(name string) error{
		"Subscribe": func(name string) error {
			return firstError(c.Subscribe(SubscribeOptions{Session: name}).Events(t.Context()))
		},
		"Watch": func(name string) error { return firstError(c.Watch(WatchOptions{Session: name}).Events(t.Context())) },
		"Assure": func(name string) error {
			return firstError(c.Assure(AssureOptions{Session: name}).Batches(t.Context()))
		},
	} {
		ended := make(chan error, 1)
		go func() { ended <- follow("till") }()
		call := g.accept(t)
		name, _, _ := call.named()
		call.end <- status.Error(codes.AlreadyExists, "session replaced")
		if err := take(t, ended); name != "till" || !errors.Is(err, ErrReplaced) || status.Code(err) != codes.AlreadyExists {
			t.Errorf("%s was named %q, and ended with %v", kind, name, err)
		}
		for _, bad := range []string{"a b", "é", "a\n", strings.Repeat("a", 129)} {
			go func() { ended <- follow(bad) }()
			same(t, take(t, ended), errBadSession)
		}
	}
}
