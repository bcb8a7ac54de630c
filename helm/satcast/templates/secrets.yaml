{{- /*
Generated Secrets are hooks, and so no part of a revision: `helm rollback` would put back what a
revision holds, revoked tokens included. A hook replaces its object, so it is rendered only for a change.
*/}}
{{- $token := randAlphaNum 43 }}
{{- $secrets := list
  (dict "name" "bus" "given" .Values.bus.existingSecret "needed" true
    "key" "token" "fresh" (dict "token" (randAlphaNum 43)))
  (dict "name" "rpc" "given" .Values.publisher.rpc.existingSecret "needed" .Values.publisher.enabled
    "key" "password" "fresh" (dict "password" (randAlphaNum 43)))
  (dict "name" "redis" "given" .Values.redis.existingSecret "needed" (eq .Values.redis.mode "bundled")
    "key" "password" "fresh" (dict "password" (randAlphaNum 43)))
  (dict "name" "tokens" "given" .Values.gateway.auth.existingSecret "needed" .Values.gateway.auth.enabled
    "key" "tokens.toml" "fresh" (dict "token" $token "tokens.toml" (printf (.Files.Get "files/tokens.toml") (sha256sum $token))))
}}

{{- range $secret := $secrets }}
{{- $name := include "satcast.name" (list $ .name) }}
{{- $live := lookup "v1" "Secret" $.Release.Namespace $name }}
{{- $data := $live.data | default dict }}
{{- $ours := eq (dig "metadata" "annotations" "helm.sh/resource-policy" "" $live) "keep" }}
{{- $ours = and $ours (eq (dig "metadata" "labels" "app.kubernetes.io/instance" "" $live) $.Release.Name) }}
{{- $hook := "" }}
{{- if and .needed (not .given) (not (hasKey $data .key)) }}
{{- $hook = "pre-install,pre-upgrade" }}
{{- range $key, $value := .fresh }}
{{- $_ := set $data $key (b64enc $value) }}
{{- end }}
{{- else if and .given (ne .given $name) $ours (hasKey $data .key) }}
{{- /* Another Secret has taken over. The pods of a rollback must not find what this one held. */}}
{{- $hook = "post-upgrade" }}
{{- range $key, $value := pick $data .key "second-token" }}
{{- $_ := set $data (print "retired-" $key) $value }}
{{- $_ = unset $data $key }}
{{- end }}
{{- end }}
{{- with $hook }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "satcast.metadata" (list $ $secret.name) | nindent 2 }}
  annotations:
    helm.sh/hook: {{ . }}
    helm.sh/resource-policy: keep
type: Opaque
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}
