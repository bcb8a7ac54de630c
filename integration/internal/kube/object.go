// Package kube tests a Helm chart without a container engine. It renders the chart, installs it in
// a real API server, and runs its pods as local processes.
package kube

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// Object has the fields that tests read, of every kind of object.
type Object struct {
	Kind     string
	Metadata Metadata
	Data     map[string]string // In a Secret, base64.
	Spec     Spec
	JSON     json.RawMessage `json:"-"` // All of it.
}

// Metadata is that of an object or a template.
type Metadata struct {
	Name, Namespace, UID string
	Labels, Annotations  map[string]string
}

// Spec joins the specs of the kinds.
type Spec struct {
	Selector Selector

	// Deployment and StatefulSet
	Replicas             *int
	ServiceName          string
	UpdateStrategy       struct{ Type string }
	Template             Template
	VolumeClaimTemplates []struct{ Metadata Metadata }

	// Service
	ClusterIP                string
	PublishNotReadyAddresses bool
	Ports                    []ServicePort

	// HorizontalPodAutoscaler
	ScaleTargetRef struct{ Kind, Name string }
	MinReplicas    int

	// NetworkPolicy
	PodSelector     Selector
	PolicyTypes     []string
	Ingress, Egress []Rule

	// Ingress
	Rules []struct {
		HTTP struct{ Paths []IngressPath }
	}

	// ServiceMonitor
	Endpoints []struct{ Port string }
}

// ServicePort leads from a Service's port to a container's, by name.
type ServicePort struct {
	Name, TargetPort string
	Port             int
}

// IngressPath leads from a path to a Service's port, by name.
type IngressPath struct {
	Path, PathType string
	Backend        struct {
		Service struct {
			Name string
			Port struct{ Name string }
		}
	}
}

// Selector picks objects by their labels.
type Selector map[string]string

// UnmarshalJSON reads a Service's plain map, or the matchLabels of the other kinds.
func (s *Selector) UnmarshalJSON(data []byte) error {
	var nested struct{ MatchLabels map[string]string }
	if err := json.Unmarshal(data, &nested); err != nil || nested.MatchLabels != nil {
		*s = nested.MatchLabels
		return err
	}
	return json.Unmarshal(data, (*map[string]string)(s))
}

// Matches reports whether the labels include all of the selector's.
func (s Selector) Matches(labels map[string]string) bool {
	for key, value := range s {
		if labels[key] != value {
			return false
		}
	}
	return true
}

// Objects is what a release consists of.
type Objects []Object

// Parse reads a stream of YAML documents.
func Parse(t testing.TB, manifest string) Objects {
	t.Helper()
	var objects Objects
	for decoder := yaml.NewDecoder(strings.NewReader(manifest)); ; {
		var document map[string]any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects
		}
		check(t, err)
		if document == nil {
			continue
		}
		var o Object
		o.JSON, err = json.Marshal(document)
		check(t, err)
		check(t, json.Unmarshal(o.JSON, &o))
		objects = append(objects, o)
	}
}

// OfKind returns the objects of any of these kinds.
func (all Objects) OfKind(kinds ...string) Objects {
	return slices.DeleteFunc(slices.Clone(all), func(o Object) bool { return !slices.Contains(kinds, o.Kind) })
}

// Workloads returns the objects that make pods.
func (all Objects) Workloads() Objects { return all.OfKind("Deployment", "StatefulSet") }

// Get returns an object that must exist.
func (all Objects) Get(t testing.TB, kind, name string) Object {
	t.Helper()
	i := slices.IndexFunc(all, func(o Object) bool { return o.Kind == kind && o.Metadata.Name == name })
	if i < 0 {
		t.Fatalf("there is no %s called %q", kind, name)
	}
	return all[i]
}

// Selected returns the components of the workloads all of whose pods match, in order of name.
func (all Objects) Selected(s Selector) []string {
	var components []string
	for _, w := range all.Workloads() {
		if s.Matches(w.Spec.Template.Metadata.Labels) {
			components = append(components, w.Spec.Template.Component())
		}
	}
	slices.Sort(components)
	return components
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
