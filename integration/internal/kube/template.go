package kube

import (
	"slices"
	"strings"
	"testing"
)

// Template is a workload's description of its pods.
type Template struct {
	Metadata Metadata
	Spec     struct {
		AutomountServiceAccountToken, EnableServiceLinks *bool
		TerminationGracePeriodSeconds                    int
		SecurityContext                                  struct {
			RunAsNonRoot       bool
			RunAsUser, FSGroup int
		}
		NodeSelector              map[string]string
		TopologySpreadConstraints []Spread
		Containers                []Container
		Volumes                   []Volume
	}
}

// Spread keeps pods apart.
type Spread struct {
	TopologyKey, WhenUnsatisfiable string
	LabelSelector                  Selector
}

// Component names the pod's part in the release.
func (p Template) Component() string { return p.Metadata.Labels["app.kubernetes.io/component"] }

// Container returns the pod's one container.
func (p Template) Container() Container { return p.Spec.Containers[0] }

// Container is one of a pod's.
type Container struct {
	Name, Image                   string
	Command, Args                 []string
	Env                           []Variable
	Ports                         []ContainerPort
	LivenessProbe, ReadinessProbe Probe
	SecurityContext               struct{ ReadOnlyRootFilesystem bool }
	VolumeMounts                  []struct{ Name, MountPath, SubPath string }
}

// ContainerPort names a port.
type ContainerPort struct {
	Name          string
	ContainerPort int
}

// Port returns the number of a named port that must exist.
func (c Container) Port(t testing.TB, name string) int {
	t.Helper()
	i := slices.IndexFunc(c.Ports, func(p ContainerPort) bool { return p.Name == name })
	if i < 0 {
		t.Fatalf("%s has no port called %q", c.Name, name)
	}
	return c.Ports[i].ContainerPort
}

// Option returns the value of the argument --name=VALUE, or nothing.
func (c Container) Option(name string) string {
	for _, arg := range c.Args {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			return value
		}
	}
	return ""
}

// Variable is an entry of a container's environment.
type Variable struct {
	Name, Value string
	ValueFrom   struct {
		SecretKeyRef *struct {
			Name, Key string
			Optional  bool
		}
		FieldRef *FieldRef
	}
}

// FieldRef names a field of the pod itself.
type FieldRef struct{ FieldPath string }

// Probe asks a named port about a container's health.
type Probe struct {
	HTTPGet   *struct{ Path, Port string }
	TCPSocket *struct{ Port string }
}

// Volume is an empty folder, or one with some of a Secret's keys or of the pod's fields.
type Volume struct {
	Name     string
	EmptyDir *struct{}
	Secret   *struct {
		SecretName  string
		DefaultMode uint32
		Items       []struct{ Key, Path string }
	}
	DownwardAPI *struct {
		Items []struct {
			Path     string
			FieldRef FieldRef
		}
	}
}
