package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

const (
	name, tag = "satcast-base", "latest"
	ociType   = "application/vnd.oci.image."
)

type object = map[string]any

type document struct {
	mediaType string
	content   []byte
}

// repository is as much of an OCI registry as pulling one image takes. Its keys are the URLs' paths.
type repository map[string]document

// newRepository holds the base for each architecture, which differ only in that name.
func newRepository() (repository, error) {
	layer, err := files()
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(layer)
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}

	r := repository{"/v2/": {"application/json", []byte("{}")}}
	layers := []object{r.add("blobs", document{ociType + "layer.v1.tar+gzip", packed.Bytes()})}
	var manifests []object
	for _, architecture := range []string{"amd64", "arm64"} {
		config := r.add("blobs", encode("config", object{
			"os": "linux", "architecture": architecture, "config": settings, "history": []object{{"created_by": "release/base"}},
			"rootfs": object{"type": "layers", "diff_ids": []string{digest(layer)}},
		}))
		manifest := r.add("manifests", encode("manifest", object{"schemaVersion": 2, "config": config, "layers": layers}))
		manifest["platform"] = object{"os": "linux", "architecture": architecture}
		manifests = append(manifests, manifest)
	}
	r["/v2/"+name+"/manifests/"+tag] = encode("index", object{"schemaVersion": 2, "manifests": manifests})
	return r, nil
}

// add returns the document's descriptor.
func (r repository) add(folder string, d document) object {
	r["/v2/"+name+"/"+folder+"/"+digest(d.content)] = d
	return object{"mediaType": d.mediaType, "digest": digest(d.content), "size": len(d.content)}
}

func (r repository) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	d, ok := r[req.URL.Path]
	if !ok {
		http.NotFound(w, req)
		return
	}
	w.Header().Set("Content-Type", d.mediaType)
	_, _ = w.Write(d.content) // ko reports a download that fails
}

func encode(kind string, fields object) document {
	mediaType := ociType + kind + ".v1+json"
	if kind != "config" {
		fields["mediaType"] = mediaType
	}
	content, _ := json.Marshal(fields) // They are only text and numbers.
	return document{mediaType, content}
}

func digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }
