package main

import "sync"

// audience gives each client's goroutine what is published. When one's queue is full, publishing waits.
type audience[T any] struct {
	mu     sync.Mutex
	queues []chan T
}

func (a *audience[T]) join() <-chan T {
	a.mu.Lock()
	defer a.mu.Unlock()
	queue := make(chan T, 1)
	a.queues = append(a.queues, queue)
	return queue
}

func (a *audience[T]) tell(news T) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, queue := range a.queues {
		queue <- news
	}
}
