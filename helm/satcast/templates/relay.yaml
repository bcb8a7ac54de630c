{{- if .Values.relay.enabled }}
{{- $self := list . "relay" }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "satcast.metadata" $self | nindent 2 }}
spec:
  replicas: {{ int .Values.relay.replicas }}
  serviceName: {{ include "satcast.name" $self }}
  {{- /* Relays are unready while the hub is away, and the default would then start only the first. */}}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "satcast.selector" $self | nindent 6 }}
  template:
    {{- include "satcast.rolePod" (dict
      "root" . "component" "relay" "command" "relay" "grace" 30 "data" "scratch"
      "options" (dict "upstream" (include "satcast.upstreams" .) "datadir" "/data" "log-size" .Values.relay.logSizeMB)
    ) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "satcast.metadata" $self | nindent 2 }}
spec:
  {{- /* It only gives each relay a name, which must resolve even while that relay is cut off. */}}
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "satcast.selector" $self | nindent 4 }}
  ports:
    - {name: bus, port: 7354, targetPort: bus, appProtocol: tcp}
---
{{ include "satcast.disruptionBudget" $self }}
{{- end }}
