{{- /* Ports that lead to the container's of the same names. It takes a dict of names and numbers. */}}
{{- define "satcast.tcpPorts" }}
{{- range $name, $port := . }}
- {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}, appProtocol: tcp}
{{- end }}
{{- end }}

{{- if .Values.publisher.enabled }}
{{- $publisher := .Values.publisher }}
{{- $all := include "satcast.selector" (list . "publisher") }}
{{- $zmq := include "satcast.zmqPorts" . | fromYaml }}
{{- $peers := dict }}
{{- with include "satcast.peerPort" . }}
{{- $peers = dict "peers" . }}
{{- end }}

{{- /*
Each publisher has a log of its own, so no Service may balance the bus or the leaf listener. Both must be
reachable while a publisher is unready, as in a long import, and while it hands over after SIGTERM.
*/}}
{{- range $i := until (include "satcast.publishers" . | int) }}
{{- $one := printf "%s\nstatefulset.kubernetes.io/pod-name: %s" $all (include "satcast.publisherPod" (list $ $i)) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "satcast.metadata" (list $ (include "satcast.numbered" (list "publisher" $i))) | nindent 2 }}
spec:
  publishNotReadyAddresses: true
  selector:
    {{- $one | nindent 4 }}
  ports:
    - {name: rpc, port: 7352, targetPort: rpc}
    {{- include "satcast.tcpPorts" (merge (dict "bus" 7354) $peers $zmq) | trim | nindent 4 }}
{{- if $publisher.leaf.enabled }}
{{- $service := deepCopy $publisher.leaf.service }}
{{- if lt $i (len ($publisher.leaf.annotationsOfEach | default list)) }}
{{- $_ := set $service "annotations" (mergeOverwrite ($service.annotations | default dict) (index $publisher.leaf.annotationsOfEach $i)) }}
{{- end }}
---
{{ include "satcast.exposedService" (list $ (include "satcast.numbered" (list "leaf" $i)) $service) }}
  publishNotReadyAddresses: true
  selector:
    {{- $one | nindent 4 }}
  ports:
    {{- include "satcast.tcpPorts" (dict "leaf" 7355) | trim | nindent 4 }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "satcast.metadata" (list . "rpc") | nindent 2 }}
spec:
  {{- /* Two nodes get a block at different moments, so a caller that alternated could see the chain shrink. */}}
  sessionAffinity: ClientIP
  selector:
    {{- $all | nindent 4 }}
  ports:
    - {name: rpc, port: 7352, targetPort: rpc}
{{- with $zmq }}
---
{{ include "satcast.exposedService" (list $ "zmq" ($publisher.zmq.service | default (dict "type" "ClusterIP"))) }}
  selector:
    {{- $all | nindent 4 }}
  ports:
    {{- include "satcast.tcpPorts" . | trim | nindent 4 }}
{{- end }}
{{- if ($publisher.peers).enabled }}
{{- $service := $publisher.peers.service | default (dict "type" "ClusterIP") }}
---
{{ include "satcast.exposedService" (list . "peers" $service) }}
  {{- if ne $service.type "ClusterIP" }}
  {{- /* Otherwise peers would have the nodes' addresses, and a ban of one would hit many. */}}
  externalTrafficPolicy: Local
  {{- end }}
  {{- /* A node that is behind needs its peers most. */}}
  publishNotReadyAddresses: true
  selector:
    {{- $all | nindent 4 }}
  ports:
    {{- include "satcast.tcpPorts" $peers | trim | nindent 4 }}
{{- end }}
{{- end }}
