package integration

import (
	"bytes"
	"crypto/x509"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

func TestImageRunsTheDemoAsItsOwnUser(t *testing.T) {
	cluster.Slow(t)
	t.Parallel()
	image := cluster.BuildImage(t)
	read := func(path ...string) []byte {
		content, err := os.ReadFile(filepath.Join(path...))
		check(t, err)
		return content
	}
	if image.Config.User != "65532:65532" || !slices.Equal(image.Tags, []string{"satcast:" + cluster.ReleaseVersion}) {
		t.Errorf("the image is %+v", image)
	}
	if !bytes.Equal(read(image.Root, image.Config.Entrypoint[0]), read(cluster.Release(t))) {
		t.Error(".ko.yaml and .goreleaser.yaml build different binaries")
	}
	if !x509.NewCertPool().AppendCertsFromPEM(read(image.Root, "etc/ssl/certs/ca-certificates.crt")) {
		t.Error("the image trusts no authority")
	}
	byPath := image.Start(t, "/usr/local/bin/satcast", "--version")
	if byPath.Wait(t) != 0 || !strings.HasPrefix(byPath.Stdout(), "satcast "+cluster.ReleaseVersion+" (") {
		t.Errorf("--version printed %q", byPath.Stdout())
	}

	gateway := cluster.AsGateway(t, image.Start(t, slices.Concat(image.Config.Entrypoint, cluster.Args("run", "--demo"))...))
	gateway.Await(t, "the greeting", func() bool { return strings.Contains(gateway.Stdout(), "ledger follow") })
	caller{gateway: gateway}.awaitAnswer(t, "/v1/ledgers/demo/events", `"label":"shop"`)
	gateway.Stop(t)
	read(image.Root, "data/regtest/ledgers.db")
}
