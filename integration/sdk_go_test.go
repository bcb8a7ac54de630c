package integration

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/client"
)

func init() { registerSDK(sdkProgram{name: "go", serve: serveGoSDK}) }

// serveGoSDK is the Go SDK's scenario program.
func serveGoSDK(t *testing.T, in io.Reader, out io.Writer) {
	var job sync.WaitGroup
	var watch *client.Assured
	cancel := func() {}
	stop := func() {
		cancel()
		job.Wait()
	}
	defer stop()
	say := func(line sdkLine) { _ = json.NewEncoder(out).Encode(line) } // The test sees a line that is missing.
	start := func(run func(context.Context) error) {
		ctx, end := context.WithCancel(context.Background())
		cancel = end
		job.Go(func() {
			if err := run(ctx); err != nil && ctx.Err() == nil {
				say(goErrorLine(err))
			}
		})
	}
	for commands := json.NewDecoder(in); commands.More(); {
		var c sdkCommand
		err := commands.Decode(&c)
		var sdk *client.Client
		if err == nil && c.Servers != nil {
			sdk, err = client.New(goConfig(t, c))
		}
		switch {
		case err != nil:
		case c.Do == "watch":
			options := client.AssureOptions{Session: c.Session}
			if c.From != nil {
				err = json.Unmarshal(c.From, &options.From)
			}
			watch = sdk.Assure(options)
			err = errors.Join(err, watch.Add(goItems(c)...))
			start(func(ctx context.Context) error { return sayBatches(ctx, watch, say) })
		case c.Do == "add" && c.FromHeight != nil:
			err = watch.AddFrom(*c.FromHeight, goItems(c)...)
		case c.Do == "add":
			err = watch.Add(goItems(c)...)
		case c.Do == "follow":
			start(func(ctx context.Context) error { return sayFeed(ctx, sdk.Ledger(c.Ledger), c, say) })
		case c.Do == "payments":
			start(func(ctx context.Context) error { return sayPayments(ctx, sdk.Ledger(c.Ledger), say) })
		case c.Do == "stop":
			stop()
			say(sdkLine{Stopped: true})
		}
		if err != nil {
			t.Error(err)
			return
		}
	}
}

func goConfig(t *testing.T, c sdkCommand) client.Config {
	cfg := client.Config{
		Servers: c.Servers, Token: c.Token, AllowPlaintextToken: true, MinBackoff: 10 * time.Millisecond,
		SilenceLimit: time.Duration(c.SilenceMs) * time.Millisecond, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	if c.TokenURL != "" {
		cfg.FreshToken = func(context.Context) (string, error) {
			resp, err := http.Get(c.TokenURL)
			if err != nil {
				return "", err
			}
			defer resp.Body.Close()
			if resp.StatusCode != http.StatusOK {
				return "", errors.New(resp.Status)
			}
			body, err := io.ReadAll(resp.Body)
			return string(body), err
		}
	}
	return cfg
}

func goItems(c sdkCommand) (items []client.Item) {
	for _, a := range c.Addresses {
		items = append(items, client.Address{Text: a})
	}
	for _, w := range c.Wallets {
		items = append(items, client.Wallet{Descriptor: w.Descriptor, Gap: w.Gap})
	}
	return items
}

func sayBatches(ctx context.Context, watch *client.Assured, say func(sdkLine)) error {
	for batch, err := range watch.Batches(ctx) {
		if err != nil {
			return err
		}
		line := sdkLine{BlockHash: batch.Checkpoint.Cursor.BlockHash.String(), Live: batch.Live}
		if line.Checkpoint, err = json.Marshal(batch.Checkpoint); err != nil {
			return err
		}
		for _, event := range batch.Events {
			switch e := event.(type) {
			case *client.Rewound:
				line.Events = append(line.Events, sdkEvent{Type: "rewound", Height: e.Height})
			case *client.Retracted:
				line.Events = append(line.Events, sdkEvent{Type: "retracted", Txid: e.Txid.String(), Reason: e.Reason, ReplacedBy: e.ReplacedBy.String()})
			case *client.ScriptMatched:
				line.Events = append(line.Events, sdkEvent{Type: "match", Txid: e.Txid.String(), Index: e.Index, IsOutput: e.IsOutput, Amount: e.Amount, Height: e.Height})
			}
		}
		say(line)
	}
	return nil
}

func sayFeed(ctx context.Context, ledger *client.Ledger, c sdkCommand, say func(sdkLine)) error {
	for e, err := range ledger.Feed().Follow(ctx, client.FeedPlace{Seq: c.After, ID: c.AfterID}) {
		if err != nil {
			return err
		}
		say(sdkLine{Seq: e.Seq, ID: e.ID, Txid: e.Txid.String(), Status: e.Status, Label: e.Label, Credit: e.Credit})
	}
	return nil
}

func sayPayments(ctx context.Context, ledger *client.Ledger, say func(sdkLine)) error {
	var line sdkLine
	for page, err := range ledger.Payments(ctx, client.LedgerFilter{}) {
		if err != nil {
			return err
		}
		line.Seq, line.ID = page.AsOf.Seq, page.AsOf.ID
		for _, p := range page.Payments {
			line.Payments = append(line.Payments, sdkCredit{p.Txid.String(), p.Credited})
		}
	}
	say(line)
	return nil
}

func goErrorLine(err error) sdkLine {
	line := sdkLine{Error: "other", Message: err.Error()}
	switch refusal, refused := errors.AsType[*client.Refusal](err); {
	case refused:
		line.Error, line.Reason = "refused", string(refusal.Reason)
	case status.Code(err) == codes.Unauthenticated:
		line.Error = "unauthenticated"
	case errors.Is(err, client.ErrFeedGone):
		line.Error = "gone"
	case errors.Is(err, client.ErrNoLedger):
		line.Error = "not_found"
	case errors.Is(err, client.ErrReplaced):
		line.Error = "replaced"
	}
	return line
}
