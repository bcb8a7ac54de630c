package cursor

import (
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var (
	hashText = strings.Repeat("00", 30) + "02ab"
	hash     = append([]byte{0xab, 2}, make([]byte, 30)...)
)

var valid = map[string]*eventsv1.Cursor{
	"0:0:0:0":                {},
	"101:2:9:55":             {Height: 101, TxIndex: 2, MempoolSeq: 9, InstanceId: 55},
	"101:2:9:55:" + hashText: {Height: 101, TxIndex: 2, MempoolSeq: 9, InstanceId: 55, BlockHash: hash},
	"4294967295:4294967295:18446744073709551615:18446744073709551615": {
		Height: math.MaxUint32, TxIndex: math.MaxUint32, MempoolSeq: math.MaxUint64, InstanceId: math.MaxUint64,
	},
}

// invalid gives what each error must name.
var invalid = map[string]string{
	"":                           "a cursor is",
	"1:2:3":                      "a cursor is",
	"1:2:3:4:" + hashText + ":6": "a cursor is",
	"4294967296:2:3:4":           "cursor's height",
	"-1:2:3:4":                   "cursor's height",
	"0x10:2:3:4":                 "cursor's height",
	"1::3:4":                     "cursor's tx_index",
	"1:4294967296:3:4":           "cursor's tx_index",
	"1:2:18446744073709551616:4": "cursor's mempool_seq",
	"1:2:3:1.8e19":               "cursor's instance_id",
	"1:2:3:4\r\n":                "cursor's instance_id",
	"1:2:3:4:":                   "cursor's block_hash",
	"1:2:3:4:" + hashText[2:]:    "cursor's block_hash",
	"1:2:3:4:" + hashText + "00": "cursor's block_hash",
	"1:2:3:4:zz" + hashText[2:]:  "cursor's block_hash",
}

func TestTextBothWays(t *testing.T) {
	for text, want := range valid {
		if got, err := Parse(text); err != nil || !proto.Equal(got, want) {
			t.Errorf("Parse(%q) = %v, %v", text, got, err)
		}
		if got := string(Append([]byte("id: "), want)); got != "id: "+text {
			t.Errorf("Append gave %q, want %q", got, text)
		}
	}
}

func TestParseNamesThePartAtFault(t *testing.T) {
	for text, cause := range invalid {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("Parse(%q) gave %v, want %q", text, err, cause)
		}
	}
}

// What Parse accepts comes back from Append as the same text, but for case and leading zeros.
func FuzzParse(f *testing.F) {
	for text := range valid {
		f.Add(text)
	}
	for text := range invalid {
		f.Add(text)
	}
	f.Add("007:0:0:0:" + strings.ToUpper(hashText))
	plain := func(text string) string {
		parts := strings.Split(strings.ToLower(text), ":")
		for i := range parts {
			parts[i] = strings.TrimLeft(parts[i], "0")
		}
		return strings.Join(parts, ":")
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse(text)
		if err != nil {
			return
		}
		if again := string(Append(nil, c)); plain(again) != plain(text) {
			t.Fatalf("%q came back as %q", text, again)
		}
	})
}
