package greedy

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// deafTime is how long a client leaves the replies to a huge message unread. It then starts again, so
// that the gateway both holds such messages and decodes them all through a run.
const deafTime = 10 * time.Second

// sendHugeReflection asks for a file with a name of 63 MiB, which the answer would repeat.
func (a *actor) sendHugeReflection(ctx context.Context) {
	name := &reflection.ServerReflectionRequest_FileByFilename{FileByFilename: strings.Repeat("a", a.scaled(63<<20))}
	request := frame(&reflection.ServerReflectionRequest{MessageRequest: name})
	a.persist(ctx, a.scaled(4), func(ctx context.Context) error {
		u := newUpload(ctx, bytes.NewReader(request))
		c, err := a.callAlone(ctx, narrowWindow, reflection.ServerReflection_ServerReflectionInfo_FullMethodName, u)
		return a.turnDeaf(c, u, err)
	})
}

// sendHugeAdds adds as many scripts as fit in a message, which the refusal would name.
func (a *actor) sendHugeAdds(ctx context.Context) {
	const each = 2 + sha256.Size // bytes on the wire
	add := control(&pb.AddScripts{Scripthashes: madeUp(a.scaled(64<<20/each - 1))}, 1)
	a.persist(ctx, 2, func(ctx context.Context) error {
		return a.turnDeaf(a.watch(ctx, narrowWindow, bytes.NewReader(add)))
	})
}

// turnDeaf counts a message that the gateway took, or refused for want of room.
func (a *actor) turnDeaf(c *call, u *upload, err error) error {
	if err == nil && u.await() {
		a.act()
		defer a.hold()()
		select {
		case <-time.After(deafTime):
			return nil
		case <-u.life.Done():
			return c.drain()
		}
	}
	if err == nil {
		err = c.drain()
	}
	if status.Code(err) == codes.ResourceExhausted {
		a.act()
	}
	return err
}

// madeUp returns scripthashes that no block has.
func madeUp(n int) [][]byte {
	all := make([]byte, n*sha256.Size)
	_, _ = rand.Read(all) // It cannot fail.
	return slices.Collect(slices.Chunk(all, sha256.Size))
}
