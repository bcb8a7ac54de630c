# The JSON form of satcast.v1. It has a package of its own, so that clients do not depend on grpc-gateway.
version: v2
inputs:
  - directory: proto
    paths: [proto/satcast/v1]
plugins:
  - local: protoc-gen-grpc-gateway
    out: proto/routes
    strategy: all
    opt:
      - module=github.com/satcast/satcast/proto/satcast/v1
      - standalone=true
      - omit_package_doc=true
      - grpc_api_configuration=proto/satcast/v1/routes.yaml
  - local: protoc-gen-openapiv2
    out: proto/routes
    strategy: all
    opt:
      - grpc_api_configuration=proto/satcast/v1/routes.yaml
      - openapi_configuration=proto/satcast/v1/openapi.yaml
      - allow_merge=true
      - merge_file_name=api
      - json_names_for_fields=false
      - openapi_naming_strategy=simple
