{{/*
How many publishers a hub has. Unless told otherwise, a running release keeps its single one: a second needs
a volume and a name in the certificate, and its first sync would hold up the rest of the upgrade.
*/}}
{{- define "satcast.publishers" -}}
{{- $publisher := .Values.publisher }}
{{- $name := include "satcast.name" (list . "publisher") }}
{{- if $publisher.cores }}
{{- len $publisher.cores }}
{{- else if $publisher.replicas }}
{{- int $publisher.replicas }}
{{- else if and (lookup "v1" "Service" .Release.Namespace $name) (not (lookup "v1" "Service" .Release.Namespace (print $name "-1"))) }}
{{- 1 }}
{{- else }}
{{- 2 }}
{{- end }}
{{- end }}

{{/*
What follows FULLNAME- in the name of one publisher's Service. It takes "publisher" or "leaf", and the ordinal.
The first has no number, so that its addresses do not depend on how many there are.
*/}}
{{- define "satcast.numbered" -}}
{{ first . }}{{ with last . }}-{{ . }}{{ end }}
{{- end }}

{{/* These two take the root context and an ordinal. */}}
{{- define "satcast.publisherHost" -}}
{{ include "satcast.host" (list (first .) (include "satcast.numbered" (list "publisher" (last .)))) }}
{{- end }}

{{- define "satcast.publisherPod" -}}
{{ include "satcast.name" (list (first .) "publisher") }}-{{ last . }}
{{- end }}

{{/* The ordinal of the only running publisher that is ready, or nothing if none or several are. */}}
{{- define "satcast.loneReadyPublisher" -}}
{{- $ready := list }}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace (include "satcast.name" (list . "publisher")) }}
{{- range $i := until (int .spec.replicas) }}
{{- range dig "status" "conditions" list (lookup "v1" "Pod" $.Release.Namespace (include "satcast.publisherPod" (list $ $i))) }}
{{- if and (eq .type "Ready") (eq .status "True") }}
{{- $ready = append $ready $i }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if eq (len $ready) 1 }}{{ first $ready }}{{ end }}
{{- end }}

{{/*
Not empty if a rolling update would stop the only publisher that is in sync. Kubernetes replaces the last pod
first, whatever the state of the others, and only then waits for it.
*/}}
{{- define "satcast.holdUpdate" -}}
{{- $last := sub (include "satcast.publishers" .) 1 }}
{{- if and $last (eq (include "satcast.loneReadyPublisher" .) (toString $last)) }}true{{ end }}
{{- end }}

{{/* Not empty if the publishers follow Bitcoin Core. */}}
{{- define "satcast.followsCore" -}}
{{ if or (.Values.publisher.core).url .Values.publisher.cores }}true{{ end }}
{{- end }}

{{/* Not empty if publisher.options or publisher.env has an option. It takes the root context and the name. */}}
{{- define "satcast.publisherGiven" -}}
{{- $publisher := (first .).Values.publisher }}
{{- $given := list (index ($publisher.options | default dict) (last .)) (index ($publisher.env | default dict) (include "satcast.variable" (last .))) }}
{{- range $given }}{{ if not (kindIs "invalid" .) }}true{{ end }}{{ end }}
{{- end }}

{{/* Not empty if the publishers run regtest nodes. The chart connects those, which have no other way to meet. */}}
{{- define "satcast.regtestNodes" -}}
{{- $core := or (include "satcast.followsCore" .) (include "satcast.publisherGiven" (list . "core-rpc")) }}
{{- /* A single one is left to the user's file, which may name a Core or a listener. */}}
{{- $theirs := and (include "satcast.publisherGiven" (list . "config")) (eq (include "satcast.publishers" .) "1") }}
{{- if and (eq .Values.publisher.network "regtest") (not $core) (not $theirs) }}true{{ end }}
{{- end }}

{{/*
The port on which the embedded nodes accept peers, or nothing if the chart needs none. A single regtest node
has one too, so that a second can get its chain before it restarts.
*/}}
{{- define "satcast.peerPort" -}}
{{- $publisher := .Values.publisher }}
{{- if or ($publisher.peers).enabled (include "satcast.regtestNodes" .) }}
{{- $usual := get (dict "mainnet" 8333 "testnet4" 48333 "testnet3" 18333 "signet" 38333 "regtest" 18444) $publisher.network }}
{{- ($publisher.options).listen | default ($publisher.env).SATCAST_LISTEN | toString | regexFind ":[0-9]+$" | trimPrefix ":" | default $usual }}
{{- end }}
{{- end }}

{{/* The ZMQ listeners, as YAML that maps their names to their numbers. Topics may share one. */}}
{{- define "satcast.zmqPorts" -}}
{{- $ports := dict }}
{{- range (.Values.publisher.zmq).ports }}
{{- with int . }}
{{- $_ := set $ports (print "zmq-" .) . }}
{{- end }}
{{- end }}
{{- toYaml $ports }}
{{- end }}
