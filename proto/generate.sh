#!/usr/bin/env bash
# Generates the Go code and the OpenAPI document for proto/. With --check, changes nothing and fails if they are stale.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1-} in
  "" | --check) ;;
  *)
    echo "usage: $0 [--check]" >&2
    exit 2
    ;;
esac

bash .ci/tools buf protoc-gen-go protoc-gen-go-grpc protoc-gen-grpc-gateway protoc-gen-openapiv2

remove_generated() { find "$1" \( -name '*.pb.go' -o -name '*.pb.gw.go' -o -name '*.swagger.json' \) -delete; }

# Working on a copy leaves proto/ whole when generation fails.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R proto "$copy"
remove_generated "$copy"
for template in buf.gen.yaml buf.gen.routes.yaml; do
  PATH=$PWD/.tools:$PATH buf generate --template "$template" --output "$copy"
done

if [ $# -eq 0 ]; then
  remove_generated proto
  cp -R "$copy/proto" .
elif ! diff -ru proto "$copy/proto"; then
  echo "the generated code is stale: run proto/generate.sh" >&2
  exit 1
fi
