package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/satcast/satcast/internal/token"
)

type tokenCommand struct {
	ID         string   `required:"" env:"-" placeholder:"NAME" help:"The token's name, under which its quota and rate are counted."`
	Capability []string `default:"stream:subscribe,stream:watch" env:"-" help:"What it may do; also chain:read, tx:send, ledger:read, ledger:write and webhook:write for the request API, rpc:read for node status, and admin for an operator. May be repeated."`
	WatchQuota *uint64  `env:"-" placeholder:"UNITS" help:"How much it may watch at once (default: no limit)."`
	RateLimit  string   `env:"-" placeholder:"N/s" help:"How often it may open a stream, add watches or call the request API (default: no limit)."`
	Expires    string   `env:"-" placeholder:"WHEN" help:"A UTC date (2030-01-31), a time (2030-01-31T12:00:00Z) or a lifetime (720h) (default: never)."`

	Tenant      string  `env:"-" placeholder:"NAME" help:"Whose ledgers it reaches (default: its --id)."`
	StoredQuota *uint64 `env:"-" placeholder:"SCRIPTS" help:"How much that tenant's ledgers may store (default: no limit)."`
}

// Run prints the secret as a comment, so that the output is valid in a token file.
func (c *tokenCommand) Run() error {
	expires, err := parseExpiry(c.Expires, time.Now())
	if err != nil {
		return fmt.Errorf("--expires: %w", err)
	}
	secret, entry, err := token.New(token.Spec{
		ID: c.ID, Capabilities: c.Capability, WatchQuota: c.WatchQuota, RateLimit: c.RateLimit, Expires: expires,
		Tenant: c.Tenant, StoredQuota: c.StoredQuota,
	})
	if err != nil {
		return err
	}
	_, err = fmt.Printf("# token: %s\n%s", secret, entry)
	return err
}

func parseExpiry(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	expires, err := time.Parse(time.RFC3339, text)
	if err != nil {
		expires, err = time.Parse(time.DateOnly, text)
	}
	if err != nil {
		lifetime, err := time.ParseDuration(text)
		if err != nil {
			return time.Time{}, fmt.Errorf("%q is not a date, an RFC 3339 time or a lifetime such as 720h", text)
		}
		expires = now.Add(lifetime)
	}
	if !expires.After(now) {
		return time.Time{}, errors.New("that time has passed")
	}
	return expires, nil
}
