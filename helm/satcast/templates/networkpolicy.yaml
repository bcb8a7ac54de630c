{{- /* A rule for ports and one of the …From values. To Kubernetes, a rule without peers admits everyone. */}}
{{- define "satcast.admit" }}
{{- with first . }}
- ports:
    {{- range rest $ }}
    - port: {{ . }}
    {{- end }}
  {{- if kindIs "slice" . }}
  from: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* A rule for a port and components of this release. It takes the root, "from" or "to", the port and the components. */}}
{{- define "satcast.link" }}
- ports:
    - port: {{ index . 2 }}
  {{ index . 1 }}:
    {{- range slice . 3 }}
    - podSelector:
        matchLabels:
          {{- include "satcast.selector" (list (first $) .) | nindent 10 }}
    {{- end }}
{{- end }}

{{- /* The rule for Bitcoin Core. If a Core is to say where its ZMQ is, that can be any port. */}}
{{- define "satcast.reachCore" }}
{{- $ports := list }}
{{- range .Values.publisher.cores | default (list .Values.publisher.core) }}
{{- range without (list (trimSuffix "/" .url) (include "satcast.coreZMQ" .)) "0" }}
{{- $ports = append $ports (regexFind "[0-9]+$" .) }}
{{- end }}
{{- end }}
{{- with dig "coreTo" "anywhere" .Values.networkPolicy }}
- ports:
    {{- if has "" $ports }}
    - protocol: TCP
    {{- else }}
    {{- range uniq $ports }}
    - port: {{ . }}
    {{- end }}
    {{- end }}
  {{- if kindIs "slice" . }}
  to: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* A rule for one of the …To values and a port, which is a map. */}}
{{- define "satcast.reach" }}
{{- with first . }}
- ports: [{{ last $ | toJson }}]
  {{- if kindIs "slice" . }}
  to: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $server := include "satcast.busServer" . }}
{{- $readers := list "shard" "gateway" }}
{{- if include "satcast.hasKeepers" . }}
{{- $readers = append $readers "keeper" }}
{{- end }}
{{- $components := prepend $readers $server }}
{{- if eq .Values.redis.mode "bundled" }}
{{- $components = append $components "redis" }}
{{- end }}

{{- range $component := $components }}
{{- $in := "" }}
{{- $out := "" }}
{{- if eq . "redis" }}
{{- $in = include "satcast.link" (list $ "from" 6379 "gateway") }}
{{- else }}
{{- $in = include "satcast.admit" (list $policy.metricsFrom 7353) }}
{{- end }}
{{- if eq . $server }}
{{- $in = print $in (include "satcast.link" (concat (list $ "from" 7354) $readers)) }}
{{- else if ne . "redis" }}
{{- $out = include "satcast.link" (list $ "to" 7354 $server) }}
{{- end }}
{{- if eq . "publisher" }}
{{- $in = print $in (include "satcast.admit" (list $policy.rpcFrom 7352)) }}
{{- /* Bitcoin peers and webhooks can be anywhere. */}}
{{- $out = "\n- ports: [{protocol: TCP}]" }}
{{- if and (include "satcast.followsCore" $) (not ($.Values.publisher.options).alertfile) }}
{{- $out = include "satcast.reachCore" $ }}
{{- end }}
{{- if ne (include "satcast.publishers" $) "1" }}
{{- $in = print $in (include "satcast.link" (list $ "from" 7354 .)) }}
{{- $out = print $out (include "satcast.link" (list $ "to" 7354 .)) }}
{{- if include "satcast.regtestNodes" $ }}
{{- $in = print $in (include "satcast.link" (list $ "from" (include "satcast.peerPort" $) .)) }}
{{- end }}
{{- end }}
{{- if ($.Values.publisher.peers).enabled }}
{{- $in = print $in (include "satcast.admit" (list (dig "peersFrom" "anywhere" $policy) (include "satcast.peerPort" $))) }}
{{- end }}
{{- with include "satcast.zmqPorts" $ | fromYaml }}
{{- $in = print $in (include "satcast.admit" (prepend (values . | sortAlpha) $policy.zmqFrom)) }}
{{- end }}
{{- if $.Values.publisher.leaf.enabled }}
{{- $in = print $in (include "satcast.admit" (list $policy.relaysFrom 7355)) }}
{{- end }}
{{- else if eq . "relay" }}
{{- $ports := list }}
{{- range include "satcast.upstreams" $ | splitList "," }}
{{- $ports = append $ports (dict "port" (regexFind "[0-9]+$" . | int)) }}
{{- end }}
{{- $out = print "\n- ports: " (uniq $ports | toJson) }}
{{- else if eq . "keeper" }}
{{- $out = print $out (include "satcast.reach" (list (dig "webhooksTo" "anywhere" $policy) (dict "protocol" "TCP"))) }}
{{- else if eq . "gateway" }}
{{- $in = print $in (include "satcast.admit" (list $policy.clientsFrom 7350 7351)) }}
{{- if eq $.Values.redis.mode "bundled" }}
{{- $out = print $out (include "satcast.link" (list $ "to" 6379 "redis")) }}
{{- else if eq $.Values.redis.mode "external" }}
{{- /* Its address is in a Secret, which the chart cannot read. */}}
{{- $out = print $out "\n- ports: [{protocol: TCP}]" }}
{{- end }}
{{- end }}
{{- if and ($.Values.database).existingSecret (has . (list "gateway" "keeper")) }}
{{- $out = print $out (include "satcast.reach" (list (dig "databaseTo" "anywhere" $policy) (dict "port" (int ($.Values.database.port | default 5432))))) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "satcast.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "satcast.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with $in }}
  ingress:
    {{- trim . | nindent 4 }}
  {{- end }}
  {{- with $out }}
  egress:
    {{- trim . | nindent 4 }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
  {{- end }}
{{- end }}
{{- end }}
