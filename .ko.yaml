# Run ko through release/image, which gives it the base. The binary must equal that of .goreleaser.yaml.
builds:
  - id: satcast
    main: ./cmd/satcast
    env: [CGO_ENABLED=0, GOWORK=off]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/satcast/satcast/internal/version.Satcast={{ .Env.RELEASE_VERSION }}"]
