{{/* The size that the publisher's volume needs: storage.size, and the address index if that is on. */}}
{{- define "satcast.wantedVolume" -}}
{{- $publisher := .Values.publisher }}
{{- if ($publisher.addressIndex).enabled }}
{{- $usual := get (dict "mainnet" "150Gi" "regtest" "1Gi") $publisher.network | default "30Gi" }}
{{- $bytes := addf (include "satcast.bytes" $publisher.storage.size) (include "satcast.bytes" ($publisher.addressIndex.size | default $usual)) }}
{{- divf $bytes 1073741824 | ceil | int64 }}Gi
{{- else }}
{{- $publisher.storage.size }}
{{- end }}
{{- end }}

{{/*
The size in the running StatefulSet's claim template, or nothing if there is none. Kubernetes would refuse an
upgrade that changed it, and a change would not reach the volume anyway.
*/}}
{{- define "satcast.installedVolume" -}}
{{- if .Values.publisher.enabled }}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace (include "satcast.name" (list . "publisher")) }}
{{- (first .spec.volumeClaimTemplates).spec.resources.requests.storage }}
{{- end }}
{{- end }}
{{- end }}

{{/* The bytes in a size such as 1.5Ti. Kubernetes may give one back in a smaller unit, or in none. */}}
{{- define "satcast.bytes" -}}
{{- $bytes := regexFind "^[0-9.]+" . | float64 }}
{{- $base := hasSuffix "i" . | ternary 1024 1000 }}
{{- $unit := regexFind "[kKMGTP]" . | upper }}
{{- range until (get (dict "K" 1 "M" 2 "G" 3 "T" 4 "P" 5) $unit | int) }}
{{- $bytes = mulf $bytes $base }}
{{- end }}
{{- if hasSuffix "m" . }}
{{- $bytes = divf $bytes 1000 }}
{{- end }}
{{- printf "%.0f" $bytes }}
{{- end }}
