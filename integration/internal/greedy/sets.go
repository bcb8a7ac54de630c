package greedy

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/btcsuite/btcd/btcutil/v2/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// repeatRefusedSets sends a set that is over its quota on many WebSockets, as fast as the gateway reads.
func (a *actor) repeatRefusedSets(ctx context.Context) {
	addresses := make([]string, a.scaled(3700))
	for i := range addresses {
		addresses[i] = regtest.NewAddress().String()
	}
	set := fmt.Appendf(nil, `{"type":"set_watch_set","addresses":["%s"]}`, strings.Join(addresses, `","`))
	a.persist(ctx, a.scaled(250), func(ctx context.Context) error {
		// A pong would wait behind the sets, and the library closes a connection for that.
		ws, err := a.dialWebSocket(ctx, false)
		if err != nil {
			return err
		}
		defer ws.CloseNow() //nolint:errcheck // it fails only if it is closed already
		defer a.hold()()
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() (err error) {
			for err == nil {
				err = ws.Write(ctx, websocket.MessageText, set)
			}
			return err
		})
		both.Go(func() error {
			for {
				_, answer, err := ws.Read(ctx)
				if err != nil {
					return err
				}
				if bytes.Contains(answer, []byte("_exceeded")) {
					a.act()
				}
			}
		})
		return both.Wait()
	})
}

// repeatMultisigSets sends a set of costly descriptors that is far over its quota, as fast as the gateway reads.
func (a *actor) repeatMultisigSets(ctx context.Context) {
	set := &pb.SetWatchSet{}
	for i := range a.scaled(10) {
		set.Descriptors = append(set.Descriptors, &pb.AddDescriptor{Descriptor_: multisig(i), GapLimit: uint32(a.scaled(1000))})
	}
	frames := control(set, 0)
	a.persist(ctx, a.scaled(4), func(ctx context.Context) error {
		c, _, err := a.watch(ctx, wideWindow, &endless{frames: frames})
		if err != nil {
			return err
		}
		defer a.hold()()
		for {
			e, err := c.answer()
			if err != nil {
				return err
			}
			if e.GetSetWatchSetResult().GetRejected().GetReason() == pb.WatchSetRejected_QUOTA_EXCEEDED {
				a.act()
			}
		}
	})
}

// multisig returns a descriptor of 20 keys, on two branches. Each seed gives others.
func multisig(seed int) string {
	var keys strings.Builder
	for i := range 20 {
		sum := sha256.Sum256(fmt.Append(nil, seed, i))
		key, err := hdkeychain.NewMaster(sum[:], &chaincfg.RegressionNetParams)
		if err == nil {
			key, err = key.Neuter()
		}
		if err != nil {
			panic(err) // The seeds are fixed, and usable.
		}
		fmt.Fprintf(&keys, ",%s/<0;1>/*", key)
	}
	return "wsh(sortedmulti(11" + keys.String() + "))"
}

// LongScript is the script that one client watches in many spellings. Its descriptor is just under 64 KiB.
func LongScript() []byte { return bytes.Repeat([]byte{0xab}, 32_000) }

// addSpellings watches one script through descriptors that differ only in their letters' case.
func (a *actor) addSpellings(ctx context.Context) {
	var frames []byte
	spellings := a.scaled(256)
	for i := range spellings {
		digits := fmt.Sprintf("%x", LongScript())
		frames = append(frames, control(&pb.AddDescriptor{Descriptor_: "raw(" + strings.ToUpper(digits[:i]) + digits[i:] + ")"}, uint64(i+1))...)
	}
	a.persist(ctx, 1, func(ctx context.Context) error {
		c, _, err := a.watch(ctx, wideWindow, bytes.NewReader(frames))
		if err != nil {
			return err
		}
		for watched := false; ; {
			e, err := c.answer()
			if err != nil {
				return err
			}
			ack := e.GetAck()
			watched = watched || ack.GetApplied()
			if ack.GetError() != "" {
				a.setback(errors.New(ack.Error))
			}
			if watched && ack.GetRequestId() == uint64(spellings) {
				break
			}
		}
		a.act()
		defer a.hold()()
		return c.drain()
	})
}
