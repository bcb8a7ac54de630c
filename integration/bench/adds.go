package main

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

// ledgerAdd has an empty database for each measurement, where a COPY is at its fastest. Each side's input is made
// beforehand. The figure is that of the slower transport.
func ledgerAdd(t *trial) float64 {
	n := t.scaled(1_000_000)
	by := func(name string, prepare func(*trial, *exchange, batch) (send func())) contender {
		return contender{name, func() float64 {
			return t.apart(func(t *trial) float64 {
				e := t.startExchange()
				keeper := t.startLeader(e)
				var sends []func()
				for _, b := range t.batches(n) {
					sends = append(sends, prepare(t, e, b))
				}
				began := time.Now()
				for _, send := range sends {
					send()
				}
				e.customers = n
				t.awaitSync(e, keeper)
				took := time.Since(began)
				t.credit(e, generateBlock(shape{txs: 1 + usualPaid, inputs: usualPaid, outputs: 1 + usualPaid, scripts: 8}))
				return took.Seconds()
			})
		}}
	}
	medians := t.compare("s", by("HTTP", (*trial).addByHTTP), by("gRPC", (*trial).addByGRPC), by("COPY", (*trial).addByCopy))
	return max(medians[0], medians[1]) / medians[2]
}

func (t *trial) addByCopy(e *exchange, b batch) func() {
	rows := t.encode(e, b)
	return func() { t.copyIn(e, rows, "") }
}

func (t *trial) addByGRPC(e *exchange, b batch) func() {
	req := b.request(deposits)
	return func() { t.addItems(e, req) }
}

func (t *trial) addByHTTP(e *exchange, b batch) func() {
	body, err := protojson.Marshal(&api.AddItemsRequest{Items: b.request(deposits).Items})
	t.check(err)
	return func() {
		client := http.Client{Timeout: patience}
		resp, err := client.Post("http://"+e.gateway.HTTP+"/v1/ledgers/"+deposits+"/items", "application/json", bytes.NewReader(body))
		t.check(err)
		defer resp.Body.Close()
		if answer, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK {
			t.Fatalf("an add got %s: %s", resp.Status, answer)
		}
	}
}
