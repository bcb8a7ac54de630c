package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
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

// coresOver says how many cores each process uses during work.
func (t *trial) coresOver(work func(), processes map[string]*cluster.Process) string {
	before, began := map[string]float64{}, time.Now()
	for name, p := range processes {
		before[name] = t.cpu(p)
	}
	work()
	var shares []string
	for _, name := range slices.Sorted(maps.Keys(processes)) {
		shares = append(shares, fmt.Sprintf("%s %.2f", name, (t.cpu(processes[name])-before[name])/time.Since(began).Seconds()))
	}
	return strings.Join(shares, ", ")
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

// peakRSS returns the most resident bytes that a process has had.
func (t *trial) peakRSS(p *cluster.Process) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	t.check(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	_, err = fmt.Sscan(rest, &kB)
	t.check(err)
	return kB * 1024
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

var processorName = regexp.MustCompile(`(?m)^model name\s*: (.*)$`)

// machine names the processor, since even the ratios depend on it.
func machine() string {
	name := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // the architecture will do
	if match := processorName.FindSubmatch(info); match != nil {
		name = string(match[1])
	}
	return fmt.Sprintf("%d cores of %s, %s", runtime.NumCPU(), name, runtime.Version())
}
