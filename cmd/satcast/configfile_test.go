package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func parseWithFile(t *testing.T, text string, args ...string) (*commandLine, error) {
	path := filepath.Join(t.TempDir(), "satcast.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cli, _, err := parse(append(args, "--config", path))
	return cli, err
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	const clean = "streamws = '127.0.0.1:1'\nring_events = 5\ntxindex = 1\nallow-origin = ['*']\nbus = 'nats://a,nats://b'\nlog-level = 'warn'\n"
	for _, text := range []string{clean, "\uFEFF" + clean, strings.ReplaceAll(clean, "\n", " \r\n"), strings.TrimSpace(clean)} {
		cli, err := parseWithFile(t, text, "gateway")
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if c := cli.Gateway; c.Gateway.HTTP != "127.0.0.1:1" || c.Gateway.RingEvents != 5 || !slices.Equal(c.Gateway.AllowOrigin, []string{"*"}) ||
			len(c.Bus.Bus) != 2 || c.Common.LogLevel.String() != "WARN" {
			t.Errorf("%q gave %+v", text, c)
		}
	}
}

func TestBadFileNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"regoin = 'eu'":                       `"regoin" is not an option`,
		"[gateway]\nregion = 'eu'":            `"gateway" is not an option`,
		"tls = true":                          `"tls" is not an option`,
		"\nregion = eu":                       "line 2",
		"http = ':1'\nstreamws = ':2'":        "given twice",
		"ring-events = 1.5":                   "--ring-events",
		"ring-events = -1":                    "--ring-events",
		"region = ['eu']":                     "--region",
		"streamprevoutmeta = 'all'":           "--streamprevoutmeta",
		"\xff\xfer\x00":                       "not UTF-8",
		strings.Repeat("#", maxConfigBytes+1): "1 MiB",
	} {
		if _, err := parseWithFile(t, text, "gateway"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}

func TestEnvironmentCanNameTheFileAndBeatsIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "satcast.toml")
	if err := os.WriteFile(path, []byte("region = 'file'\ngrpc = 'file:1'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SATCAST_CONFIG", path)
	t.Setenv("SATCAST_GRPC", "env:1")
	cli, _, err := parse([]string{"run"})
	if c := cli.Run.Gateway; err != nil || c.Region != "file" || c.GRPC != "env:1" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestExpiry(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"2030-01-02", "2030-01-02T01:00:00+01:00", "24h"} {
		if got, err := parseExpiry(text, now); err != nil || !got.Equal(now.AddDate(0, 0, 1)) {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"2029-12-31", "0s", "30d"} {
		if got, err := parseExpiry(text, now); err == nil {
			t.Errorf("%s gave %v", text, got)
		}
	}
}
