package httpserver

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestOrigins(t *testing.T) {
	const yes, no = http.StatusOK, http.StatusForbidden
	for _, c := range []struct {
		allowed, host, origin string
		want                  int
	}{
		{"", "pay.example.test:443", "https://pay.example.test", yes},
		{"", "pay.example.test:80", "http://pay.example.test", yes},
		{"", "PAY.example.test", "https://pay.example.test:443", yes},
		{"", "[::1]:7351", "http://[::1]:7351", yes},
		{"", "pay.example.test:443", "http://pay.example.test", no},
		{"", "pay.example.test", "https://pay.example.test:8443", no},
		{"", "pay.example.test", "null", no},
		{"", "", "null", no},
		{"*", "gateway", "null", yes},
		{"https://wallet.example:443", "gateway", "https://wallet.example", yes},
		{" HTTP://Wallet.example/", "gateway", "http://wallet.example:80", yes},
		{"http://[0:0::1]:80", "gateway", "http://[::1]", yes},
		{"capacitor://localhost", "gateway", "capacitor://localhost", yes},
		{"https://wallet.example:80", "gateway", "https://wallet.example", no},
		{"https://wallet.example", "gateway", "http://wallet.example:443", no},
		{"https://wallet.example", "gateway", "https://a.wallet.example", no},
		{"https://*.example", "gateway", "https://wallet.example", yes},
		{"https://*.example:443", "gateway", "https://a.wallet.example", yes},
		{"https://*.wallet.example", "gateway", "https://wallet.example", no},
		{"https://*.wallet.example", "gateway", "https://mywallet.example", no},
		{"https://*.example", "gateway", "https://wallet.example.test", no},
		{"https://*.example", "gateway", "http://wallet.example", no},
		{"https://*.example", "gateway", "https://wallet.example:8443", no},
	} {
		s := &server{}
		if c.allowed != "" {
			s.cfg.Origins = []string{c.allowed}
			if err := CheckOrigin(c.allowed); err != nil {
				t.Errorf("%q: %v", c.allowed, err)
			}
		}
		w, r := httptest.NewRecorder(), &http.Request{URL: &url.URL{Path: "/sse"}, Host: c.host, Header: http.Header{"Origin": {c.origin}}}
		s.allowOrigin(func(http.ResponseWriter, *http.Request) {})(w, r)
		if w.Code != c.want || (w.Header().Get("Access-Control-Allow-Origin") == c.origin) != (c.want == yes) {
			t.Errorf("%+v gave %d and %v", c, w.Code, w.Header())
		}
	}
}

func TestAnOriginThatCouldMatchNoPageIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "wallet.example", "*.example", "localhost:3000", "https://", "https://*", "https://*.", "https://a*.example", "https://a.*.example",
		"*://wallet.example", "http://localhost:*", "https://a.example:65536", "https://a.example/hush", "https://me:hush@a.example",
		"https://a.example?hush", "https://bücher.example",
	} {
		if err := CheckOrigin(text); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
