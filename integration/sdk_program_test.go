package integration

import (
	"encoding/json"
	"flag"
	"io"
	"maps"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/chain"
)

var onlySDK = flag.String("sdk", "", "run the shared scenarios only for the SDKs whose names start with this")

// sdkProgram is an SDK's scenario program, as sdk/README.md describes it.
type sdkProgram struct {
	name string
	// command returns the program. An error says what it lacks, and skips the SDK.
	command func() (*exec.Cmd, error)
	// serve takes the place of command for the Go SDK, which runs in this process and speaks gRPC.
	serve func(t *testing.T, in io.Reader, out io.Writer)
}

var sdkPrograms []sdkProgram

// registerSDK is for an init function.
func registerSDK(p sdkProgram) { sdkPrograms = append(sdkPrograms, p) }

type sdkWallet struct {
	Descriptor string `json:"descriptor"`
	Gap        uint32 `json:"gap"`
}

type sdkCommand struct {
	Do         string          `json:"do"`
	Servers    []string        `json:"servers,omitempty"`
	Token      string          `json:"token,omitempty"`
	TokenURL   string          `json:"token_url,omitempty"`
	SilenceMs  int             `json:"silence_ms,omitempty"`
	Addresses  []string        `json:"addresses,omitempty"`
	Wallets    []sdkWallet     `json:"wallets,omitempty"`
	From       json.RawMessage `json:"from,omitempty"`
	FromHeight *uint32         `json:"from_height,omitempty"`
	Session    string          `json:"session,omitempty"`
	Ledger     string          `json:"ledger,omitempty"`
	After      uint64          `json:"after,omitempty,string"`
	AfterID    string          `json:"after_id,omitempty"`
}

type sdkEvent struct {
	Type       string `json:"type"`
	Txid       string `json:"txid"`
	Index      uint32 `json:"index"`
	IsOutput   bool   `json:"is_output"`
	Amount     uint64 `json:"amount_sat,string"`
	Height     uint32 `json:"height"`
	Reason     string `json:"reason"`
	ReplacedBy string `json:"replaced_by"`
}

type sdkCredit struct {
	Txid     string `json:"txid"`
	Credited int64  `json:"credited_sat,string"`
}

// sdkLine has the keys of every line that a program prints.
type sdkLine struct {
	Events     []sdkEvent      `json:"events"`
	BlockHash  string          `json:"block_hash"`
	Live       bool            `json:"live"`
	Checkpoint json.RawMessage `json:"checkpoint"`

	Seq      uint64      `json:"seq,string"`
	ID       string      `json:"id"`
	Txid     string      `json:"txid"`
	Status   string      `json:"status"`
	Label    string      `json:"label"`
	Credit   int64       `json:"credit_sat,string"`
	Payments []sdkCredit `json:"payments"`

	Error   string `json:"error"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Stopped bool   `json:"stopped"`
}

// sdkHeld is a payment as a caller holds it. Its height is 0 in the mempool.
type sdkHeld struct {
	amount uint64
	height uint32
}

// sdkBooks has payments by their txids. No scenario pays twice in one transaction.
type sdkBooks map[string]sdkHeld

// sdkDriver runs one program, and keeps books from what it prints.
type sdkDriver struct {
	sdkProgram
	t     *testing.T // of the scenario under way
	in    io.Writer
	lines chan sdkLine // unbuffered, so the program waits for the test

	books      sdkBooks
	events     []sdkEvent
	checkpoint json.RawMessage
}

type sdkDrivers []*sdkDriver

// startSDKs starts every program that has what it needs.
func startSDKs(t *testing.T) (all sdkDrivers) {
	for _, p := range sdkPrograms {
		if !strings.HasPrefix(p.name, *onlySDK) {
			continue
		}
		if p.command != nil {
			cmd, err := p.command()
			if err != nil {
				t.Run(p.name, func(t *testing.T) { t.Skip(err) })
				continue
			}
			p.serve = func(t *testing.T, in io.Reader, out io.Writer) { runSDKProgram(t, cmd, in, out) }
		}
		all = append(all, startSDK(t, p))
	}
	if len(all) == 0 {
		t.Skip("no SDK can run")
	}
	return all
}

func runSDKProgram(t *testing.T, cmd *exec.Cmd, in io.Reader, out io.Writer) {
	cmd.Stdout, cmd.Stderr = out, t.Output()
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, _ = io.Copy(stdin, in) // It fails only if the program has ended, which Wait reports.
		stdin.Close()
		defer time.AfterFunc(probe.Patience, func() { _ = cmd.Process.Kill() }).Stop()
		err = cmd.Wait()
	}
	if err != nil {
		t.Errorf("%s: %v", cmd, err)
	}
}

func startSDK(t *testing.T, p sdkProgram) *sdkDriver {
	commands, in := io.Pipe()
	printed, out := io.Pipe()
	d := &sdkDriver{sdkProgram: p, in: in, lines: make(chan sdkLine)}
	var wg sync.WaitGroup
	wg.Go(func() {
		defer commands.Close()
		defer out.Close()
		p.serve(t, commands, out)
	})
	wg.Go(func() {
		defer close(d.lines)
		defer printed.Close()
		for lines := json.NewDecoder(printed); lines.More(); {
			var line sdkLine
			if err := lines.Decode(&line); err != nil {
				t.Errorf("%s: %v", p.name, err)
				return
			}
			select {
			case d.lines <- line:
			case <-t.Context().Done():
			}
		}
	})
	t.Cleanup(func() {
		in.Close()
		wg.Wait()
	})
	return d
}

// server returns the address at which the SDK reaches a gateway.
func (d *sdkDriver) server(at probe.Endpoint) string {
	if d.command == nil {
		return at.GRPC
	}
	return "http://" + at.HTTP
}

func (d *sdkDriver) send(c sdkCommand, gateways ...probe.Endpoint) {
	d.t.Helper()
	for _, at := range gateways {
		c.Servers = append(c.Servers, d.server(at))
	}
	line, err := json.Marshal(c)
	check(d.t, err)
	// A pipe takes the second write only once the Go program has carried out the first.
	for _, part := range [][]byte{line, {'\n'}} {
		_, err = d.in.Write(part)
		check(d.t, err)
	}
}

func (d *sdkDriver) read(timeout <-chan time.Time) sdkLine {
	d.t.Helper()
	select {
	case line, open := <-d.lines:
		if !open {
			d.t.Fatalf("%s: the program has ended", d.name)
		}
		return line
	case <-timeout:
		d.t.Fatalf("%s: timed out, holding %v", d.name, d.books)
		return sdkLine{}
	}
}

// next returns a line that is not an error.
func (d *sdkDriver) next() sdkLine {
	d.t.Helper()
	line := d.read(time.After(probe.Patience))
	if line.Error != "" {
		d.t.Fatalf("%s: %s: %s", d.name, line.Error, line.Message)
	}
	return line
}

func (d *sdkDriver) same(got, want any) {
	d.t.Helper()
	if !reflect.DeepEqual(got, want) {
		d.t.Fatalf("%s: got %+v, want %+v", d.name, got, want)
	}
}

// stop ends the job, and discards what the test has not read, as a caller that crashes would.
func (d *sdkDriver) stop() {
	d.t.Helper()
	var wg sync.WaitGroup
	wg.Go(func() { _, _ = io.WriteString(d.in, `{"do":"stop"}`+"\n") }) // A failure shows as the program's end.
	for timeout := time.After(probe.Patience); !d.read(timeout).Stopped; {
		continue
	}
	wg.Wait()
}

func (d *sdkDriver) commit(batch sdkLine) {
	d.checkpoint, d.events = batch.Checkpoint, append(d.events, batch.Events...)
	for _, e := range batch.Events {
		maps.DeleteFunc(d.books, func(txid string, p sdkHeld) bool {
			return e.Type == "rewound" && (p.height == 0 || p.height > e.Height) || e.Type == "retracted" && p.height == 0 && txid == e.Txid
		})
		if e.Type == "match" && e.IsOutput {
			d.books[e.Txid] = sdkHeld{e.Amount, e.Height}
		}
	}
}

// expect commits until the caller is live at a block, where the confirmed payments must be right at once, and
// then until the pending ones have come.
func (all sdkDrivers) expect(tip chain.BlockRef, want sdkBooks) {
	confirmed := func(books sdkBooks) sdkBooks {
		books = maps.Clone(books)
		maps.DeleteFunc(books, func(_ string, p sdkHeld) bool { return p.height == 0 })
		return books
	}
	for _, d := range all {
		d.t.Helper()
		for done := false; !done; {
			batch := d.next()
			d.commit(batch)
			if batch.Live && batch.BlockHash == tip.Hash.String() {
				d.same(confirmed(d.books), confirmed(want))
				done = maps.Equal(d.books, want)
			}
		}
	}
}

// fail waits for the error that ends each job, and stops the job.
func (all sdkDrivers) fail(kind, reason string) {
	for _, d := range all {
		d.t.Helper()
		timeout := time.After(probe.Patience)
		line := d.read(timeout)
		for ; line.Error == ""; line = d.read(timeout) {
			d.commit(line)
		}
		if line.Error != kind || line.Reason != reason || line.Message == "" {
			d.t.Fatalf("%s: got the error %q, %q (%s), want %q, %q", d.name, line.Error, line.Reason, line.Message, kind, reason)
		}
		d.stop()
	}
}
