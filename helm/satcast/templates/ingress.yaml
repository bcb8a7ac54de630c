{{- $paths := dict "grpc" (dict "/" "Prefix") "http" (dict "/ws" "Prefix" "/sse" "Prefix" "/v1" "Prefix" "/openapi.json" "Prefix") }}
{{- /* On a shared host the root is gRPC's, as a controller may refuse a path that two Ingresses claim. */}}
{{- if ne .Values.ingress.http.host .Values.ingress.grpc.host }}
{{- $_ := set $paths.http "/" "Exact" }}
{{- end }}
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
          {{- range $path, $type := get $paths $port }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend:
              service:
                name: {{ include "satcast.name" (list $ "gateway") }}
                port: {name: {{ $port }}}
          {{- end }}
{{- end }}
{{- end }}
