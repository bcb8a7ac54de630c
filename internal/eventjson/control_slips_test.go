package eventjson

import (
	"strings"
	"testing"
)

// Each frame is completed with a key, which must be refused by name.
func TestASlipThatWouldLoseMatchesIsRefused(t *testing.T) {
	for frame, keys := range map[string][]string{
		`{"type":"assure",…}`:                           {`"from_cursor":{"height":5}`, `"from_cursor":null`, `"from_height":5`, `"Cursor":{}`, `"findMined":true`, `"note":"x"`},
		`{"type":"assure","cursor":{"height":5,…}}`:     {`"hash":"0a"`, `"blockHash":"0a"`, `"instanceId":"5"`},
		`{"type":"set_cursor","cursor":{"height":5,…}}`: {`"blockhash":"0a"`},
		`{"type":"set_cursor",…}`:                       {`"from_cursor":{"height":5}`, `"height":5`},
		`{"type":"add_scripts","scripthashes":[],…}`: {
			`"address":"bc1q"`, `"adresses":["bc1q"]`, `"addess":"bc1q"`, `"Addresses":["bc1q"]`, `"script_hashes":["0a"]`, `"descriptors":["d"]`,
			`"from_heigth":0`, `"fromHeight":"5"`, `"cursor":"1:0:2:3"`, `"rescan":true`, `"address":"a","address":"b"`,
		},
		`{"type":"add_outpoints","outpoints":[],…}`:                                         {`"since":5`, `"txids":["0a"]`},
		`{"type":"add_script_prefixes","prefixes":[],…}`:                                    {`"start_height":5`},
		`{"type":"add_descriptor","descriptor":"d","gap_limit":1,…}`:                        {`"sttart":40`, `"startIndex":40`, `"range":[0, 999]`, `"extends":20`, `"extendFrom":0`, `"birthday":5`},
		`{"type":"add_descriptor","descriptor":"d","extend":1,…}`:                           {`"gapLimit":40`},
		`{"type":"add_transactions","txids":[],…}`:                                          {`"min_depth":6`, `"depths":[1,6]`, `"autoclose":6`},
		`{"type":"remove_transactions","txids":[],…}`:                                       {`"minDepths":[6]`},
		`{"type":"add_silent_payments","targets":[],…}`:                                     {`"labels":[1]`},
		`{"type":"add_silent_payments","targets":[{"scan_secret":"","spend_pubkey":"",…}]}`: {`"label":1`, `"lables":[0]`, `"from_height":5`},
		`{"type":"set_watch_set","addresses":["a"],…}`:                                      {`"descriptor":"d"`, `"txids":["0a"]`, `"targets":[{"a":1}]`, `"scripts":["0a"]`, `"cursor":{"height":1}`, `"from_height":5`, `"extend":20`},
		`{"type":"set_watch_set",…}`:                                                        {`"watch_set":{"addresses":["a"]}`, `"items":["a"]`},
		`{"type":"set_watch_set","descriptors":[{"descriptor":"d","gap_limit":1,…}]}`:       {`"offset":40`},
		`{"type":"set_watch_set","lifecycles":[{"txid":"",…}]}`:                             {`"depth":6`, `"auto_close":6`},
		`{"type":"rescan_blocks","from_height":1,"to_height":2,…}`:                          {`"addresses":["a"]`},
	} {
		for _, key := range keys {
			text := strings.Replace(frame, "…", key, 1)
			_, err := ParseControl([]byte(text))
			if name := strings.Split(key, `"`)[1]; err == nil || !strings.Contains(err.Error(), name+" is not a known key: ") {
				t.Errorf("%s gave %v", text, err)
			}
		}
	}
}

func TestASatdClientsOwnKeysAreIgnored(t *testing.T) {
	const notes = `"id":1,"jsonrpc":"2.0","requestId":7,"comment":"x","label":"shop","from":"backend","timestamp":1800000000,"state":1,"meta":{"a":1},"tags":["a"]`
	for _, frame := range []string{
		`{"type":"add_scripts","scripthashes":["0a"],"min_value":546,"address":null,"descriptors":[],"rescan":false,"descriptor":"d",…}`,
		`{"type":"remove_scripts","scripthashes":["0a"],"address":"a",…}`,
		`{"type":"add_outpoints","txid":"0a","outpoints":[{"txid":"0a","vout":0,"address":"a","height":5,…}],…}`,
		`{"type":"add_transactions","txids":["0a"],"address":"a","confirmations":0,…}`,
		`{"type":"add_descriptor","descriptor":"d","gap_limit":1,…}`,
		`{"type":"add_silent_payments","targets":[{"scan_secret":"","spend_pubkey":"",…}],…}`,
		`{"type":"set_watch_set","scripthashes":["0a"],…}`,
		`{"type":"set_watch_set","comment":"empty on purpose","tags":[]}`,
		`{"type":"set_watch_options","includeRawTx":true,…}`,
		`{"type":"set_cursor","cursor":{"height":1},…}`,
		`{"type":"rescan_blocks","from_height":1,"to_height":2,…}`,
	} {
		if _, err := ParseControl([]byte(strings.ReplaceAll(frame, "…", notes))); err != nil {
			t.Errorf("%s gave %v", frame, err)
		}
	}
}

func TestASecretAsAKeyIsNotRepeated(t *testing.T) {
	_, err := ParseControl([]byte(`{"type":"assure","` + secret + `":1}`))
	if err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("got %v", err)
	}
}
