version: "2"

run:
  build-tags:
    - fixture

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    # What each part may touch, as docs/architecture.md gives it.
    depguard:
      rules:
        tracker:
          files: ["**/internal/tracker/*.go", "**/internal/watchset/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/btcsuite/btcd
            - github.com/satcast/satcast/edge-gateway/internal/watchset
            - github.com/satcast/satcast/internal/bip352
            - github.com/satcast/satcast/internal/chain$
            - github.com/satcast/satcast/internal/chainview/digest
            - github.com/satcast/satcast/internal/record
            - github.com/satcast/satcast/proto/satd/events/v1
        watchset:
          files: ["**/internal/watchset/*.go"]
          deny:
            - { pkg: github.com/satcast/satcast/proto, desc: "a set gives matches, and render makes messages of them" }
        control:
          files: ["**/internal/control/*.go"]
          deny:
            - { pkg: github.com/satcast/satcast/internal/bus, desc: "control knows nothing of the log" }
            - { pkg: github.com/satcast/satcast/internal/chainview, desc: "control knows nothing of the log" }
            - { pkg: github.com/satcast/satcast/edge-gateway/internal/router, desc: "the stream passes changes on to the shards" }
        shared:
          files: ["**/internal/chainview/**", "**/internal/payment/*.go", "**/internal/item/*.go", "!$test"]
          deny:
            - { pkg: github.com/satcast/satcast/client, desc: "roles that have no streams use these too" }
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
