{{- define "satcast.fullname" -}}
{{- if .Values.fullnameOverride -}}
{{ .Values.fullnameOverride }}
{{- else if contains "satcast" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name }}-satcast
{{- end -}}
{{- end }}

{{/* The templates that take a list take the root context, and then a component such as "gateway". */}}
{{- define "satcast.name" -}}
{{ include "satcast.fullname" (first .) }}-{{ index . 1 }}
{{- end }}

{{/* A Service's host. It leaves the cluster's domain to the pod's search path. */}}
{{- define "satcast.host" -}}
{{ include "satcast.name" . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{- define "satcast.releaseSelector" -}}
app.kubernetes.io/name: satcast
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "satcast.selector" -}}
{{ include "satcast.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* An object's name, namespace and labels. A third item is more labels. */}}
{{- define "satcast.metadata" -}}
{{- $ := first . -}}
name: {{ include "satcast.name" . }}
namespace: {{ quote $.Release.Namespace }}
labels:
  {{- $own := include "satcast.selector" . | fromYaml }}
  {{- $_ := set $own "app.kubernetes.io/version" $.Chart.AppVersion }}
  {{- $_ = set $own "app.kubernetes.io/managed-by" $.Release.Service }}
  {{- $_ = set $own "helm.sh/chart" (printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_") }}
  {{- include "satcast.textMap" (merge $own (concat . (list dict) | rest | rest | first)) | nindent 2 }}
{{- end }}

{{/* The component that serves this region's bus. */}}
{{- define "satcast.busServer" -}}
{{ ternary "relay" "publisher" .Values.relay.enabled }}
{{- end }}

{{/* The Secrets in use, whether given or generated. */}}
{{- define "satcast.busSecret" -}}
{{ .Values.bus.existingSecret | default (include "satcast.name" (list . "bus")) }}
{{- end }}

{{- define "satcast.rpcSecret" -}}
{{ .Values.publisher.rpc.existingSecret | default (include "satcast.name" (list . "rpc")) }}
{{- end }}

{{- define "satcast.tokensSecret" -}}
{{ .Values.gateway.auth.existingSecret | default (include "satcast.name" (list . "tokens")) }}
{{- end }}

{{- define "satcast.redisSecret" -}}
{{ .Values.redis.existingSecret | default (include "satcast.name" (list . "redis")) }}
{{- end }}

{{/* A Core's `zmq` as text, since --set makes a number of 0. It takes publisher.core or one of publisher.cores. */}}
{{- define "satcast.coreZMQ" -}}
{{ dig "zmq" "" (. | default dict) }}
{{- end }}

{{/* Not empty if this region runs keepers. An older release's values have neither key. */}}
{{- define "satcast.hasKeepers" -}}
{{ if and (.Values.database).existingSecret (.Values.keeper).enabled }}true{{ end }}
{{- end }}
