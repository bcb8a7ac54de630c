package httpserver

import (
	"strings"
	"testing"

	"github.com/satcast/satcast/edge-gateway/internal/cursor"
)

func TestQueries(t *testing.T) {
	for query, want := range map[string]string{
		"":                                   "live",
		"from_mempool_seq=4&unknown=x":       "live, with part of a cursor",
		"from_mempool_seq=0&from_tx_index=0": "live.",
		"_=17&since_seq=4&from=web&cursor=&v=2&category=1&token=hush&=1": "live.",
		"from_height=7&from_height=7":                                    "7:0:0:0",
		"from_height=9&from_height=7":                                    "from_height is given twice",
		"from_height=1&lastEventId=5:0:6:7":                              "5:0:6:7",
		"from_height=1&lastEventId=":                                     "1:0:0:0",
		"lastEventId=hush":                                               "lastEventId: a cursor is",
		"last_event_id=5:0:6:7":                                          "write lastEventId",
		"fromHeight=139":                                                 `"fromHeight" is not known: write from_height`,
		"from_heihgt=139&access_token=hush":                              "write from_height",
		"from-cursor=hush":                                               "write from_cursor",
		"from_height=7&from_instance=55":                                 "write from_instance_id",
		"from_height=7&from_block_hash=ab":                               "resume with from_cursor",
		"cursor=1:2:3:4":                                                 `"cursor" is not known: resume with`,
		"height=139":                                                     "resume with",
		"since=139":                                                      "resume with",
		"start=139":                                                      "resume with",
		"start_height=139":                                               "resume with",
		"address=hush":                                                   "control messages",
		"scripthashes[]=hush":                                            "control messages",
		"assured=1":                                                      "control messages",
		"from_height=0":                                                  "0:0:0:0",
		"from_height=7&from_instance_id=55":                              "7:0:0:55",
		"from_cursor=1%3A2:3:4":                                          "1:2:3:4",
		"from_cursor=1:2:3":                                              "from_cursor: a cursor is",
		"from_cursor=1:2:3:4&from_height=1":                              "not both",
		"from_height=":                                                   "from_height is not",
		"from_height=-1":                                                 "from_height is not",
		"categories=4294967296":                                          "categories is not",
		"categories=chain&access_token=hush":                             "categories is not",
		"access_token=hush%zz":                                           "not URL-encoded",
	} {
		got := "live."
		if req, err := parseQuery(query); err != nil {
			got = err.Error()
		} else if req.From != nil {
			got = string(cursor.Append(nil, req.From))
		} else if req.PartialFrom {
			got = "live, with part of a cursor"
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%q gave %q, want %q", query, got, want)
		}
	}
}
