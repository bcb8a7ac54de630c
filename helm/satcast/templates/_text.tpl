{{/* A scalar as text. Helm reads every number as a float, and would print a million as 1e+06. */}}
{{- define "satcast.text" -}}
{{- if kindIs "float64" . }}{{ toJson . }}{{ else }}{{ . }}{{ end -}}
{{- end }}

{{/* Text for args or env, where Kubernetes expands $(NAME) and turns $$ into $. */}}
{{- define "satcast.literal" -}}
{{ include "satcast.text" . | replace "$" "$$" }}
{{- end }}

{{/* Labels or annotations, which must be strings even when they look like something else. */}}
{{- define "satcast.textMap" -}}
{{- $lines := list }}
{{- range $key, $value := . }}
{{- if not (kindIs "invalid" $value) }}
{{- $lines = append $lines (printf "%q: %q" $key (include "satcast.text" $value)) }}
{{- end }}
{{- end }}
{{- join "\n" $lines }}
{{- end }}
