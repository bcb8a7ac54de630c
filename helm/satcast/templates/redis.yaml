{{- if eq .Values.redis.mode "bundled" }}
{{- $self := list . "redis" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "satcast.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  {{- /* Two at once would each count only some of the gateways. */}}
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "satcast.selector" $self | nindent 6 }}
  template:
    {{- include "satcast.pod" $self | nindent 4 }}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          {{- /* Redis reads no environment, so the password goes in on its input, not in its arguments. */}}
          command:
            - sh
            - -c
            - |
              exec redis-server - "$@" <<END
              requirepass "${REDIS_PASSWORD:?is empty}"
              END
            - redis
          args: [--port, "6379", --save, ""]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "satcast.redisSecret" . | quote }}, key: password}
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          resources: {{ toJson (.Values.redis.resources | default dict) }}
          {{- include "satcast.containerSecurity" . | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "satcast.metadata" $self | nindent 2 }}
spec:
  selector:
    {{- include "satcast.selector" $self | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
