package source

// Observer hears every step, even while the log is failing. It is called under the source's writer
// lock, so it must neither block nor call the source, and it must not change the step.
type Observer func(Step)

// Observe returns a source that shows its steps to the observers too, from its first Attach on.
func Observe(s Source, observers ...Observer) Source { return observed{s, observers} }

type observed struct {
	Source
	observers []Observer
}

func (o observed) Attach(sink Sink) Snapshot { return o.Source.Attach(tee{sink, o.observers}) }

type tee struct {
	Sink
	observers []Observer
}

func (t tee) Offer(step Step) {
	t.Sink.Offer(step)
	for _, observe := range t.observers {
		observe(step)
	}
}
