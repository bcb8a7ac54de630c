package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
)

var testMethods = Methods{
	"echo": {Params: []string{"text", "count|n", "amount"}, Required: 1, Call: func(_ context.Context, args *Args) (any, error) {
		return []any{args.String(0), args.Verbosity(1, 7), args.Amount(2, 0)}, args.Err()
	}},
	"decode": {Params: []string{"hash", "tx", "list"}, Call: func(_ context.Context, args *Args) (any, error) {
		hash := args.Hash(0)
		args.Message(1, "TX", new(wire.MsgTx))
		args.List(2, new([]string))
		return hash, args.Err()
	}},
	"fail": {Call: func(context.Context, *Args) (any, error) { return nil, errors.New("the disk is full") }},
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, cfg Config) *Server {
	cfg.Addr, cfg.Log = "127.0.0.1:0", slog.New(slog.DiscardHandler)
	s, err := Listen(cfg, testMethods)
	check(t, err)
	done := make(chan error)
	go func() { done <- s.Serve(t.Context()) }()
	t.Cleanup(func() { check(t, errors.Join(<-done, s.Close())) })
	return s
}

func post(t *testing.T, s *Server, credential, body string) (status int, reply string) {
	t.Helper()
	resp, err := http.Post("http://"+credential+"@"+s.Addr().String(), "text/plain", strings.NewReader(body))
	check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, string(text)
}

func TestCoresDialect(t *testing.T) {
	s := serve(t, Config{User: "u", Password: "p"})
	const v2, echoed = `{"jsonrpc":"2.0",`, `["a",7,0.00000000]`
	for _, c := range []struct {
		body   string
		status int
		reply  string
	}{
		{`{"id":1,"method":"echo","params":["a"]}`, 200, `{"result":` + echoed + `,"error":null,"id":1}`},
		{"\uFEFF \r\n" + v2 + `"id":"x","method":"echo","params":[ "a", null ]}`, 200, v2 + `"result":` + echoed + `,"id":"x"}`},
		{`{"method":"echo","params":{"n":true,"text":"a","amount":"1e-8"}}`, 200, `["a",1,0.00000001]`},
		{`{"method":"echo","params":{"args":["a"],"amount":20999999.99999999}}`, 200, `["a",7,20999999.99999999]`},
		{v2 + `"method":"echo","params":["a"]}`, 204, ""},
		{`[` + v2 + `"method":"fail"},` + v2 + `"id":2,"method":"fail"},3]`, 200,
			`[` + v2 + `"error":{"code":-1,"message":"the disk is full"},"id":2},{"result":null,"error":{"code":-32600`},
		{`[]`, 200, `[]`},
		{`[` + strings.Repeat("0,", maxBatch) + `0]`, 400, "at most 10000"},
		{`{"method":"nope"}`, 404, "-32601"},
		{v2 + `"id":1,"method":"nope"}`, 200, "-32601"},
		{`{"method":`, 500, "-32700"},
		{`{"Method":"echo"}`, 400, "Missing method"},
		{`{"jsonrpc":"3.0","method":"echo"}`, 400, "version not supported"},
		{`{"method":"echo","params":"a"}`, 400, "array or object"},
		{`{"method":"echo"}`, 500, "Missing parameter text. Usage: echo text [count] [amount]"},
		{`{"method":"echo","params":[1,2,3,4]}`, 500, "Too many parameters"},
		{`{"method":"echo","params":{"txt":"a"}}`, 500, "Unknown named parameter txt"},
		{`{"method":"echo","params":{"text":"a","n":1,"count":1}}`, 500, "specified twice"},
		{`{"method":"echo","params":[null]}`, 500, "type null is not of expected type string"},
		{`{"method":"echo","params":["a",1.5]}`, 500, "count must be a whole number"},
		{`{"method":"echo","params":["a",1,0.000000001]}`, 500, "Invalid amount"},
		{`{"method":"echo","params":["a",1,-1]}`, 500, "Amount out of range"},
		{`{"method":"decode","params":["` + strings.Repeat("g", 64) + `"]}`, 500, "must be hexadecimal"},
		{`{"method":"decode","params":["` + strings.Repeat("0", 64) + `","0100"]}`, 500, "TX decode failed: the data is cut short"},
		{strings.Repeat(" ", maxBody+1), 413, "limit of 32 MiB"},
	} {
		if status, reply := post(t, s, "u:p", c.body); status != c.status || !strings.Contains(reply, c.reply) {
			t.Errorf("%.80s\n got %d %.200s\nwant %d %s", c.body, status, reply, c.status, c.reply)
		}
	}
}

func TestCredentials(t *testing.T) {
	const call = `{"method":"echo","params":["a"]}`
	path := filepath.Join(t.TempDir(), ".cookie")
	byPassword := serve(t, Config{User: "u", Password: "p", CookiePath: path})
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a server with a password wrote a cookie: %v", err)
	}
	byCookie := serve(t, Config{CookiePath: path})
	cookie, err := os.ReadFile(path)
	check(t, err)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
		t.Errorf("others can read the cookie: %v, %v", info, err)
	}

	for s, right := range map[*Server]string{byPassword: "u:p", byCookie: string(cookie)} {
		for _, credential := range []string{"u:p", string(cookie), "u:", "x:p", ":", cookieUser + ":"} {
			want := http.StatusUnauthorized
			if credential == right {
				want = http.StatusOK
			}
			if status, _ := post(t, s, credential, call); status != want {
				t.Errorf("%q where %q is right gave %d", credential, right, status)
			}
		}
	}
}

func TestCloseRemovesTheCookie(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".cookie")
	s, err := Listen(Config{Addr: "127.0.0.1:0", CookiePath: path}, nil)
	check(t, err)
	check(t, s.Close())
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the cookie is left: %v", err)
	}
}

// Any body gets valid JSON, with a result or an error for each of its calls.
func FuzzRequest(f *testing.F) {
	f.Add([]byte(`[{"jsonrpc":"2.0","id":1,"method":"echo","params":{"args":["a"],"n":true,"amount":"1e-3"}},7]`))
	f.Add([]byte(`{"method":"decode","params":["` + strings.Repeat("0", 64) + `","01000000000100000000000000",["x"]]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		requests, batch := parseBody(body)
		if !batch && len(requests) != 1 {
			t.Fatalf("%d requests, and no batch", len(requests))
		}
		for _, r := range requests {
			result, failure := testMethods.call(t.Context(), &r)
			if reply := r.reply(result, failure); !json.Valid(reply) || (result == nil) == (failure == nil) {
				t.Fatalf("the reply is %q", reply)
			}
		}
	})
}

func FuzzAmount(f *testing.F) {
	f.Add("0.1")
	f.Add("21e6")
	f.Fuzz(func(t *testing.T, text string) {
		amount, err := parseAmount(text)
		if err != nil {
			return
		}
		written, _ := amount.MarshalJSON()
		if again, err := parseAmount(string(written)); err != nil || again != amount {
			t.Fatalf("%s is written as %s, which gives %d, %v", text, written, again, err)
		}
	})
}
