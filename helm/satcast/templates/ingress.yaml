{{- $paths := dict "grpc" (list "/") "http" (list "/ws" "/sse") }}
{{- range $port, $ingress := pick .Values.ingress "grpc" "http" }}
{{- if $ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "satcast.metadata" (list $ $port) | nindent 2 }}
  {{- with $ingress.annotations }}
  annotations:
    {{- include "satcast.textMap" . | nindent 4 }}
  {{- end }}
spec:
  {{- with $.Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote $ingress.host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          {{- range get $paths $port }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "satcast.name" (list $ "gateway") }}
                port: {name: {{ $port }}}
          {{- end }}
{{- end }}
{{- end }}
