// Package past asks a gateway for history over HTTP, and works out the right answer by a plain scan.
package past

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/probe"
	api "github.com/satcast/satcast/proto/satcast/v1"
)

// Refusal is an answer other than 200.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return fmt.Sprint(r.Status, " ", r.Message) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Ask returns one page, or why there is none.
func Ask(t testing.TB, at probe.Endpoint, req *api.HistoryRequest) (*api.HistoryResponse, *Refusal) {
	t.Helper()
	body, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(req)
	check(t, err)
	client := http.Client{Timeout: probe.Patience}
	resp, err := client.Post("http://"+at.HTTP+"/v1/history", "application/json", bytes.NewReader(body))
	check(t, err)
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	check(t, err)
	if resp.StatusCode != http.StatusOK {
		refusal := &Refusal{}
		check(t, json.Unmarshal(body, refusal))
		refusal.Status = resp.StatusCode
		return nil, refusal
	}
	page := &api.HistoryResponse{}
	check(t, protojson.Unmarshal(body, page))
	return page, nil
}

// Pages yields every page, or ends with a refusal.
func Pages(t testing.TB, at probe.Endpoint, req *api.HistoryRequest) iter.Seq2[*api.HistoryResponse, *Refusal] {
	return func(yield func(*api.HistoryResponse, *Refusal) bool) {
		for req := proto.CloneOf(req); ; {
			page, refusal := Ask(t, at, req)
			if req.Page = page.GetNextPage(); !yield(page, refusal) || req.Page == "" {
				return
			}
		}
	}
}

// Join adds a page to an answer, and fails unless it is of the same block and the same balance.
func Join(t testing.TB, whole, page *api.HistoryResponse) {
	t.Helper()
	if whole.Cursor != nil && !proto.Equal(whole.Cursor, page.Cursor) || whole.Balance != nil && !proto.Equal(whole.Balance, page.Balance) {
		t.Fatalf("a page has {%v} and {%v}, after {%v} and {%v}", page.Cursor, page.Balance, whole.Cursor, whole.Balance)
	}
	whole.Payments = append(whole.Payments, page.Payments...)
	whole.Transactions = append(whole.Transactions, page.Transactions...)
	whole.Utxos = append(whole.Utxos, page.Utxos...)
	whole.Cursor, whole.Balance, whole.NextIndexes = page.Cursor, page.Balance, page.NextIndexes
}

// All joins every page.
func All(t testing.TB, at probe.Endpoint, req *api.HistoryRequest) (*api.HistoryResponse, *Refusal) {
	t.Helper()
	whole := &api.HistoryResponse{}
	for page, refusal := range Pages(t, at, req) {
		if refusal != nil {
			return nil, refusal
		}
		Join(t, whole, page)
	}
	return whole, nil
}
