{{- if .Values.publisher.enabled }}
{{- $publisher := .Values.publisher }}
{{- $self := list . "publisher" }}
{{- $ports := dict "rpc" 7352 }}
{{- $options := dict "network" $publisher.network "datadir" "/data" "log-size" $publisher.logSizeMB "rpc" "0.0.0.0:7352" "rpcuser" $publisher.rpc.user }}
{{- $secrets := dict "SATCAST_RPCPASSWORD" (list (include "satcast.rpcSecret" .) "password") }}
{{- /* The values of an older release, which --reuse-values keeps, have no `core` or `addressIndex`. */}}
{{- with ($publisher.core).url }}
{{- $_ := set $options "core-rpc" . }}
{{- $_ = set $secrets "SATCAST_CORE_USER" (list $publisher.core.existingSecret "user") }}
{{- $_ = set $secrets "SATCAST_CORE_PASSWORD" (list $publisher.core.existingSecret "password") }}
{{- with include "satcast.coreZMQ" $ }}
{{- $_ = set $options "core-zmq" . }}
{{- end }}
{{- end }}
{{- if ($publisher.addressIndex).enabled }}
{{- $_ := set $options "addressindex" true }}
{{- end }}
{{- if $publisher.leaf.enabled }}
{{- $_ := set $ports "leaf" 7355 }}
{{- $_ = set $options "leaf-listen" "0.0.0.0:7355" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "satcast.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "satcast.name" $self }}
  {{- /* The default would not replace a pod that is unready, not even to repair it. */}}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "satcast.selector" $self | nindent 6 }}
  template:
    {{- include "satcast.rolePod" (dict
      "root" . "component" "publisher" "command" "publisher" "grace" $publisher.terminationGracePeriodSeconds
      "ports" $ports "options" $options "data" "claim" "secrets" $secrets
    ) | nindent 4 }}
  volumeClaimTemplates:
    {{- /* No version labels here: an upgrade may not change a claim's template. */}}
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $publisher.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ include "satcast.installedVolume" . | default (include "satcast.wantedVolume" .) | quote }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "satcast.metadata" $self | nindent 2 }}
spec:
  {{- /* The bus must be reachable during a long import, when the publisher is unready. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "satcast.selector" $self | nindent 4 }}
  ports:
    - {name: rpc, port: 7352, targetPort: rpc}
    - {name: bus, port: 7354, targetPort: bus, appProtocol: tcp}
{{- if $publisher.leaf.enabled }}
---
{{ include "satcast.exposedService" (list . "leaf" $publisher.leaf.service) }}
  publishNotReadyAddresses: true
  selector:
    {{- include "satcast.selector" $self | nindent 4 }}
  ports:
    - {name: leaf, port: 7355, targetPort: leaf, appProtocol: tcp}
{{- end }}
{{- end }}
