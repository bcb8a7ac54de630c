package api

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// FuzzBodies puts a secret wherever the input has a $.
func FuzzBodies(f *testing.F) {
	const secret = "5HueCGU8rMjxEXxiPuD5BDku4MkFqeZyd4dZ1jvhTVqvbTLvyTJ"
	for _, seed := range []string{
		`$`, `"$"`, `{"$":1}`, `{"hex":"$"}`, `{"hex":$}`, `{"package":"$"}`, `{"package":["00","$"]}`, `{"dry_run":"$"}`,
		`{"hex":"00","max_sat_per_kvb":"$"}`, `{"hex":"00","hex":"$"}`, `{"hex":"\ud800$"}`, `{"hex":"00ff","max_sat_per_kvb":1e3}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		req, again := &satcastv1.BroadcastRequest{}, &satcastv1.BroadcastRequest{}
		err := codec{}.Unmarshal([]byte(strings.ReplaceAll(body, "$", secret)), req)
		if err == nil {
			text, _ := codec{}.Marshal(req)
			if (codec{}).Unmarshal(text, again) != nil || !proto.Equal(req, again) {
				t.Errorf("%v came back as %v", req, again)
			}
			_, err = parseBroadcast(req)
		}
		if err != nil && strings.Contains(err.Error(), secret[:12]) {
			t.Errorf("the error has the secret: %v", err)
		}
	})
}
