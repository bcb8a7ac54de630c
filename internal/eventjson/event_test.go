package eventjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// In these tests' protobuf text, <A>, <B> and <C> are two-byte hashes: 0a01, 0b02 and 0c03 in internal
// order, and so 010a, 020b and 030c in display order.
var shortHashes = strings.NewReplacer("<A>", `"\x0a\x01"`, "<B>", `"\x0b\x02"`, "<C>", `"\x0c\x03"`)

func fromText[M proto.Message](t *testing.T, m M, text string) M {
	t.Helper()
	if err := prototext.Unmarshal([]byte(shortHashes.Replace(text)), m); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return m
}

func parseJSON(t rapid.TB, data []byte) (v map[string]any) {
	t.Helper()
	d := json.NewDecoder(strings.NewReader(string(data)))
	d.UseNumber()
	if err := d.Decode(&v); err != nil || !json.Valid(data) || strings.ContainsAny(string(data), "\r\n") {
		t.Fatalf("not one line of JSON: %s", data)
	}
	return v
}

func bodyOf(t rapid.TB, ev *eventsv1.NodeEvent) map[string]any {
	t.Helper()
	return parseJSON(t, Append(nil, ev))["body"].(map[string]any)
}

const (
	refusal     = `reason:QUOTA_EXCEEDED required:2 held:3 quota:4 retry_after_secs:1 `
	refusalJSON = `{"category":"watch_add_rejected","reason":"quota_exceeded","required":2,"held":3,"quota":4,"retry_after_secs":1,`
	cursorText  = `{height:101 tx_index:2 mempool_seq:9 instance_id:55}`
	cursorJSON  = `{"height":101,"tx_index":2,"mempool_seq":9,"instance_id":"55"}`
)

var bodies = [][2]string{
	{`mempool{enter{txid:<A> fee:282 vsize:141 fee_rate_sat_per_kvb:2000 time:1800000000}}`,
		`{"category":"mempool","kind":"enter","txid":"010a","fee":282,"vsize":141,"fee_rate_sat_per_kvb":2000,"time":1800000000}`},
	{`mempool{leave_confirmed{txid:<A> block_hash:<B> height:101}}`,
		`{"category":"mempool","kind":"leave_confirmed","txid":"010a","block_hash":"020b","height":101}`},
	{`mempool{leave_evicted{txid:<A> reason:EVICT_REASON_FULL_POOL}}`,
		`{"category":"mempool","kind":"leave_evicted","txid":"010a","reason":"full_pool"}`},
	{`mempool{leave_replaced{txid:<A> replacing_txid:<B>}}`,
		`{"category":"mempool","kind":"leave_replaced","txid":"010a","replacing_txid":"020b"}`},
	{`chain{block_connected{hash:<A> height:101}}`, `{"category":"chain","kind":"block_connected","hash":"010a","height":101}`},
	{`chain{block_disconnected{hash:<A> height:101}}`, `{"category":"chain","kind":"block_disconnected","hash":"010a","height":101}`},
	{`chain{reorg{from_height:101 old_tip:<A> to_height:102 new_tip:<B>}}`,
		`{"category":"chain","kind":"reorg","from_height":101,"old_tip":"010a","to_height":102,"new_tip":"020b"}`},
	{`heartbeat{uptime_ns:18446744073709551615}`, `{"category":"heartbeat","uptime_ns":18446744073709551615}`},
	{`lagged{dropped_count:40 resume_cursor` + cursorText + `}`, `{"category":"lagged","dropped_count":40,"resume_cursor":` + cursorJSON + `}`},
	{`status{kind:STATUS_KIND_DISK_LOW state:STATUS_STATE_RAISED severity:STATUS_SEVERITY_CRITICAL message:"low" details{key:"free_bytes" value:"12"} details{key:"a" value:""}}`,
		`{"category":"status","kind":"disk_low","state":"raised","severity":"critical","message":"low","details":{"a":"","free_bytes":"12"}}`},
	{`block_tweaks{block_hash:<A> height:101 entries{tweak:<B> txid:<C> max_value:900}}`,
		`{"category":"block_tweaks","block_hash":"010a","height":101,"entries":[{"tweak":"0b02","txid":"030c","max_value":900,"taproot_outputs":[]}]}`},
	{`mempool_tweak{entry{tweak:<A> txid:<B> max_value:900 taproot_outputs{vout:1 output_pubkey:<C> value:800}}}`,
		`{"category":"mempool_tweak","tweak":"0a01","txid":"020b","max_value":900,"taproot_outputs":[{"vout":1,"output_key":"0c03","value":800}]}`},

	{`outpoint_spent{outpoint_txid:<A> outpoint_vout:2 spending_txid:<B> spending_vin:1}`,
		`{"category":"outpoint_spent","block_time":null,"fee":null,"outpoint_txid":"0a01","outpoint_vout":2,"spending_txid":"0b02","display_txid":"020b","spending_vin":1,"confirmed":false}`},
	{`script_matched{scripthash:<A> txid:<B> index:3 confirmed:true block_time:7 fee:0 spent_txid:<C> spent_vout:0}`,
		`{"category":"script_matched","scripthash":"0a01","txid":"0b02","display_txid":"020b","is_output":false,"index":3,"confirmed":true,
		"block_time":7,"fee":0,"spent_txid":"030c","spent_vout":0,"amount":0,"has_amount":false,"raw_tx":null,"descriptor_matches":[],"coinbase":false,"address":null}`},
	{`script_matched{scripthash:<A> txid:<B> is_output:true amount:900 has_amount:true raw_tx:<C> coinbase:true address:"bc1q"
		descriptor_matches{descriptor:"d" branch:1 derivation_index:4} descriptor_matches{descriptor:"e"}}`,
		`{"category":"script_matched","scripthash":"0a01","txid":"0b02","display_txid":"020b","is_output":true,"index":0,"confirmed":false,
		"block_time":null,"fee":null,"spent_txid":null,"spent_vout":null,"amount":900,"has_amount":true,"raw_tx":"0c03","coinbase":true,"address":"bc1q",
		"descriptor_matches":[{"descriptor":"d","branch":1,"derivation_index":4},{"descriptor":"e","branch":0,"derivation_index":0}]}`},
	{`txid_matched{txid:<A> confirmed:true height:101 block_time:7 fee:8} cursor{}`,
		`{"category":"txid_matched","block_time":7,"fee":8,"txid":"0a01","display_txid":"010a","confirmed":true}`},
	{`txid_matched{txid:<A>}`, `{"category":"txid_matched","txid":"0a01","display_txid":"010a","block_time":null,"fee":null,"confirmed":false}`},
	{`txid_replaced{txid:<A> replacing_txid:<B>}`, `{"category":"txid_replaced","txid":"0a01","display_txid":"010a","replacing_txid":"0b02"}`},
	{`txid_evicted{txid:<A> reason:"expiry"}`, `{"category":"txid_evicted","txid":"0a01","display_txid":"010a","reason":"expiry"}`},
	{`txid_unconfirmed{txid:<A> prev_height:101}`, `{"category":"txid_unconfirmed","txid":"0a01","display_txid":"010a","prev_height":101}`},
	{`txid_depth_reached{txid:<A> depth:6 height:101}`, `{"category":"txid_depth_reached","txid":"0a01","display_txid":"010a","depth":6,"height":101}`},
	{`txid_finalized{txid:<A> depth:6 height:101}`, `{"category":"txid_finalized","txid":"0a01","display_txid":"010a","depth":6,"height":101}`},
	{`prefix_matched{prefix{prefix:<A> bits:16} raw_tx:<B> matched_prevouts{outpoint_txid:<C> outpoint_vout:1}}`,
		`{"category":"prefix_matched","block_time":null,"fee":null,"prefix":"0a01","bits":16,"raw_tx":"0b02","display_txid":null,"confirmed":false,"height":null,
		"matched_prevouts":[{"outpoint_txid":"0c03","outpoint_vout":1,"script_pubkey":"","amount":null,"has_amount":false}]}`},
	{`prefix_matched{confirmed:true height:101 matched_prevouts{script_pubkey:<A> has_amount:true}}`,
		`{"category":"prefix_matched","block_time":null,"fee":null,"prefix":"","bits":0,"raw_tx":"","display_txid":null,"confirmed":true,"height":101,
		"matched_prevouts":[{"outpoint_txid":"","outpoint_vout":0,"script_pubkey":"0a01","amount":0,"has_amount":true}]}`},
	{`silent_payment_matched{scan_pubkey:<A> txid:<B> vout:1 output_pubkey:<C> amount:900 tweak:"\xff\x00" k:2 has_label:true label:3}`,
		`{"category":"silent_payment_matched","scan_pubkey":"0a01","txid":"0b02","display_txid":"020b","vout":1,"output_pubkey":"0c03","amount":900,
		"block_time":null,"fee":null,"tweak":"ff00","k":2,"has_label":true,"label":3,"confirmed":false,"height":null,"raw_tx":null}`},

	{`rewound{}`, `{"category":"rewound"}`},
	{`checkpoint{live:true}`, `{"category":"checkpoint","live":true}`},
	{`match_retracted{txid:<A> reason:"replaced" replacing_txid:<B>}`, `{"category":"match_retracted","txid":"010a","display_txid":"010a","reason":"replaced","replacing_txid":"020b"}`},
	{`match_retracted{txid:<A> reason:"expiry"}`, `{"category":"match_retracted","txid":"010a","display_txid":"010a","reason":"expiry","replacing_txid":null}`},

	{`ack{request_id:7 applied:true skipped:2 error:"e"}`, `{"category":"ack","request_id":7,"applied":true,"skipped":2,"error":"e"}`},
	{`set_cursor_result{accepted{from` + cursorText + ` clamped:true earliest_replayed:102}}`,
		`{"category":"set_cursor_result","outcome":"accepted","from":` + cursorJSON + `,"clamped":true,"earliest_replayed":102}`},
	{`set_cursor_result{rejected{reason:EMPTY_CURSOR current_head` + cursorText + `}}`,
		`{"category":"set_cursor_result","outcome":"rejected","reason":"empty_cursor","current_head":` + cursorJSON + `}`},
	{`set_watch_set_result{accepted{added:2 removed:3 unchanged:1}}`, `{"category":"watch_set_result","outcome":"accepted","added":2,"removed":3,"unchanged":1}`},
	{`set_watch_set_result{rejected{reason:QUOTA_EXCEEDED required:9 quota:5}}`,
		`{"category":"watch_set_result","outcome":"rejected","reason":"quota_exceeded","required":9,"quota":5}`},
	{`rescan_result{accepted{from_height:1 to_height:2 clamped:true}}`, `{"category":"rescan_result","outcome":"accepted","from_height":1,"to_height":2,"clamped":true}`},
	{`rescan_result{rejected{reason:INVALID_RANGE tip_height:5}}`, `{"category":"rescan_result","outcome":"rejected","reason":"invalid_range","tip_height":5}`},
	{`descriptor_range{descriptor:"d" start:1 gap_limit:2 extend_from:3 searched_from:4 short:true error:"e"}`,
		`{"category":"descriptor_range","descriptor":"d","start":1,"gap_limit":2,"extend_from":3,"searched_from":4,"short":true,"error":"e"}`},
	{`rescan_complete{from_height:1 to_height:2 matches:3}`, `{"category":"rescan_complete","from_height":1,"to_height":2,"matches":3}`},

	{`watch_add_rejected{` + refusal + `kind:SCRIPTS scripthashes:[<A>,<B>]}`, refusalJSON + `"kind":"scripts","scripthashes":["0a01","0b02"]}`},
	{`watch_add_rejected{` + refusal + `kind:OUTPOINTS outpoints{txid:<A> vout:1}}`, refusalJSON + `"kind":"outpoints","outpoints":[{"txid":"010a","vout":1}]}`},
	{`watch_add_rejected{` + refusal + `kind:TRANSACTIONS txids:<A>}`, refusalJSON + `"kind":"transactions","txids":["010a"]}`},
	{`watch_add_rejected{` + refusal + `kind:DEPTH_ALARMS depth_alarms{txid:<A> depth:6}}`,
		refusalJSON + `"kind":"depth_alarms","depth_alarms":[{"txid":"010a","depth":6}]}`},
	{`watch_add_rejected{` + refusal + `kind:DESCRIPTOR descriptor:"d" gap_limit:20 start:5 descriptor_kept:true}`,
		refusalJSON + `"kind":"descriptor","descriptor":"d","gap_limit":20,"start":5,"descriptor_kept":true}`},
	{`watch_add_rejected{` + refusal + `kind:SCRIPT_PREFIXES prefixes{prefix:<A> bits:16}}`,
		refusalJSON + `"kind":"script_prefixes","prefixes":[{"prefix":"0a01","bits":16}]}`},
	{`watch_add_rejected{` + refusal + `kind:SILENT_PAYMENTS scan_pubkeys:<A>}`, refusalJSON + `"kind":"silent_payments","scan_pubkeys":["0a01"]}`},
}

// wantEveryArm fails unless the messages, between them, set each member of their oneof.
func wantEveryArm(t *testing.T, messages []proto.Message) {
	t.Helper()
	arms := messages[0].ProtoReflect().Descriptor().Oneofs().Get(0).Fields()
	for i := range arms.Len() {
		covered := false
		for _, m := range messages {
			covered = covered || m.ProtoReflect().Has(arms.Get(i))
		}
		if !covered {
			t.Errorf("no case has %s", arms.Get(i).Name())
		}
	}
}

func TestEveryBody(t *testing.T) {
	var events []proto.Message
	for _, c := range bodies {
		ev := fromText(t, &eventsv1.NodeEvent{}, c[0])
		events = append(events, ev)
		want := parseJSON(t, []byte(strings.ReplaceAll(c[1], "\n", "")))
		if got := bodyOf(t, ev); !reflect.DeepEqual(got, want) {
			t.Errorf("%s\n got %v\nwant %v", c[0], got, want)
		}
	}
	wantEveryArm(t, events)
}

// The rule for a retraction is to forget the matches that have its display_txid.
func TestARetractionNamesItsMatchesOfEveryKind(t *testing.T) {
	tx := wire.MsgTx{Version: 2, TxIn: []*wire.TxIn{{Witness: wire.TxWitness{{1}}}}, TxOut: []*wire.TxOut{{Value: 1}}}
	var raw bytes.Buffer
	if err := tx.Serialize(&raw); err != nil {
		t.Fatal(err)
	}
	id := tx.TxHash()
	for _, ev := range []*eventsv1.NodeEvent{
		{Body: &eventsv1.NodeEvent_MatchRetracted{MatchRetracted: &eventsv1.MatchRetracted{Txid: id[:]}}},
		{Body: &eventsv1.NodeEvent_ScriptMatched{ScriptMatched: &eventsv1.ScriptMatched{Txid: id[:]}}},
		{Body: &eventsv1.NodeEvent_OutpointSpent{OutpointSpent: &eventsv1.OutpointSpent{SpendingTxid: id[:]}}},
		{Body: &eventsv1.NodeEvent_TxidMatched{TxidMatched: &eventsv1.TxidMatched{Txid: id[:]}}},
		{Body: &eventsv1.NodeEvent_PrefixMatched{PrefixMatched: &eventsv1.PrefixMatched{RawTx: raw.Bytes()}}},
		{Body: &eventsv1.NodeEvent_SilentPaymentMatched{SilentPaymentMatched: &eventsv1.SilentPaymentMatched{Txid: id[:]}}},
	} {
		if body := bodyOf(t, ev); body["display_txid"] != id.String() {
			t.Errorf("%s has the display_txid %v, want %s", body["category"], body["display_txid"], id)
		}
	}
}

func TestEnvelopes(t *testing.T) {
	const (
		stamp     = `schema_version:1 stamp{node_id:<A> edge_seen_at_ns:5 edge_wall_ns:1800000000000000001 seq:9} `
		stampJSON = `"schema_version":1,"stamp":{"node_id":"0a01","region":null,"edge_seen_at_ns":5,"edge_wall_ns":1800000000000000001,"seq":9}`
	)
	for text, want := range map[string]string{
		stamp + `heartbeat{}`:                  `{` + stampJSON + `}`,
		stamp + `mempool{}`:                    `{` + stampJSON + `}`,
		stamp + `status{}`:                     `{` + stampJSON + `}`,
		stamp + `chain{} cursor` + cursorText:  `{` + stampJSON + `,"cursor":` + cursorJSON + `}`,
		stamp + `lagged{} cursor` + cursorText: `{` + stampJSON + `,"cursor":` + cursorJSON + `}`,
		stamp + `ack{}`:                        `{"schema_version":1,"cursor":null}`,
		stamp + `script_matched{}`:             `{"schema_version":1,"cursor":null}`,
		stamp + `script_matched{} cursor{instance_id:18446744073709551615 block_hash:<B>}`: `{"schema_version":1,` +
			`"cursor":{"height":0,"tx_index":0,"mempool_seq":0,"instance_id":"18446744073709551615","block_hash":"020b"}}`,
		`stamp{region:"eu"} heartbeat{}`: `{"schema_version":0,"stamp":{"node_id":"","region":"eu","edge_seen_at_ns":0,"edge_wall_ns":0,"seq":0}}`,
	} {
		line, kept := strings.CutPrefix(string(Append([]byte("data: "), fromText(t, &eventsv1.NodeEvent{}, text))), "data: ")
		got := parseJSON(t, []byte(line))
		delete(got, "body")
		if !kept || !reflect.DeepEqual(got, parseJSON(t, []byte(want))) {
			t.Errorf("%s\n got %s\nwant %s", text, line, want)
		}
	}
}

// A client's own text comes back in events, and must not be able to end a line or a string.
func TestAnyTextStaysInsideItsString(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte("\"\\\r\n{[")))).Draw(t, "text"))
		status := &eventsv1.StatusEvent{Message: text, Details: map[string]string{text: text}}
		body := bodyOf(t, &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Status{Status: status}})
		want := string([]rune(text))
		if body["message"] != want || !reflect.DeepEqual(body["details"], map[string]any{want: want}) {
			t.Fatalf("got %q", body)
		}
	})
}
