package httpserver

import (
	"strings"
	"testing"

	"github.com/satcast/satcast/internal/cursor"
)

func TestQueries(t *testing.T) {
	for query, want := range map[string]string{
		"":                                   "live",
		"from_mempool_seq=4&unknown=x":       "live",
		"from_height=0":                      "0:0:0:0",
		"from_height=7&from_instance_id=55":  "7:0:0:55",
		"from_cursor=1%3A2:3:4":              "1:2:3:4",
		"from_cursor=1:2:3":                  "from_cursor: a cursor is",
		"from_cursor=1:2:3:4&from_height=1":  "not both",
		"from_height=":                       "from_height is not",
		"from_height=-1":                     "from_height is not",
		"categories=4294967296":              "categories is not",
		"categories=chain&access_token=hush": "categories is not",
		"access_token=hush%zz":               "not URL-encoded",
	} {
		got := "live"
		if req, err := parseQuery(query); err != nil {
			got = err.Error()
		} else if req.From != nil {
			got = string(cursor.Append(nil, req.From))
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%q gave %q, want %q", query, got, want)
		}
	}
}
