package kube

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// newIP returns one of the 16 million loopback addresses. With an address of its own, a process can
// listen on the very ports that it was configured with.
func newIP(t testing.TB) string {
	t.Helper()
	ip := fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
	l, err := net.Listen("tcp", ip+":0")
	if err != nil {
		t.Skipf("needs all of 127.0.0.0/8 to be loopback, as on Linux: %v", err)
	}
	check(t, l.Close())
	return ip
}

// Site stands in for a Kubernetes cluster with one release in it.
type Site struct {
	Objects
	Pods []*Pod
	// Dialled is the hosts in the URLs that the pods were given, by scheme.
	Dialled map[string][]string

	outside map[string]loadBalancer
}

type loadBalancer struct {
	site    *Site
	service string
}

// NewSite plans as many pods as the workloads and their autoscalers ask for.
func NewSite(t testing.TB, objects Objects) *Site {
	t.Helper()
	s := &Site{Objects: objects, Dialled: map[string][]string{}, outside: map[string]loadBalancer{}}
	for _, w := range objects.Workloads() {
		for i := range s.replicas(w) {
			pod := &Pod{Template: w.Spec.Template, Name: fmt.Sprint(w.Metadata.Name, "-", i), workload: w, ip: newIP(t)}
			if w.Kind == "StatefulSet" {
				pod.Metadata.Labels = maps.Clone(pod.Metadata.Labels)
				pod.Metadata.Labels["statefulset.kubernetes.io/pod-name"] = pod.Name
			}
			s.Pods = append(s.Pods, pod)
		}
	}
	return s
}

func (s *Site) replicas(workload Object) int {
	for _, autoscaler := range s.OfKind("HorizontalPodAutoscaler") {
		if target := autoscaler.Spec.ScaleTargetRef; target.Kind == workload.Kind && target.Name == workload.Metadata.Name {
			return autoscaler.Spec.MinReplicas
		}
	}
	if workload.Spec.Replicas == nil {
		return 1
	}
	return *workload.Spec.Replicas
}

// PodsOf returns the pods of these components.
func (s *Site) PodsOf(components ...string) []*Pod {
	return slices.DeleteFunc(slices.Clone(s.Pods), func(p *Pod) bool { return !slices.Contains(components, p.Component()) })
}

// Route makes a public host lead to a Service of another site.
func (s *Site) Route(host string, to *Site, service string) {
	s.outside[host] = loadBalancer{to, service}
}

// Start runs every pod, and waits until all their probes pass.
func (s *Site) Start(t testing.TB) {
	t.Helper()
	for _, pod := range s.Pods {
		pod.start(t, s)
	}
	for _, pod := range s.Pods {
		pod.await(t, pod.Container().LivenessProbe)
		pod.await(t, pod.Container().ReadinessProbe)
	}
}

// Reach returns a HOST:PORT for each pod behind a Service's port.
func (s *Site) Reach(t testing.TB, service string, port int) []string {
	t.Helper()
	return s.reach(t, s.Get(t, "Service", service), port, func(*Pod) bool { return true })
}

func (s *Site) reach(t testing.TB, service Object, port int, wanted func(*Pod) bool) []string {
	t.Helper()
	i := slices.IndexFunc(service.Spec.Ports, func(p ServicePort) bool { return p.Port == port })
	if i < 0 {
		t.Fatalf("the Service %s has no port %d", service.Metadata.Name, port)
	}
	var addrs []string
	for _, pod := range s.Pods {
		if service.Spec.Selector.Matches(pod.Metadata.Labels) && wanted(pod) {
			target := pod.Addr(t, service.Spec.Ports[i].TargetPort)
			if service.Spec.ClusterIP == "None" { // Only a name, so nothing translates the port.
				target = net.JoinHostPort(pod.ip, strconv.Itoa(port))
			}
			// The proxy is on 127.0.0.1, which one certificate can name for every pod.
			addrs = append(addrs, cluster.StartProxy(t, target).Addr)
		}
	}
	return addrs
}

// resolve does the work of the cluster's DNS and Services for an address that a pod dials.
func (s *Site) resolve(t testing.TB, host string, port int) string {
	t.Helper()
	if host == "127.0.0.1" || host == "0.0.0.0" { // the test's own server, outside the cluster, or a listener
		return net.JoinHostPort(host, strconv.Itoa(port))
	}
	var addrs []string
	if lb, ok := s.outside[host]; ok {
		addrs = lb.site.Reach(t, lb.service, port)
	}
	for _, service := range s.OfKind("Service") {
		domain := service.Metadata.Name + "." + service.Metadata.Namespace + ".svc"
		if host == domain {
			addrs = s.Reach(t, service.Metadata.Name, port)
		} else if name, ok := strings.CutSuffix(host, "."+domain); ok && service.Spec.ClusterIP == "None" {
			addrs = s.reach(t, service, port, func(pod *Pod) bool {
				return pod.Name == name && pod.workload.Spec.ServiceName == service.Metadata.Name
			})
		}
	}
	// Neither bus servers nor Redis can share an address, since each keeps state of its own.
	if len(addrs) != 1 {
		t.Fatalf("%s:%d leads to %d pods, want 1", host, port, len(addrs))
	}
	return addrs[0]
}
