package httpserver

import (
	"net/http"
	"testing"
)

func TestTokenInASubprotocol(t *testing.T) {
	for _, c := range []struct {
		offered []string
		want    string
	}{
		{nil, ""},
		{[]string{"satcast"}, ""},
		{[]string{"satcast, bearer.5f0C"}, "5f0C"},
		{[]string{"bearer.eyJ.e-_J.sig,satcast"}, "eyJ.e-_J.sig"},
		{[]string{"satcast", "other , bearer.a "}, "a"},
		{[]string{"bearer.a+b%2Fc%3d%2C%25%C3%A9"}, "a+b/c=,%é"},
		{[]string{"bearer.100%"}, "100%"},
	} {
		if got := protocolToken(http.Header{"Sec-Websocket-Protocol": c.offered}); got != c.want {
			t.Errorf("%q gave %q, want %q", c.offered, got, c.want)
		}
	}
}
