// Package regtest drives a regtest node through the RPCs that it shares with Bitcoin Core.
// Its coins are locked by scripts that anyone can spend, so it holds no keys.
package regtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// Client calls a node's JSON-RPC. It is safe for concurrent use.
type Client struct {
	url, user, password string
}

// NewClient returns a client for the node at addr, which is HOST:PORT.
func NewClient(addr, user, password string) *Client {
	return &Client{url: "http://" + addr + "/", user: user, password: password}
}

// NewCookieClient is NewClient with the credentials in a cookie file.
// A node writes a new cookie at each start, so the client lasts for one run.
func NewCookieClient(addr, cookiePath string) (*Client, error) {
	cookie, err := os.ReadFile(cookiePath)
	if err != nil {
		return nil, fmt.Errorf("read RPC cookie: %w", err)
	}
	user, password, ok := strings.Cut(strings.TrimSpace(string(cookie)), ":")
	if !ok {
		return nil, fmt.Errorf("RPC cookie %s is not USER:PASSWORD", cookiePath)
	}
	return NewClient(addr, user, password), nil
}

// Error is a node's refusal of a call, with Bitcoin Core's code.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (code %d)", e.Message, e.Code) }

// Call runs one RPC and decodes its answer into result, unless that is nil.
// If the node refuses the call, the error wraps an *Error.
func (c *Client) Call(ctx context.Context, result any, method string, params ...any) error {
	if err := c.call(ctx, result, method, params); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	return nil
}

func (c *Client) call(ctx context.Context, result any, method string, params []any) error {
	body, err := json.Marshal(struct {
		Version string `json:"jsonrpc"`
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  []any  `json:"params,omitempty"`
	}{"1.0", 1, method, params})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.SetBasicAuth(c.user, c.password)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return err
	}

	var reply struct {
		Result json.RawMessage `json:"result"`
		Error  *Error          `json:"error"`
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		// Refusals of the request itself, such as 401, carry no JSON.
		return fmt.Errorf("HTTP %s: %w", resp.Status, err)
	}
	if reply.Error != nil {
		return reply.Error
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(reply.Result, result)
}
