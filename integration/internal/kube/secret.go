package kube

import (
	"encoding/base64"
	"testing"
)

// NewSecret returns a Secret such as a user makes before installing.
func NewSecret(name string, data map[string]string) Object {
	secret := Object{Kind: "Secret", Metadata: Metadata{Name: name}, Data: map[string]string{}}
	for key, value := range data {
		secret.Data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return secret
}

// Secret returns the value of a Secret's key, both of which must exist.
func (all Objects) Secret(t testing.TB, name, key string) string {
	t.Helper()
	encoded, ok := all.Get(t, "Secret", name).Data[key]
	if !ok {
		t.Fatalf("the Secret %s has no key %q", name, key)
	}
	value, err := base64.StdEncoding.DecodeString(encoded)
	check(t, err)
	return string(value)
}
