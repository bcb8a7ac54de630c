package quota

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestURLs(t *testing.T) {
	for text, want := range map[string]string{
		"rediss://u:p@cache/2\n":                                                         " [cache:6379] u:p db2 tls=true  :",
		"redis+cluster://a,[::1]:7000,b:7001/":                                           "cluster [a:6379 [::1]:7000 b:7001] : db0 tls=false  :",
		"rediss+sentinel://:p,q@a,b:1/main/3":                                            "sentinel [a:26379 b:1] :p,q db3 tls=true main :",
		"redis+sentinel://u:p%2F@q@a/main?sentinel_username=s&sentinel_password=a+b%26=": "sentinel [a:26379] u:p/@q db0 tls=false main s:a+b&=",
	} {
		e, err := parseEndpoint(text, TLSFiles{})
		check(t, err)
		o := e.options
		if got := fmt.Sprintf("%s %s %s:%s db%d tls=%t %s %s:%s",
			e.topology, e.hosts, o.Username, o.Password, o.DB, o.TLSConfig != nil, e.masterName, e.sentinelUser, e.sentinelPassword); got != want {
			t.Errorf("%s is read as %q, want %q", text, got, want)
		}
	}
}

// The hosts are all of a URL that is ever logged.
func TestNoPartOfAPasswordIsTakenForAHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := []string{"hunter", "2", "@", "/", "?", "#", ":", ",", "%", "&", "=", "+", "/0", "?db=", "?client_name=", "?sentinel_password="}
		password := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 5).Draw(t, "password"), "")
		form := rapid.SampledFrom([]string{"redis://%s@a:1", "redis+cluster://%s@a:1", "redis+sentinel://%s@a:1/main"}).Draw(t, "form")
		if e, err := parseEndpoint(fmt.Sprintf(form, "user:"+password), TLSFiles{}); err == nil && fmt.Sprint(e.hosts) != "[a:1]" {
			t.Errorf("the hosts are %q", e.hosts)
		}
		if e, err := parseEndpoint(fmt.Sprintf(form, url.UserPassword("user", password)), TLSFiles{}); err != nil || e.options.Password != password {
			t.Errorf("once encoded, it gives %+v and the error %v", e, err)
		}
	})
}

func TestTLSFilesAreNeverIgnored(t *testing.T) {
	for url, want := range map[string]string{"": "need --redis", "redis://cache": "starts with rediss", "rediss://cache": "--redis-tls-ca: open missing"} {
		if _, err := New(Config{RedisURL: url, RedisTLS: TLSFiles{CA: "missing"}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got the error %v, want %q", url, err, want)
		}
	}
}
