{{/*
The bus's URLs, in order of preference. Its servers do not pass watch traffic to each other, so shards
and gateways must all pick the same one: each server has its own URL, and no Service balances them.
*/}}
{{- define "satcast.busURLs" -}}
{{- $scheme := ternary "nats" "tls" (empty .Values.bus.tlsSecret) }}
{{- $server := list . (include "satcast.busServer" .) }}
{{- if .Values.relay.enabled }}
{{- range $i := until (int .Values.relay.replicas) }}
{{- if $i }},{{ end }}{{ $scheme }}://{{ include "satcast.name" $server }}-{{ $i }}.{{ include "satcast.host" $server }}:7354
{{- end }}
{{- else }}
{{- range $i := until (include "satcast.publishers" . | int) }}
{{- if $i }},{{ end }}{{ $scheme }}://{{ include "satcast.publisherHost" (list $ $i) }}:7354
{{- end }}
{{- end }}
{{- end }}

{{/* relay.upstream, which is one URL or a list, with commas between. */}}
{{- define "satcast.upstreams" -}}
{{ kindIs "slice" .Values.relay.upstream | ternary .Values.relay.upstream (list .Values.relay.upstream) | join "," }}
{{- end }}

{{/* Adds the bus's options, port, token and certificates to the dict of satcast.rolePod. */}}
{{- define "satcast.joinBus" -}}
{{- $ := first . }}
{{- $role := last . }}
{{- $serves := eq $role.component (include "satcast.busServer" $) }}
{{- $_ := set $role.secrets "SATCAST_BUS_TOKEN" (list (include "satcast.busSecret" $) "token") }}
{{- $_ = set $role.secrets "SATCAST_BUS_SECOND_TOKEN" (list (include "satcast.busSecret" $) "second-token" "optional") }}
{{- if $serves }}
{{- $_ = set $role.options "bus-listen" "0.0.0.0:7354" }}
{{- $_ = set $role.ports "bus" 7354 }}
{{- else }}
{{- $_ = set $role.options "bus" (include "satcast.busURLs" $) }}
{{- end }}
{{- with $.Values.bus.tlsSecret }}
{{- $files := list . }}
{{- if $serves }}
{{- $files = concat $files (list "tls.crt" "tls.key") }}
{{- $_ = set $role.options "bus-tls-cert" "/etc/satcast/bus-tls/tls.crt" }}
{{- $_ = set $role.options "bus-tls-key" "/etc/satcast/bus-tls/tls.key" }}
{{- end }}
{{- if or (ne $role.component "publisher") (hasKey $role.options "peer-publisher") }}
{{- $files = append $files "ca.crt" }}
{{- $_ = set $role.options "bus-tls-ca" "/etc/satcast/bus-tls/ca.crt" }}
{{- end }}
{{- $_ = set $role.files "bus-tls" $files }}
{{- end }}
{{- end }}
