package eventjson

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var controls = [][2]string{
	{`{"type":"set_categories","categories":2,"request_id":18446744073709551615}`, `set_categories{categories:2} request_id:18446744073709551615`},
	{`{"type":"set_categories","categories":2,"request_id" : 7 }`, `set_categories{categories:2} request_id:7`},
	{`{"type":"set_categories","categories":2,"request_id":"7"}`, `set_categories{categories:2}`},
	{`{"type":"set_categories","categories":2,"request_id":-1.5}`, `set_categories{categories:2}`},
	{`{"type":"set_categories","categories":2,"request_id":18446744073709551616}`, `set_categories{categories:2}`},
	{" {\r\n\t\"categories\" : 2 , \"type\" : \"set_categories\", \"x\":1, \"x\":[{}], \"request_id\": null }\n", `set_categories{categories:2}`},
	{`{"type":"set_watch_options"}`, `set_watch_options{}`},
	{`{"type":"set_watch_options","include_raw_tx":true}`, `set_watch_options{include_raw_tx:true}`},
	{`{"type":"authenticate","token":"t"}`, `authenticate{token:"t"}`},
	{`{"type":"set_cursor"}`, `set_cursor{}`},
	{`{"type":"set_cursor","cursor":` + cursorJSON + `}`, `set_cursor{cursor` + cursorText + `}`},
	{`{"type":"assure","find_mined":true}`, `assure{find_mined:true}`},
	{`{"type":"assure","cursor":null}`, `assure{}`},
	{`{"type":"assure","cursor":{"height":5}}`, `assure{cursor{height:5}}`},
	{`{"type":"add_scripts","scripthashes":["0a01","0B02"],"min_values":[546,0]}`, `add_scripts{scripthashes:[<A>,<B>] min_values:[546,0]}`},
	{`{"type":"add_scripts","scripthashes":["0a0z","0b02"],"min_values":[1,2]}`, `add_scripts{scripthashes:["",<B>] min_values:[1,2]}`},
	{`{"type":"add_scripts","addresses":["bc1q"]}`, `add_scripts{addresses:"bc1q"}`},
	{`{"type":"remove_scripts","scripthashes":["0a01"],"addresses":["bc1q"]}`, `remove_scripts{scripthashes:<A> addresses:"bc1q"}`},
	{`{"type":"add_outpoints","outpoints":[{"txid":"010a","vout":4294967295}]}`, `add_outpoints{outpoints{txid:<A> vout:4294967295}}`},
	{`{"type":"remove_outpoints","outpoints":[{"txid":"010a","vout":1}]}`, `remove_outpoints{outpoints{txid:<A> vout:1}}`},
	{`{"type":"add_transactions","txids":["010a"],"min_depths":[1,6],"auto_close_depth":3}`, `add_transactions{txids:<A> min_depths:[1,6] auto_close_depth:3}`},
	{`{"type":"add_transactions","txids":[]}`, `add_transactions{}`},
	{`{"type":"remove_transactions","txids":["010a"],"min_depths":[6]}`, `remove_transactions{txids:<A> min_depths:6}`},
	{`{"type":"add_descriptor","descriptor":"d\/0","gap_limit":20,"start":5}`, `add_descriptor{descriptor:"d/0" gap_limit:20 start:5}`},
	{`{"type":"add_descriptor","descriptor":"d","extend":20,"from_height":7,"extend_from":0}`, `add_descriptor{descriptor:"d" extend:20 from_height:7 extend_from:0}`},
	{`{"type":"add_scripts","addresses":[],"from_height":0}`, `add_scripts{from_height:0}`},
	{`{"type":"add_outpoints","outpoints":[],"from_height":1}`, `add_outpoints{from_height:1}`},
	{`{"type":"add_transactions","txids":[],"from_height":2}`, `add_transactions{from_height:2}`},
	{`{"type":"add_script_prefixes","prefixes":[],"from_height":3}`, `add_script_prefixes{from_height:3}`},
	{`{"type":"add_silent_payments","targets":[],"from_height":4}`, `add_silent_payments{from_height:4}`},
	{`{"type":"remove_descriptor","descriptor":"d"}`, `remove_descriptor{descriptor:"d"}`},
	{`{"type":"add_script_prefixes","prefixes":[{"prefix":"0a01","bits":16}]}`, `add_script_prefixes{prefixes{prefix:<A> bits:16}}`},
	{`{"type":"remove_script_prefixes","prefixes":[{"prefix":"0a01","bits":16}]}`, `remove_script_prefixes{prefixes{prefix:<A> bits:16}}`},
	{`{"type":"add_silent_payments","targets":[{"scan_secret":"0a01","spend_pubkey":"0b02","labels":[0,1]}]}`,
		`add_silent_payments{targets{scan_secret:<A> spend_pubkey:<B> labels:[0,1]}}`},
	{`{"type":"remove_silent_payments","scan_pubkeys":["0a01"]}`, `remove_silent_payments{scan_pubkeys:<A>}`},
	{`{"type":"rescan_blocks","from_height":1,"to_height":2}`, `rescan_blocks{from_height:1 to_height:2}`},
	{`{"type":"set_watch_set"}`, `set_watch_set{}`},
	{`{"type":"set_watch_set","categories":2,"scripthashes":["0a01"],"addresses":["bc1q"],"min_values":[1,2],
		"outpoints":[{"txid":"020b","vout":3}],"descriptors":[{"descriptor":"d","gap_limit":4}],"prefixes":[{"prefix":"0c03","bits":16}],
		"lifecycles":[{"txid":"010a","auto_close_depth":5}],"depth_alarms":[{"txid":"020b","depth":6}],
		"silent_payments":[{"scan_secret":"0a01","spend_pubkey":"0b02"}]}`,
		`set_watch_set{categories:2 scripthashes:<A> addresses:"bc1q" min_values:[1,2]
		outpoints{txid:<B> vout:3} descriptors{descriptor:"d" gap_limit:4} prefixes{prefix:<C> bits:16}
		lifecycles{txid:<A> auto_close_depth:5} depth_alarms{txid:<B> depth:6} silent_payments{scan_secret:<A> spend_pubkey:<B>}}`},
}

const secret = "5ec2e75ec2e75ec2e75ec2e75ec2e75ec2e7"

// badControls gives how each error starts.
var badControls = [][2]string{
	{``, "invalid JSON at byte 0"},
	{`{"type":"assure"}{"type":"assure"}`, "invalid JSON at byte 18"},
	{`{"scan_secret":"` + secret, "invalid JSON"},
	{"\ufeff{}", "invalid JSON at byte 1"},
	{strings.Repeat("[", 20_000), "invalid JSON"},
	{`[]`, "a control message must be a JSON object"},
	{`null`, "a control message must be a JSON object"},
	{`{}`, "type is missing"},
	{`{"type":7}`, "type must be a string"},
	{`{"type":"add_script"}`, "add_script: type names no control message"},
	{`{"type":"` + secret + `"}`, "type names no control message"},
	{`{"type":"set_categories"}`, "set_categories: categories is missing"},
	{`{"type":"set_categories","categories":4294967296}`, "set_categories: categories must be a whole number"},
	{`{"type":"set_watch_options","include_raw_tx":"true"}`, "set_watch_options: include_raw_tx must be true or false"},
	{`{"type":"add_scripts","scripthash":["0a01"]}`, "add_scripts: scripthashes or addresses must be given"},
	{`{"type":"add_scripts","scripthashes":"0a01"}`, "add_scripts: scripthashes must be an array"},
	{`{"type":"add_scripts","scripthashes":["0a01",null]}`, "add_scripts: scripthashes[1] must be a string"},
	{`{"type":"add_scripts","scripthashes":["0a01"],"scripthashes":["0b02"]}`, "add_scripts: scripthashes is given twice"},
	{`{"type":"add_scripts","scripthashes":["0a01"],"min_values":[0.001]}`, "add_scripts: min_values[0] must be a whole number"},
	{`{"type":"add_outpoints","outpoints":[{"txid":"010a"}]}`, "add_outpoints: outpoints[0].vout is missing"},
	{`{"type":"add_outpoints","outpoints":[{"txid":"010a","vout":-1}]}`, "add_outpoints: outpoints[0].vout must be a whole number"},
	{`{"type":"add_outpoints","outpoints":[{"txid":"010a","vout":0,"vout":1}]}`, "add_outpoints: outpoints[0].vout is given twice"},
	{`{"type":"add_outpoints","outpoints":["010a:0"]}`, "add_outpoints: outpoints[0] must be an object"},
	{`{"type":"add_descriptor","descriptor":"` + secret + `"}`, "add_descriptor: gap_limit is missing"},
	{`{"type":"add_silent_payments","targets":[{"scan_secret":["` + secret + `"]}]}`, "add_silent_payments: targets[0].scan_secret must be a string"},
	{`{"type":"set_cursor","cursor":{}}`, "set_cursor: cursor.height is missing"},
	{`{"type":"set_cursor","cursor":{"height":1,"instance_id":55}}`, "set_cursor: cursor.instance_id must be a decimal number in a string"},
	{`{"type":"set_cursor","cursor":{"height":1,"instance_id":"1e19"}}`, "set_cursor: cursor.instance_id must be a decimal number in a string"},
	{`{"type":"set_cursor","cursor":{"height":1,"block_hash":"010a"}}`, "set_cursor: cursor.block_hash must be 64 hex digits"},
}

func TestEveryControlMessage(t *testing.T) {
	var messages []proto.Message
	for _, c := range controls {
		want := fromText(t, &eventsv1.SubscribeControl{}, c[1])
		messages = append(messages, want)
		if got, err := ParseControl([]byte(c[0])); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s\n got %v, %v\nwant %v", c[0], got, err, want)
		}
	}
	wantEveryArm(t, messages)
}

func TestBadControlNamesItsCauseAndNoValue(t *testing.T) {
	for _, c := range badControls {
		_, err := ParseControl([]byte(c[0]))
		if err == nil || !strings.HasPrefix(err.Error(), c[1]) || strings.Contains(err.Error(), secret) {
			t.Errorf("%.100s\n got %v\nwant %s", c[0], err, c[1])
		}
	}
}

func TestBadControlKeepsItsRequestID(t *testing.T) {
	_, err := ParseControl([]byte(`{"type":"set_watch_set","outpoints":7,"request_id":9}`))
	if bad, ok := errors.AsType[*ControlError](err); !ok || bad.RequestID != 9 || bad.Type != "set_watch_set" {
		t.Errorf("got %#v", err)
	}
}

func TestCursorComesBackAsItWasSent(t *testing.T) {
	want := &eventsv1.Cursor{Height: 1, TxIndex: 1<<32 - 1, MempoolSeq: 1<<64 - 2, InstanceId: 1<<64 - 1, BlockHash: make([]byte, hashSize)}
	want.BlockHash[0] = 1
	var event struct{ Cursor json.RawMessage }
	if err := json.Unmarshal(Append(nil, &eventsv1.NodeEvent{Cursor: want}), &event); err != nil {
		t.Fatal(err)
	}
	got, err := ParseControl([]byte(`{"type":"set_cursor","cursor":` + string(event.Cursor) + `}`))
	if err != nil || !proto.Equal(got.GetSetCursor().GetCursor(), want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzParseControl(f *testing.F) {
	for _, c := range append(controls, badControls...) {
		f.Add([]byte(c[0]))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		c, err := ParseControl(frame)
		if err != nil {
			if _, ok := errors.AsType[*ControlError](err); !ok || c != nil || len(err.Error()) > 200 {
				t.Fatalf("got %v with the error %#v", c, err)
			}
			return
		}
		// The message is the one that the frame's type names, and each list has every item.
		var keys map[string]json.RawMessage
		var kind string
		if err := errors.Join(json.Unmarshal(frame, &keys), json.Unmarshal(keys["type"], &kind)); err != nil {
			t.Fatalf("accepted a frame that encoding/json refuses: %v", err)
		}
		m := c.ProtoReflect()
		arm := m.WhichOneof(m.Descriptor().Oneofs().Get(0))
		if arm == nil || string(arm.Name()) != kind {
			t.Fatalf("%s became %v", kind, c)
		}
		for i := range arm.Message().Fields().Len() {
			if field := arm.Message().Fields().Get(i); field.IsList() {
				var items []json.RawMessage
				_ = json.Unmarshal(keys[string(field.Name())], &items) // an absent list has none
				if got := m.Get(arm).Message().Get(field).List().Len(); got != len(items) {
					t.Fatalf("%s has %d of its %d items", field.Name(), got, len(items))
				}
			}
		}
	})
}
