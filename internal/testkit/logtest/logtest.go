// Package logtest lets a test read what is logged while it is being written.
package logtest

import (
	"log/slog"
	"strings"
	"sync"
)

// Log keeps lines of text. Its zero value is ready, and it is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

// Logger returns a logger that writes here.
func (l *Log) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Count returns how often a text has been logged.
func (l *Log) Count(text string) int { return strings.Count(l.String(), text) }
