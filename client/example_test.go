package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/satcast/satcast/client"
)

func ExampleClient_Subscribe() {
	c, err := client.New(client.Config{Servers: []string{"127.0.0.1:7350"}})
	if err != nil {
		log.Fatal(err)
	}
	blocks := c.Subscribe(client.SubscribeOptions{Categories: client.CategoryChain, Store: client.CursorFile("cursor")})
	for event, err := range blocks.Events(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		if block, ok := event.(*client.BlockConnected); ok {
			fmt.Println(block.Height, block.Hash)
		}
	}
}

// This keeps its payments in memory. With a database, one transaction would hold each batch's changes
// and its checkpoint, which would be AssureOptions.From after a restart.
func ExampleClient_Assure() {
	c, err := client.New(client.Config{Servers: []string{"127.0.0.1:7350"}})
	if err != nil {
		log.Fatal(err)
	}
	deposits := c.Assure(client.AssureOptions{})
	if err := deposits.Add(client.Address{Text: "bcrt1qw508d6qejxtdg4y5r3zarvary0c5xw7kygt080"}); err != nil {
		log.Fatal(err)
	}

	payments := map[client.Outpoint]*client.ScriptMatched{}
	forget := func(stale func(*client.ScriptMatched) bool) {
		for output, m := range payments {
			if stale(m) {
				delete(payments, output)
			}
		}
	}
	for batch, err := range deposits.Batches(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		for _, event := range batch.Events {
			switch e := event.(type) {
			case *client.Rewound:
				forget(func(m *client.ScriptMatched) bool { return !m.Confirmed || m.Height > e.Height })
			case *client.Retracted:
				forget(func(m *client.ScriptMatched) bool { return !m.Confirmed && m.Txid == e.Txid })
			case *client.ScriptMatched:
				if e.IsOutput {
					payments[client.Outpoint{Txid: e.Txid, Vout: e.Index}] = e
				}
			}
		}
		fmt.Println(len(payments), "deposits as of block", batch.Checkpoint.Cursor.Height)
	}
}

func ExampleClient_Watch() {
	c, err := client.New(client.Config{Servers: []string{"127.0.0.1:7350"}})
	if err != nil {
		log.Fatal(err)
	}
	txid, err := client.ParseHash("f4184fc596403b9d638783cf57adfe4c75c605f6356fbc91338530e9831e9e16")
	if err != nil {
		log.Fatal(err)
	}
	w := c.Watch(client.WatchOptions{})
	if err := w.Add(client.DepthAlarm{Txid: txid, Depth: 6}); err != nil {
		log.Fatal(err)
	}
	for event, err := range w.Events(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		switch e := event.(type) {
		case *client.Refusal:
			log.Fatal(e)
		case *client.DepthReached:
			fmt.Println("buried in block", e.Height)
			return
		}
	}
}

func ExampleCheckpoint() {
	saved, _ := json.Marshal(client.Checkpoint{
		Cursor: client.Cursor{Height: 840000, TxIndex: 4294967295, MempoolSeq: 12, InstanceID: 7},
		Ranges: map[string]client.Range{"zpub…": {Used: 31, Watched: 71, Since: 839001}},
	})
	fmt.Println(string(saved))
	// Output: {"cursor":"840000:4294967295:12:7","ranges":{"zpub…":{"used":31,"watched":71,"since":839001}}}
}

func ExampleHash() {
	genesis, _ := client.ParseHash("000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f")
	fmt.Println(genesis)
	fmt.Printf("%#x is its first byte\n", genesis[0])
	// Output:
	// 000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f
	// 0x6f is its first byte
}

func ExamplePrefixWatcher() {
	mine := client.NewPrefixWatcher(12)
	fmt.Printf("%x\n", mine.Add(client.HashScript([]byte{0x51})))
	// Output: [{4ae00000 c}]
}
