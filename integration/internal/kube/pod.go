package kube

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
)

// Pod is a pod's container, run as a local process with a loopback address of its own.
type Pod struct {
	Template
	Name string

	workload Object
	ip       string
	process  *cluster.Process
	stopped  bool
}

// Addr returns the HOST:PORT of a named port.
func (p *Pod) Addr(t testing.TB, port string) string {
	t.Helper()
	return net.JoinHostPort(p.ip, strconv.Itoa(p.Container().Port(t, port)))
}

func (p *Pod) start(t testing.TB, s *Site) {
	t.Helper()
	c, folders := p.Container(), p.mount(t, s)
	variables := s.Environment(t, c)
	for _, v := range c.Env {
		if ref := v.ValueFrom.FieldRef; ref != nil {
			variables[v.Name] = p.field(t, *ref)
		}
	}
	var env, argv []string
	for name, value := range variables {
		env = append(env, name+"="+s.localURLs(t, value))
	}
	for _, arg := range slices.Concat(c.Command, c.Args) {
		argv = append(argv, p.localOption(t, s.localURLs(t, Expand(arg, variables)), folders))
	}

	switch image, _, _ := strings.Cut(c.Image, ":"); {
	case image == "satcast" && c.Command == nil:
		p.process = cluster.StartWithEnv(t, env, argv...)
	case image == "redis" && c.Command != nil:
		cluster.Need(t, "redis-server")
		p.process = cluster.StartOther(t, argv[0], env, append(argv[1:], "--bind", p.ip)...)
	default:
		t.Fatalf("%s: no local program stands for the image %s", p.Name, c.Image)
	}
	t.Cleanup(func() {
		if p.stopped {
			return
		}
		p.process.Signal(t, syscall.SIGINT) // SIGTERM would sit out a gateway's drain.
		if code := p.process.Wait(t); code != 0 {
			t.Errorf("%s: exit code %d, want 0", p.Name, code)
		}
	})
}

// Stop ends the pod as the kubelet would.
func (p *Pod) Stop(t testing.TB) {
	t.Helper()
	p.stopped = true
	p.process.Stop(t)
}

// field does the work of the downward API.
func (p *Pod) field(t testing.TB, ref FieldRef) string {
	t.Helper()
	if ref.FieldPath == "metadata.name" {
		return p.Name
	}
	value, ok := p.Metadata.Annotations[strings.TrimSuffix(strings.TrimPrefix(ref.FieldPath, "metadata.annotations['"), "']")]
	if !ok {
		t.Fatalf("%s has no %s", p.Name, ref.FieldPath)
	}
	return value
}

// Environment returns a container's variables as its process gets them.
func (all Objects) Environment(t testing.TB, c Container) map[string]string {
	t.Helper()
	variables := map[string]string{}
	for _, v := range c.Env {
		if ref := v.ValueFrom.SecretKeyRef; ref != nil {
			if _, ok := all.Get(t, "Secret", ref.Name).Data[ref.Key]; ok || !ref.Optional {
				variables[v.Name] = all.Secret(t, ref.Name, ref.Key)
			}
		} else {
			variables[v.Name] = Expand(v.Value, variables)
		}
	}
	return variables
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// Expand replaces $(NAME) and $$ as the kubelet does.
func Expand(text string, variables map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := variables[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

// serverURL also matches a Service's bare HOST:PORT.
var serverURL = regexp.MustCompile(`(\w+)://([^@,"]*@)?([^:,]+):(\d+)|([\w.-]+\.svc):(\d+)`)

// localURLs points each URL at the process that it would reach in a cluster.
func (s *Site) localURLs(t testing.TB, text string) string {
	t.Helper()
	return serverURL.ReplaceAllStringFunc(text, func(url string) string {
		parts := serverURL.FindStringSubmatch(url)
		scheme, user, host := parts[1], parts[2], parts[3]+parts[5]
		port, err := strconv.Atoi(parts[4] + parts[6])
		check(t, err)
		if scheme == "" {
			return s.resolve(t, host, port)
		}
		s.Dialled[scheme] = append(s.Dialled[scheme], host)
		return scheme + "://" + user + s.resolve(t, host, port)
	})
}

// localOption moves a listener to the pod's address, and a path to the folder that stands for its
// volume. A listener on another address stays there, where no Service or probe will find it.
func (p *Pod) localOption(t testing.TB, arg string, folders map[string]string) string {
	t.Helper()
	name, value, _ := strings.Cut(arg, "=")
	if scheme, port, ok := strings.Cut(value, "0.0.0.0:"); ok {
		return name + "=" + scheme + net.JoinHostPort(p.ip, port)
	}
	if strings.HasPrefix(value, ":") || strings.HasPrefix(value, "[::]:") {
		t.Fatalf("%s: %s would listen beyond loopback", p.Name, arg)
	}
	if !strings.HasPrefix(value, "/") {
		return arg
	}
	for mountPath, folder := range folders {
		if rest, ok := strings.CutPrefix(value+"/", mountPath+"/"); ok {
			return name + "=" + strings.TrimSuffix(folder+"/"+rest, "/")
		}
	}
	t.Fatalf("%s: %s is on no volume", p.Name, arg)
	return ""
}

func (p *Pod) await(t testing.TB, health Probe) {
	t.Helper()
	p.process.Await(t, "a probe of "+p.Name, func() bool { return p.Probe(t, health) == nil })
}

// Probe asks once, as the kubelet would.
func (p *Pod) Probe(t testing.TB, health Probe) error {
	t.Helper()
	if get := health.HTTPGet; get != nil {
		_, err := p.Get(t, get.Port, get.Path)
		return err
	}
	if health.TCPSocket == nil {
		t.Fatalf("%s lacks a probe", p.Name)
	}
	conn, err := net.Dial("tcp", p.Addr(t, health.TCPSocket.Port))
	if err != nil {
		return err
	}
	return conn.Close()
}

// Get returns the body of a path on a named port.
func (p *Pod) Get(t testing.TB, port, path string) (string, error) {
	t.Helper()
	client := http.Client{Timeout: probe.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get("http://" + p.Addr(t, port) + path)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, resp.Status, body)
	}
	return string(body), err
}

// AwaitLog waits until the pod's log matches a regular expression.
func (p *Pod) AwaitLog(t testing.TB, pattern string) {
	t.Helper()
	p.process.AwaitLog(t, pattern)
}

// AwaitMetric waits until the pod's metrics have this line.
func (p *Pod) AwaitMetric(t testing.TB, sample string) {
	t.Helper()
	p.process.Await(t, sample, func() bool {
		metrics, _ := p.Get(t, "metrics", "/metrics")
		return strings.Contains(metrics, "\n"+sample+"\n")
	})
}
