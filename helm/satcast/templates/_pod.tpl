{{/*
A pod template's metadata and the part of its spec that is not about containers.
It takes the root context, a component and, optionally, more annotations.
*/}}
{{- define "satcast.pod" -}}
{{- $ := first . }}
{{- $component := index . 1 }}
{{- $values := get $.Values $component -}}
metadata:
  labels:
    {{- include "satcast.textMap" (merge (include "satcast.selector" . | fromYaml) ($values.podLabels | default dict)) | nindent 4 }}
  {{- with merge (dict) (concat . (list dict) | rest | rest | first) ($values.podAnnotations | default dict) }}
  annotations:
    {{- include "satcast.textMap" . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  {{- /* The links of a Service called satcast-… are SATCAST_… variables, as options are. */}}
  enableServiceLinks: false
  securityContext:
    {{- toYaml $.Values.podSecurityContext | nindent 4 }}
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- with $values.nodeSelector }}
  nodeSelector:
    {{- include "satcast.textMap" . | nindent 4 }}
  {{- end }}
  {{- range $key := list "tolerations" "affinity" "priorityClassName" }}
  {{- with get $values $key }}
  {{- toYaml (dict $key .) | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if ne $component "redis" }}
  topologySpreadConstraints:
    {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      {{- if and (eq $component "publisher") (eq . "kubernetes.io/hostname") }}
      {{- /* Unlike a required anti-affinity, this lets them share a node if it is the only one that they may use. */}}
      whenUnsatisfiable: DoNotSchedule
      nodeTaintsPolicy: Honor
      {{- else }}
      whenUnsatisfiable: ScheduleAnyway
      {{- end }}
      labelSelector:
        matchLabels:
          {{- include "satcast.selector" (list $ $component) | nindent 10 }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "satcast.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/*
The pod template of a satcast role. It takes a dict:
  root, component, command
  grace      terminationGracePeriodSeconds
  ports      name: number
  options    name: value, for the command line
  secrets    variable: list of a Secret, its key and, if the key may be missing, "optional"
  env        variable: value, which may refer to $(secrets)
  files      folder: list of a Secret and its keys, mounted under /etc/satcast
  own        pod: its own options, which give way to the user's
  ownFiles   option: a file in the folder of `files` that has the pod's name
  data       "claim" or "scratch", if the role has a /data
It adds what all roles share: the metrics listener, logging and the bus's credentials.
*/}}
{{- define "satcast.rolePod" -}}
{{- $ := .root }}
{{- $values := get $.Values .component }}
{{- $role := merge (omit . "root") (dict "ports" dict "options" dict "secrets" dict "env" dict "files" dict) }}
{{- $_ := set $role.ports "metrics" 7353 }}
{{- $_ = merge $role.options (dict "metrics" "0.0.0.0:7353" "log-level" $.Values.log.level "log-format" $.Values.log.format) }}
{{- include "satcast.joinBus" (list $ $role) }}
{{- /* A workload has one template, so each pod has every pod's options as files, and reads the one with its name. */}}
{{- $paths := dict }}
{{- $annotations := dict }}
{{- $ownItems := list }}
{{- range $pod, $options := .own }}
{{- $_ = set $paths "config" "own/$(OWN_POD).toml" }}
{{- $_ = set $annotations (print "satcast/" $pod) (toToml $options) }}
{{- $ownItems = append $ownItems (dict "path" (print $pod ".toml") "fieldRef" (dict "fieldPath" (printf "metadata.annotations['satcast/%s']" $pod))) }}
{{- end }}
{{- range $name, $file := .ownFiles }}
{{- $_ = set $paths $name (print "$(OWN_POD)/" $file) }}
{{- end }}
{{- include "satcast.checkOverrides" (list $values (merge (dict "options" (merge (dict) $role.options $paths)) (omit $role "options"))) }}
{{- include "satcast.pod" (list $ .component $annotations) }}
  terminationGracePeriodSeconds: {{ int64 .grace }}
  containers:
    - name: {{ .component }}
      image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $.Values.image.pullPolicy }}
      args:
        - {{ .command }}
        {{- range $name, $path := $paths }}
        - --{{ $name }}=/etc/satcast/{{ $path }}
        {{- end }}
        {{- range $options := list $role.options $values.options }}
        {{- range $name, $value := $options }}
        {{- range kindIs "slice" $value | ternary $value (list $value) }}
        {{- if not (kindIs "invalid" .) }}
        - {{ printf "--%s=%s" $name (include "satcast.literal" .) | quote }}
        {{- end }}
        {{- end }}
        {{- end }}
        {{- end }}
      env:
        {{- if $paths }}
        - name: OWN_POD
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        {{- end }}
        {{- range $name, $ref := $role.secrets }}
        - name: {{ $name }}
          valueFrom:
            secretKeyRef: {name: {{ first $ref | quote }}, key: {{ index $ref 1 }}{{ if eq (len $ref) 3 }}, optional: true{{ end }}}
        {{- end }}
        {{- range $name, $value := $role.env }}
        - name: {{ $name }}
          value: {{ quote $value }}
        {{- end }}
        {{- range $name, $value := $values.env }}
        {{- if kindIs "map" $value }}
        - name: {{ quote $name }}
          valueFrom: {{ toJson $value }}
        {{- else if not (kindIs "invalid" $value) }}
        - name: {{ quote $name }}
          value: {{ include "satcast.literal" $value | quote }}
        {{- end }}
        {{- end }}
      ports:
        {{- range $name, $port := $role.ports }}
        - {name: {{ $name }}, containerPort: {{ $port }}}
        {{- end }}
      {{- /* /healthz passes from the start, so a slow start needs no probe of its own. */}}
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: metrics}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 2
      resources: {{ toJson ($values.resources | default dict) }}
      {{- include "satcast.containerSecurity" . | nindent 6 }}
      {{- $mounts := $values.volumeMounts | default list }}
      {{- $volumes := $values.volumes | default list }}
      {{- if .data }}
      {{- $mounts = append $mounts (dict "name" "data" "mountPath" "/data") }}
      {{- end }}
      {{- if eq (.data | default "") "scratch" }}
      {{- $volumes = append $volumes (dict "name" "data" "emptyDir" dict) }}
      {{- end }}
      {{- with $ownItems }}
      {{- $mounts = append $mounts (dict "name" "own" "mountPath" "/etc/satcast/own" "readOnly" true) }}
      {{- $volumes = append $volumes (dict "name" "own" "downwardAPI" (dict "items" .)) }}
      {{- end }}
      {{- /* Whole folders, since Kubernetes never updates a subPath. */}}
      {{- range $name, $ref := $role.files }}
      {{- $items := list }}
      {{- range rest $ref }}
      {{- $items = append $items (dict "key" . "path" .) }}
      {{- end }}
      {{- $mounts = append $mounts (dict "name" $name "mountPath" (print "/etc/satcast/" $name) "readOnly" true) }}
      {{- $volumes = append $volumes (dict "name" $name "secret" (dict "secretName" (first $ref) "items" $items "defaultMode" 0440)) }}
      {{- end }}
      {{- with $mounts }}
      volumeMounts:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- with $volumes }}
  volumes:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* A Deployment's selector and strategy. The old pod stops only once its successor is ready. */}}
{{- define "satcast.rollout" -}}
selector:
  matchLabels:
    {{- include "satcast.selector" . | nindent 4 }}
strategy:
  rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
{{- end }}

{{- define "satcast.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "satcast.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* All of a role's pods are unready while the log is silent, which must not block a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "satcast.selector" . | nindent 6 }}
{{- end }}

{{/* The start of a Service that users may expose. It takes the root, a name and the `service` values. */}}
{{- define "satcast.exposedService" -}}
{{- $service := last . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "satcast.metadata" (initial .) | nindent 2 }}
  {{- with $service.annotations }}
  annotations:
    {{- include "satcast.textMap" . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
{{- end }}
