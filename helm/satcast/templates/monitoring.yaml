{{- $monitoring := .Values.monitoring }}
{{- $metrics := list . "metrics" }}
{{- if $monitoring.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "satcast.metadata" $metrics | nindent 2 }}
spec:
  clusterIP: None
  {{- /* An unready pod's metrics say why. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "satcast.releaseSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 7353, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "satcast.metadata" (append $metrics $monitoring.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "satcast.selector" $metrics | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ quote $monitoring.serviceMonitor.interval }}
{{- end }}
{{- if $monitoring.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "satcast.metadata" (list . "alerts" $monitoring.prometheusRule.labels) | nindent 2 }}
spec:
  {{- $scope := printf "namespace=%q, job=%q" .Release.Namespace (include "satcast.name" $metrics) }}
  {{- .Files.Get "files/alerts.yaml" | replace "RELEASE" $scope | trim | nindent 2 }}
  {{- if include "satcast.hasKeepers" . }}
  {{- .Files.Get "files/keeper-alerts.yaml" | replace "RELEASE" $scope | trim | nindent 4 }}
  {{- end }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "satcast.metadata" (list . "dashboard" $monitoring.dashboard.labels) | nindent 2 }}
data:
  satcast.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
