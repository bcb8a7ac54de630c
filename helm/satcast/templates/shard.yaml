{{- $self := list . "shard" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "satcast.metadata" $self | nindent 2 }}
spec:
  replicas: {{ int .Values.shard.replicas }}
  {{- include "satcast.rollout" $self | nindent 2 }}
  template:
    {{- include "satcast.rolePod" (dict "root" . "component" "shard" "command" "matcher" "grace" 30) | nindent 4 }}
---
{{ include "satcast.disruptionBudget" $self }}
