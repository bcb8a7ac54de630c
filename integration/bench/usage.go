package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// cpu returns the seconds of CPU that the processes have used, the kernel's included.
func (t *trial) cpu(processes ...*cluster.Process) (seconds float64) {
	for _, p := range processes {
		var used unix.Timespec
		// This is clock_getcpuclockid(3)'s id. /proc counts only in steps of 10 ms.
		t.check(unix.ClockGettime(int32(^p.PID()<<3|2), &used))
		seconds += time.Duration(used.Nano()).Seconds()
	}
	return seconds
}

// cpuOver returns the seconds of CPU that the processes use during work.
func (t *trial) cpuOver(work func(), processes ...*cluster.Process) float64 {
	before := t.cpu(processes...)
	work()
	return t.cpu(processes...) - before
}

// rss returns a process's resident bytes.
func (t *trial) rss(p *cluster.Process) float64 {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.PID()))
	t.check(err)
	var size, resident int
	_, err = fmt.Sscan(string(statm), &size, &resident)
	t.check(err)
	return float64(resident * os.Getpagesize())
}

// liveHeap returns the bytes that a role holds after a collection.
func (t *trial) liveHeap(p *cluster.Process) float64 {
	p.Get(t, "/debug/pprof/heap?gc=1")
	return p.Metric(t, "go_memstats_heap_alloc_bytes")
}

// profile saves a role's next seconds of CPU, if --profiles asks. The trial's end waits for them.
func (t *trial) profile(role string, p *cluster.Process) {
	if t.profiles == "" {
		return
	}
	t.check(os.MkdirAll(t.profiles, 0o755))
	path, done := filepath.Join(t.profiles, t.name+"-"+role+".pprof"), make(chan error)
	go func() {
		done <- attempt(t.options, t.name, t.notes, func(t *trial) {
			_, body := p.Get(t, "/debug/pprof/profile?seconds=15")
			t.check(os.WriteFile(path, []byte(body), 0o644))
		})
	}()
	t.Cleanup(func() { t.check(<-done) })
}
