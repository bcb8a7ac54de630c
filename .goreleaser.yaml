# The archives. Run goreleaser through release/snapshot, which also builds the image: goreleaser's own
# use of ko needs a Docker daemon for a snapshot.
version: 2
project_name: satcast

# The tests build their release from this entry.
builds:
  - main: ./cmd/satcast
    env: [CGO_ENABLED=0, GOWORK=off]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/satcast/satcast/internal/version.Satcast={{ .Version }}"]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]

snapshot:
  version_template: "{{ .Env.RELEASE_VERSION }}"

archives:
  - wrap_in_directory: true
    files: [README.md, CHANGELOG.md, SECURITY.md, docs, compose/compose.yaml]
    format_overrides:
      - goos: windows
        formats: [zip]

sboms:
  - artifacts: archive
    documents: ["{{ .ArtifactName }}.spdx.json"]
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]
    args: [$artifact, --output, spdx-json=$document]

checksum:
  name_template: checksums.txt

release:
  disable: true
