{{- if .Values.publisher.enabled }}
{{- $publisher := .Values.publisher }}
{{- $self := list . "publisher" }}
{{- $count := include "satcast.publishers" . | int }}
{{- $ports := merge (dict "rpc" 7352) (include "satcast.zmqPorts" . | fromYaml) }}
{{- $options := dict "network" $publisher.network "datadir" "/data" "log-size" $publisher.logSizeMB "rpc" "0.0.0.0:7352" "rpcuser" $publisher.rpc.user }}
{{- $secrets := dict "SATCAST_RPCPASSWORD" (list (include "satcast.rpcSecret" .) "password") }}
{{- $files := dict }}
{{- /* Options that differ between the pods, by pod. */}}
{{- $own := dict }}
{{- /* Options that give way to the user's. */}}
{{- $defaults := dict }}
{{- $hasConfig := include "satcast.publisherGiven" (list . "config") }}

{{- /* The values of an older release, which --reuse-values keeps, have no `core`, `addressIndex` or `zmq`. */}}
{{- with ($publisher.core).url }}
{{- $_ := set $options "core-rpc" . }}
{{- $_ = set $secrets "SATCAST_CORE_USER" (list $publisher.core.existingSecret "user") }}
{{- $_ = set $secrets "SATCAST_CORE_PASSWORD" (list $publisher.core.existingSecret "password") }}
{{- with include "satcast.coreZMQ" $publisher.core }}
{{- $_ = set $options "core-zmq" . }}
{{- end }}
{{- end }}
{{- range $i, $core := $publisher.cores }}
{{- $pod := include "satcast.publisherPod" (list $ $i) }}
{{- $_ := set $own $pod (dict "core-rpc" $core.url "core-zmq" (include "satcast.coreZMQ" $core)) }}
{{- $_ = set $files $pod (list $core.existingSecret "cookie") }}
{{- end }}
{{- if ($publisher.addressIndex).enabled }}
{{- $_ := set $options "addressindex" true }}
{{- end }}
{{- if $publisher.leaf.enabled }}
{{- $_ := set $ports "leaf" 7355 }}
{{- $_ = set $options "leaf-listen" "0.0.0.0:7355" }}
{{- end }}
{{- range $topic, $port := ($publisher.zmq).ports }}
{{- with int $port }}
{{- $_ := set $options (eq $topic "native" | ternary "eventszmqbind" (print "zmqpub" $topic)) (print "tcp://0.0.0.0:" .) }}
{{- end }}
{{- end }}
{{- if gt $count 1 }}
{{- $_ := set $options "peer-publisher" (include "satcast.busURLs" .) }}
{{- end }}

{{- $peerPort := include "satcast.peerPort" . }}
{{- with $peerPort }}
{{- $_ := set $ports "peers" . }}
{{- $_ = set $defaults "listen" (print "0.0.0.0:" .) }}
{{- end }}
{{- if and (gt $count 1) (include "satcast.regtestNodes" .) }}
{{- $nodes := list }}
{{- range until $count }}
{{- $nodes = append $nodes (printf "%s:%s" (include "satcast.publisherHost" (list $ .)) $peerPort) }}
{{- end }}
{{- if $hasConfig }}
{{- /* There is only one --config, so each node is also given itself, and warns of that. */}}
{{- $_ := set $defaults "addnode" $nodes }}
{{- else }}
{{- range $i, $node := $nodes }}
{{- $_ := set $own (include "satcast.publisherPod" (list $ $i)) (dict "addnode" (without $nodes $node)) }}
{{- end }}
{{- end }}
{{- /* Or a transaction sent to the standby would wait seconds for its turn. It covers only the peers added by hand. */}}
{{- $_ := set $defaults "whitelist" (list "noban,out@0.0.0.0/0" "noban,out@::/0") }}
{{- end }}

{{- /* disk_low's usual 10 GiB would be all or most of a small volume. A flag would beat the user's file. */}}
{{- $tenthMiB := div (include "satcast.bytes" (include "satcast.wantedVolume" .)) 10485760 }}
{{- if and (lt $tenthMiB 10240) (not $hasConfig) }}
{{- $_ := set $defaults "alertdiskfreemb" $tenthMiB }}
{{- end }}
{{- range $name, $value := $defaults }}
{{- if not (include "satcast.publisherGiven" (list $ $name)) }}
{{- $_ := set $options $name $value }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "satcast.metadata" $self | nindent 2 }}
spec:
  replicas: {{ $count }}
  serviceName: {{ include "satcast.name" $self }}
  {{- /* The default would not replace a pod that is unready, not even to repair it. */}}
  podManagementPolicy: Parallel
  {{- /* Time for the roles to find a new pod, and for it to copy the other's journal, before that one stops. */}}
  minReadySeconds: 15
  updateStrategy:
    {{- if include "satcast.holdUpdate" . }}
    type: OnDelete
    {{- else }}
    type: RollingUpdate
    {{- /* The default, but only a field that Helm has set goes away when OnDelete forbids it. */}}
    rollingUpdate: {partition: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "satcast.selector" $self | nindent 6 }}
  template:
    {{- include "satcast.rolePod" (dict
      "root" . "component" "publisher" "command" "publisher" "grace" $publisher.terminationGracePeriodSeconds
      "ports" $ports "options" $options "data" "claim" "secrets" $secrets "files" $files
      "own" $own "ownFiles" (empty $publisher.cores | ternary dict (dict "core-cookie" "cookie"))
    ) | nindent 4 }}
  volumeClaimTemplates:
    {{- /* No version labels here: an upgrade may not change a claim's template. */}}
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $publisher.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ include "satcast.installedVolume" . | default (include "satcast.wantedVolume" .) | quote }}
---
{{ include "satcast.disruptionBudget" $self }}
{{- end }}
