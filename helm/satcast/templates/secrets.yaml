{{- $generated := dict }}
{{- if not .Values.bus.existingSecret }}
{{- $_ := set $generated "bus" (dict "token" (randAlphaNum 43)) }}
{{- end }}
{{- if and .Values.publisher.enabled (not .Values.publisher.rpc.existingSecret) }}
{{- $_ := set $generated "rpc" (dict "password" (randAlphaNum 43)) }}
{{- end }}
{{- if and (eq .Values.redis.mode "bundled") (not .Values.redis.existingSecret) }}
{{- $_ := set $generated "redis" (dict "password" (randAlphaNum 43)) }}
{{- end }}
{{- if and .Values.gateway.auth.enabled (not .Values.gateway.auth.existingSecret) }}
{{- $token := randAlphaNum 43 }}
{{- $file := printf (.Files.Get "files/tokens.toml") (sha256sum $token) }}
{{- $_ := set $generated "tokens" (dict "token" $token "tokens.toml" $file) }}
{{- end }}

{{- range $name, $fresh := $generated }}
{{- $live := lookup "v1" "Secret" $.Release.Namespace (include "satcast.name" (list $ $name)) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "satcast.metadata" (list $ $name) | nindent 2 }}
  annotations:
    {{- /* Clients and other regions hold copies, and naming it as an existingSecret must not delete it. */}}
    helm.sh/resource-policy: keep
type: Opaque
data:
  {{- /* What the cluster has wins, so that an upgrade never brings back a revoked token. */}}
  {{- range $key, $value := $fresh }}
  {{ $key }}: {{ dig "data" $key (b64enc $value) $live | quote }}
  {{- end }}
{{- end }}
