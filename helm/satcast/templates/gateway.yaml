{{- $gateway := .Values.gateway }}
{{- $self := list . "gateway" }}
{{- $delay := int $gateway.drain.delaySeconds }}
{{- $period := int $gateway.drain.periodSeconds }}
{{- $options := dict "grpc" "0.0.0.0:7350" "http" "0.0.0.0:7351" "drain-delay" (print $delay "s") "drain-period" (print $period "s") }}
{{- $files := dict }}
{{- $secrets := dict }}
{{- $env := dict }}

{{- with .Values.region }}
{{- $_ := set $options "region" . }}
{{- end }}
{{- if $gateway.auth.enabled }}
{{- $_ := set $files "tokens" (list (include "satcast.tokensSecret" .) "tokens.toml") }}
{{- $_ = set $options "authfile" "/etc/satcast/tokens/tokens.toml" }}
{{- else }}
{{- $_ := set $options "allow-unauthenticated" true }}
{{- end }}
{{- with $gateway.tlsSecret }}
{{- $_ := set $files "tls" (list . "tls.crt" "tls.key") }}
{{- range list "eventsgrpc" "streamws" }}
{{- $_ = set $options (print . "tlscert") "/etc/satcast/tls/tls.crt" }}
{{- $_ = set $options (print . "tlskey") "/etc/satcast/tls/tls.key" }}
{{- end }}
{{- end }}
{{- if eq .Values.redis.mode "bundled" }}
{{- $_ := set $secrets "REDIS_PASSWORD" (list (include "satcast.redisSecret" .) "password") }}
{{- $_ = set $env "SATCAST_REDIS" (printf "redis://:$(REDIS_PASSWORD)@%s:6379" (include "satcast.host" (list . "redis"))) }}
{{- else if eq .Values.redis.mode "external" }}
{{- $_ := set $secrets "SATCAST_REDIS" (list .Values.redis.existingSecret "url") }}
{{- with .Values.redis.caSecret }}
{{- $_ = set $files "redis-ca" (list . "ca.crt") }}
{{- $_ = set $options "redis-tls-ca" "/etc/satcast/redis-ca/ca.crt" }}
{{- end }}
{{- with .Values.redis.clientCertSecret }}
{{- $_ = set $files "redis-client" (list . "tls.crt" "tls.key") }}
{{- $_ = set $options "redis-tls-cert" "/etc/satcast/redis-client/tls.crt" }}
{{- $_ = set $options "redis-tls-key" "/etc/satcast/redis-client/tls.key" }}
{{- end }}
{{- end }}
{{- with (.Values.database).existingSecret }}
{{- $_ := set $secrets "SATCAST_DATABASE" (list . "url") }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "satcast.metadata" $self | nindent 2 }}
spec:
  {{- /* With an autoscaler, each upgrade would otherwise undo its work. */}}
  {{- if not $gateway.autoscaling.enabled }}
  replicas: {{ int $gateway.replicas }}
  {{- end }}
  {{- include "satcast.rollout" $self | nindent 2 }}
  template:
    {{- /* After its drain a gateway needs up to 5 seconds, and 5 more are to spare. */}}
    {{- include "satcast.rolePod" (dict
      "root" . "component" "gateway" "command" "gateway" "grace" (add $delay $period 10)
      "ports" (dict "grpc" 7350 "http" 7351) "options" $options "files" $files "secrets" $secrets "env" $env
    ) | nindent 4 }}
---
{{ include "satcast.exposedService" (list . "gateway" $gateway.service) }}
  selector:
    {{- include "satcast.selector" $self | nindent 4 }}
  ports:
    - {name: grpc, port: 7350, targetPort: grpc, appProtocol: {{ ternary "kubernetes.io/h2c" "https" (empty $gateway.tlsSecret) }}}
    - {name: http, port: 7351, targetPort: http, appProtocol: {{ ternary "http" "https" (empty $gateway.tlsSecret) }}}
---
{{ include "satcast.disruptionBudget" $self }}
{{- if $gateway.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "satcast.metadata" $self | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "satcast.name" $self }}
  minReplicas: {{ int $gateway.replicas }}
  maxReplicas: {{ int $gateway.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ int $gateway.autoscaling.targetCPUPercent }}}
  behavior:
    {{- /* A removed gateway's clients all reconnect, and the load between two blocks says little. */}}
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
{{- end }}
