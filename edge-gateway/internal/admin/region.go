package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/wake"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	presenceInterval = time.Second
	// answerTimeout is how long a gateway may take to answer. One that has been silent for as long is not waited for.
	answerTimeout = 5 * time.Second
	// forgetAfter is how long a gateway that has vanished without a word is reported as missing.
	forgetAfter = 5 * time.Minute
)

// region puts a question to every gateway on the bus, and knows whose answer is missing.
type region struct {
	conn   *bus.Conn
	self   *clusterv1.Presence
	answer func(context.Context, *clusterv1.AdminQuestion) *clusterv1.AdminAnswer

	mu     sync.Mutex
	others map[string]*member // by id
	asked  uint64
	open   map[uint64]*inquiry // by the question's number
}

type member struct {
	name   string
	heard  awake.Time
	silent bool
}

// inquiry is a question that is being answered.
type inquiry struct {
	answers map[string]*clusterv1.AdminAnswer // by gateway, under region.mu
	changed chan struct{}                     // holds at most one signal
}

// Coverage says which of the region's gateways an answer is from.
type Coverage struct {
	Gateways uint32
	Missing  []*satcastv1.MissingGateway
}

func newRegion(conn *bus.Conn, name string, answer func(context.Context, *clusterv1.AdminQuestion) *clusterv1.AdminAnswer) *region {
	return &region{
		conn: conn, self: &clusterv1.Presence{GatewayId: rand.Text(), Name: name}, answer: answer,
		others: map[string]*member{}, open: map[uint64]*inquiry{},
	}
}

func (r *region) run(ctx context.Context) error {
	answers, err := bus.AdminAnswers(r.self.GatewayId).Listen(r.conn)
	if err != nil {
		return err
	}
	questions, err := bus.AdminQuestions.Listen(r.conn)
	if err != nil {
		return err
	}
	presences, err := bus.Presences.Listen(r.conn)
	if err != nil {
		return err
	}
	var listeners sync.WaitGroup
	listeners.Go(func() { answers.Run(ctx, r.receive) })
	listeners.Go(func() { questions.Run(ctx, func(q *clusterv1.AdminQuestion) { r.reply(ctx, q) }) })
	listeners.Go(func() { presences.RunLeases(ctx, r.hear, r.expire) })
	for ctx.Err() == nil {
		bus.Presences.Send(r.conn, r.self)
		select {
		case <-time.After(presenceInterval):
		case <-ctx.Done():
		}
	}
	listeners.Wait() // so that no greeting follows the farewell
	bus.Presences.Send(r.conn, &clusterv1.Presence{GatewayId: r.self.GatewayId, Leaving: true})
	return nil
}

// hear greets a newcomer at once, which would otherwise take itself for the whole region.
func (r *region) hear(p *clusterv1.Presence, now awake.Time) {
	if p.GatewayId == r.self.GatewayId {
		return
	}
	r.mu.Lock()
	_, known := r.others[p.GatewayId]
	r.others[p.GatewayId] = &member{name: p.Name, heard: now}
	if p.Leaving {
		delete(r.others, p.GatewayId)
	}
	r.mu.Unlock()
	if !known && !p.Leaving {
		bus.Presences.Send(r.conn, r.self)
	}
}

// expire forgets a silent gateway at once if another has its name, since that is the same one restarted.
func (r *region) expire(now awake.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	heard := map[string]bool{r.self.Name: true}
	for _, m := range r.others {
		if m.silent = now.Sub(m.heard) > answerTimeout; !m.silent {
			heard[m.name] = true
		}
	}
	maps.DeleteFunc(r.others, func(_ string, m *member) bool { return m.silent && (heard[m.name] || now.Sub(m.heard) > forgetAfter) })
}

func (r *region) reply(ctx context.Context, q *clusterv1.AdminQuestion) {
	if q.AskerId == r.self.GatewayId {
		return
	}
	answer := r.answer(ctx, q)
	answer.From, answer.Number = r.self, q.Number
	bus.AdminAnswers(q.AskerId).Send(r.conn, answer)
}

func (r *region) receive(answer *clusterv1.AdminAnswer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if in := r.open[answer.Number]; in != nil {
		in.answers[answer.From.GetGatewayId()] = answer
		wake.Up(in.changed)
	}
}

// ask returns the answers that are not failures. This gateway's own does not need the bus.
func (r *region) ask(ctx context.Context, q *clusterv1.AdminQuestion) ([]*clusterv1.AdminAnswer, Coverage) {
	in := &inquiry{answers: map[string]*clusterv1.AdminAnswer{}, changed: make(chan struct{}, 1)}
	r.mu.Lock()
	r.asked++
	q.AskerId, q.Number, r.open[r.asked] = r.self.GatewayId, r.asked, in
	r.mu.Unlock()

	bus.AdminQuestions.Send(r.conn, q)
	own := r.answer(ctx, q)
	own.From, own.Number = r.self, q.Number
	r.receive(own)

	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer r.conn.Clock().AfterFunc(answerTimeout, giveUp).Stop()
	for ctx.Err() == nil && r.awaits(in) {
		select {
		case <-in.changed:
		case <-ctx.Done():
		}
	}
	return r.conclude(q.Number)
}

func (r *region) awaits(in *inquiry) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, m := range r.others {
		if !m.silent && in.answers[id] == nil {
			return true
		}
	}
	return false
}

func (r *region) conclude(number uint64) (answers []*clusterv1.AdminAnswer, c Coverage) {
	miss := func(name, cause string) {
		c.Missing = append(c.Missing, &satcastv1.MissingGateway{Gateway: name, Cause: cause})
	}
	if err := r.conn.Ready(); err != nil {
		miss("*", err.Error()) // there may be some that it has never heard of
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	in := r.open[number]
	delete(r.open, number)
	for id, m := range r.others {
		if in.answers[id] == nil {
			miss(m.name, "it did not answer")
		}
	}
	for _, answer := range in.answers {
		if answer.Failure != "" {
			miss(answer.From.GetName(), answer.Failure)
		} else {
			answers = append(answers, answer)
		}
	}
	slices.SortFunc(c.Missing, func(a, b *satcastv1.MissingGateway) int { return cmp.Compare(a.Gateway, b.Gateway) })
	c.Gateways = uint32(len(answers))
	return answers, c
}
