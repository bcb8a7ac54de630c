package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
)

const kubeconfig = `
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`

// APIServer is a kube-apiserver with its etcd. It has no controllers and no nodes, so it validates
// and stores objects, and runs nothing.
type APIServer struct {
	Helm       Helm
	process    *cluster.Process
	url, token string
	client     *http.Client
}

// StartAPIServer returns once the server is ready.
func StartAPIServer(t testing.TB) *APIServer {
	t.Helper()
	for _, program := range []string{"helm", "etcd", "kube-apiserver"} {
		cluster.Need(t, program)
	}
	dir, ip := t.TempDir(), newIP(t)
	s := &APIServer{url: "https://" + ip + ":6443", token: rand.Text()}
	tokens, key, ca := filepath.Join(dir, "tokens.csv"), filepath.Join(dir, "accounts.key"), filepath.Join(dir, "apiserver.crt")
	check(t, os.WriteFile(tokens, []byte(s.token+",admin,admin,system:masters\n"), 0o600))
	check(t, os.WriteFile(key, newKey(t), 0o600))
	s.Helm = newHelm(t, fmt.Sprintf(kubeconfig, s.url, ca, s.token))

	store := "http://" + ip + ":2379"
	etcd := cluster.StartOther(t, "etcd", nil, "--data-dir", filepath.Join(dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", store, "--advertise-client-urls", store, "--listen-peer-urls", "http://"+ip+":2380")
	t.Cleanup(func() { etcd.Kill(t) })
	s.process = cluster.StartOther(t, "kube-apiserver", nil, "--etcd-servers", store, "--cert-dir", dir,
		"--bind-address", ip, "--advertise-address", ip, "--endpoint-reconciler-type", "none",
		"--token-auth-file", tokens, "--authorization-mode", "RBAC", "--service-cluster-ip-range", "10.0.0.0/24",
		"--service-account-issuer", s.url, "--service-account-key-file", key, "--service-account-signing-key-file", key,
		// It wants each namespace's default account, which a controller would make.
		"--disable-admission-plugins", "ServiceAccount")
	t.Cleanup(func() { s.process.Kill(t) })

	s.process.AwaitLog(t, "Serving securely")
	certificates, err := os.ReadFile(ca)
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificates)
	s.client = &http.Client{Timeout: probe.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	s.await(t, "/readyz")
	return s
}

func newKey(t testing.TB) []byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	check(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
}

func (s *APIServer) await(t testing.TB, path string) {
	t.Helper()
	s.process.Await(t, path, func() bool {
		_, err := s.Try(http.MethodGet, path, "")
		return err == nil
	})
}

// Try sends JSON, which for PATCH is a merge patch, and returns the answer.
func (s *APIServer) Try(method, path, body string) ([]byte, error) {
	req, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+s.token)
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, answer)
	}
	return answer, err
}

// Do is Try for a request that must succeed, and returns the object.
func (s *APIServer) Do(t testing.TB, method, path, body string) Object {
	t.Helper()
	answer, err := s.Try(method, path, body)
	check(t, err)
	o := Object{JSON: answer}
	check(t, json.Unmarshal(answer, &o))
	return o
}

// AddNamespace makes a namespace that enforces the restricted Pod Security level.
func (s *APIServer) AddNamespace(t testing.TB, name string) {
	t.Helper()
	s.Do(t, http.MethodPost, "/api/v1/namespaces",
		fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`, name))
}

// AddKind defines a custom resource that may have any fields.
func (s *APIServer) AddKind(t testing.TB, group, kind string) {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	_, err := s.Try(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`{
		"metadata": {"name": "%[1]s.%[2]s"},
		"spec": {"group": %[2]q, "scope": "Namespaced", "names": {"plural": %[1]q, "kind": %[3]q}, "versions": [{
			"name": "v1", "served": true, "storage": true,
			"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`,
		plural, group, kind))
	check(t, err)
	// Helm finds kinds in this list, which lags behind.
	s.process.Await(t, "the kind "+kind, func() bool {
		list, err := s.Try(http.MethodGet, "/apis/"+group+"/v1", "")
		return err == nil && strings.Contains(string(list), kind)
	})
}

// AdmitPod asks for a workload's pod as its controller would. Pod Security refuses only pods, so
// the workload's own admission shows nothing.
func (s *APIServer) AdmitPod(t testing.TB, workload Object) error {
	t.Helper()
	return s.postPod(t, workload, workload.Metadata.Name, "&dryRun=All")
}

// AddPod makes one of a StatefulSet's pods, which nothing will run.
func (s *APIServer) AddPod(t testing.TB, workload Object, ordinal int) {
	t.Helper()
	check(t, s.postPod(t, workload, fmt.Sprint(workload.Metadata.Name, "-", ordinal), ""))
}

func (s *APIServer) postPod(t testing.TB, workload Object, name, query string) error {
	t.Helper()
	var whole struct {
		Spec struct {
			Template struct{ Spec map[string]any }
		}
	}
	check(t, json.Unmarshal(workload.JSON, &whole))
	spec := whole.Spec.Template.Spec
	for _, claim := range workload.Spec.VolumeClaimTemplates {
		volumes, _ := spec["volumes"].([]any)
		volume := claim.Metadata.Name
		spec["volumes"] = append(volumes, map[string]any{"name": volume, "persistentVolumeClaim": map[string]any{"claimName": volume}})
	}
	pod, err := json.Marshal(map[string]any{"metadata": map[string]any{"name": name}, "spec": spec})
	check(t, err)
	_, err = s.Try(http.MethodPost, "/api/v1/namespaces/"+workload.Metadata.Namespace+"/pods?fieldValidation=Strict"+query, string(pod))
	return err
}
