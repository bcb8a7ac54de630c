{{- /* Helm renders files in reverse order of name, so these messages come before any that follow from them. */}}
{{- include "satcast.checkValues" . }}
