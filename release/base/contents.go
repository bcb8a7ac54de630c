package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is the chart's too. It is a number, since Kubernetes cannot tell from a name that it is not root.
const user = 65532

// settings are the image's, but for the entrypoint, which ko sets.
var settings = object{
	"User":         fmt.Sprintf("%d:%[1]d", user),
	"Env":          []string{"PATH=/usr/local/bin", "SATCAST_DATADIR=/data"},
	"ExposedPorts": map[string]struct{}{"7350/tcp": {}, "7351/tcp": {}, "7352/tcp": {}, "7353/tcp": {}, "7354/tcp": {}, "7355/tcp": {}},
}

// files returns the base's one layer, as a tar file.
func files() ([]byte, error) {
	roots := publicRoots()
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, entry := range []tar.Header{
		{Name: "data/", Mode: 0o755, Uid: user, Gid: user},
		{Name: "tmp/", Mode: 0o1777},
		{Name: "usr/", Mode: 0o755},
		{Name: "usr/local/", Mode: 0o755},
		{Name: "usr/local/bin/", Mode: 0o755},
		{Name: "usr/local/bin/satcast", Mode: 0o777, Typeflag: tar.TypeSymlink, Linkname: "/ko-app/satcast"},
		{Name: "etc/", Mode: 0o755},
		{Name: "etc/ssl/", Mode: 0o755},
		{Name: "etc/ssl/certs/", Mode: 0o755},
		{Name: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644, Size: int64(len(roots))}, // last, as its content follows
	} {
		if err := w.WriteHeader(&entry); err != nil {
			return nil, err
		}
	}
	if _, err := w.Write(roots); err != nil {
		return nil, err
	}
	err := w.Close()
	return layer.Bytes(), err
}

// publicRoots are Mozilla's authorities as go.mod pins them, and not whatever the building machine trusts.
func publicRoots() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil { // A PEM file cannot say that one is distrusted after a date.
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
