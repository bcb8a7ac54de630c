{{- if include "satcast.hasKeepers" . }}
{{- $self := list . "keeper" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "satcast.metadata" $self | nindent 2 }}
spec:
  replicas: {{ int .Values.keeper.replicas }}
  {{- include "satcast.rollout" $self | nindent 2 }}
  template:
    {{- include "satcast.rolePod" (dict
      "root" . "component" "keeper" "command" "keeper" "grace" 30
      "secrets" (dict "SATCAST_DATABASE" (list .Values.database.existingSecret "url"))
    ) | nindent 4 }}
---
{{ include "satcast.disruptionBudget" $self }}
{{- end }}
