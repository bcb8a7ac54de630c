package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// MaxLimit keeps one gateway's part of a page within a message of the bus.
const MaxLimit = 500

// ErrPage refuses a page that is not the next_page of the same list.
var ErrPage = errors.New("page must be the next_page of this list")

// Streams gives a page of the region's streams. The request's limit must be from 1 to MaxLimit.
func (a *Admin) Streams(ctx context.Context, req *satcastv1.ListStreamsRequest) (*satcastv1.ListStreamsResponse, error) {
	after, err := parsePage(req)
	if err != nil {
		return nil, err
	}
	// One more than the page holds shows whether there is another.
	q := &clusterv1.StreamsQuestion{Tenant: req.Tenant, Subject: req.Subject, Ended: req.Ended, Slowest: req.Slowest, Limit: req.Limit + 1, After: after}
	answers, coverage := a.region.ask(ctx, &clusterv1.AdminQuestion{About: &clusterv1.AdminQuestion_Streams{Streams: q}})

	reply := &satcastv1.ListStreamsResponse{Gateways: coverage.Gateways, Missing: coverage.Missing}
	var rows []*clusterv1.RankedStream
	for _, answer := range answers {
		rows, reply.Total = append(rows, answer.Streams...), reply.Total+answer.TotalStreams
	}
	slices.SortFunc(rows, func(a, b *clusterv1.RankedStream) int { return rankOf(a.Rank).compare(rankOf(b.Rank)) })
	if len(rows) > int(req.Limit) {
		rows = rows[:req.Limit]
		if !req.Slowest { // that order changes from one call to the next
			reply.NextPage = rankOf(rows[len(rows)-1].Rank).String()
		}
	}
	for _, row := range rows {
		reply.Streams = append(reply.Streams, row.Stream)
	}
	return reply, nil
}

// End ends a stream on whichever gateway has it. The stream is nil if none that has answered does.
func (a *Admin) End(ctx context.Context, id stream.ID) (*satcastv1.AdminStream, Coverage) {
	answers, coverage := a.region.ask(ctx, &clusterv1.AdminQuestion{About: &clusterv1.AdminQuestion_EndStreamId{EndStreamId: uint64(id)}})
	for _, answer := range answers {
		if len(answer.Streams) > 0 {
			return answer.Streams[0].Stream, coverage
		}
	}
	return nil, coverage
}

// rank is a stream's place in a list. Every gateway can go on from one, so nothing is kept between pages.
type rank struct {
	key int64
	id  uint64
}

func rankOf(r *clusterv1.StreamRank) rank { return rank{r.GetKey(), r.GetId()} }

func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(r.key, other.key), cmp.Compare(r.id, other.id))
}

func (r rank) String() string { return fmt.Sprintf("%d_%x", r.key, r.id) }

func rankIn(q *clusterv1.StreamsQuestion, info *stream.Info) rank {
	switch {
	case q.Slowest:
		return rank{-int64(info.Lag), uint64(info.ID)}
	case q.Ended:
		return rank{-info.Ended.UnixNano(), uint64(info.ID)}
	}
	return rank{info.Opened.UnixNano(), uint64(info.ID)}
}

func parsePage(req *satcastv1.ListStreamsRequest) (*clusterv1.StreamRank, error) {
	if req.Page == "" {
		return nil, nil
	}
	after := &clusterv1.StreamRank{}
	_, err := fmt.Sscanf(req.Page, "%d_%x", &after.Key, &after.Id)
	if err != nil || rankOf(after).String() != req.Page || req.Slowest || req.Ended != (after.Key < 0) {
		return nil, ErrPage
	}
	return after, nil
}

func (a *Admin) ownStreams(q *clusterv1.StreamsQuestion) (rows []*clusterv1.RankedStream, total uint32) {
	all := a.cfg.Engine.Open()
	if q.Ended {
		all = a.cfg.Engine.Ended()
	}
	first, total := firstStreams(all, q)
	for i := range first {
		r := rankIn(q, &first[i])
		rows = append(rows, &clusterv1.RankedStream{Rank: &clusterv1.StreamRank{Key: r.key, Id: r.id}, Stream: show(&first[i], a.cfg.Name)})
	}
	return rows, total
}

// firstStreams returns a page, and how many streams fit the question. It holds no more than two pages at once.
func firstStreams(all iter.Seq[stream.Info], q *clusterv1.StreamsQuestion) (first []stream.Info, total uint32) {
	limit, last := int(q.Limit), rank{math.MaxInt64, math.MaxUint64}
	cut := func() {
		slices.SortFunc(first, func(a, b stream.Info) int { return rankIn(q, &a).compare(rankIn(q, &b)) })
		if len(first) > limit {
			first, last = first[:limit], rankIn(q, &first[limit])
		}
	}
	for info := range all {
		if q.Tenant != "" && info.Tenant != q.Tenant || q.Subject != "" && info.Subject != q.Subject {
			continue
		}
		total++
		if r := rankIn(q, &info); r.compare(last) < 0 && (q.After == nil || r.compare(rankOf(q.After)) > 0) {
			first = append(first, info)
		}
		if len(first) > 2*limit {
			cut()
		}
	}
	cut()
	return first, total
}

func show(info *stream.Info, gateway string) *satcastv1.AdminStream {
	s := &satcastv1.AdminStream{
		Id: info.ID.String(), Tenant: info.Tenant, Subject: unlessEmpty(info.Subject), TokenId: unlessEmpty(info.TokenID),
		AdmittedBy: unlessEmpty(info.AdmittedBy), Gateway: gateway, Transport: string(info.Transport), Address: info.Address,
		AgeSeconds: uint32(cmp.Or(info.Ended, time.Now()).Sub(info.Opened) / time.Second), Watches: uint32(info.Watches),
		LagEvents: uint32(min(info.LagEvents, math.MaxUint32)), LagMs: uint32(min(info.Lag.Milliseconds(), math.MaxUint32)),
		WaitingFor: info.Waiting.String(), Sent: info.Sent, Lagged: info.Lagged, Refusals: info.Refusals,
		Reason: unlessEmpty(info.Reason), Cause: unlessEmpty(info.Cause),
	}
	if !info.Ended.IsZero() {
		s.EndTime = new(uint32(info.Ended.Unix()))
	}
	return s
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
