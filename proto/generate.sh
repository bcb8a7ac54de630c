#!/usr/bin/env bash
# Generates the Go code for proto/. With --check, changes nothing and fails if that code is stale.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1-} in
  "" | --check) ;;
  *)
    echo "usage: $0 [--check]" >&2
    exit 2
    ;;
esac

bash .ci/tools buf protoc-gen-go protoc-gen-go-grpc

# Working on a copy leaves proto/ whole when generation fails.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R proto "$copy"
find "$copy" -name '*.pb.go' -delete
PATH=$PWD/.tools:$PATH buf generate --output "$copy"

if [ $# -eq 0 ]; then
  find proto -name '*.pb.go' -delete
  cp -R "$copy/proto" .
elif ! diff -ru proto "$copy/proto"; then
  echo "the generated code is stale: run proto/generate.sh" >&2
  exit 1
fi
