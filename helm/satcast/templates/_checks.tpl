{{/* Refuses combinations of values that values.schema.json cannot explain. */}}
{{- define "satcast.checkValues" -}}
{{- $name := include "satcast.fullname" . }}
{{- /* A StatefulSet's name may have 52 characters, and the longest ends in -publisher. */}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,41}$" $name) }}
{{- fail (printf "%q cannot start the names of Services and StatefulSets: set fullnameOverride to at most 42 lower-case letters, digits and hyphens, starting with a letter" $name) }}
{{- end }}

{{- with .Values }}
{{- if eq .publisher.enabled .relay.enabled }}
{{- fail "set exactly one of publisher.enabled (for the hub) and relay.enabled (for an edge region)" }}
{{- end }}
{{- if .relay.enabled }}
{{- if not .relay.upstream }}
{{- fail "relay.enabled needs relay.upstream, the URLs of the hub's leaf Services" }}
{{- end }}
{{- if not .bus.existingSecret }}
{{- fail "relay.enabled needs bus.existingSecret, with the hub's bus token: a generated one would not match" }}
{{- end }}
{{- if .publisher.leaf.enabled }}
{{- fail "publisher.leaf.enabled belongs in the hub: relays cannot follow another region's relays" }}
{{- end }}
{{- else if .relay.upstream }}
{{- fail "relay.upstream is set, but this release is a hub: set relay.enabled=true and publisher.enabled=false" }}
{{- end }}

{{- if and (.publisher.addressIndex).enabled (not .publisher.enabled) }}
{{- fail "publisher.addressIndex belongs in the hub: an edge region uses the hub's index" }}
{{- end }}

{{- $core := .publisher.core | default dict }}
{{- if and (or $core.url .publisher.cores) (not .publisher.enabled) }}
{{- fail "publisher.core belongs in the hub: an edge region follows the hub" }}
{{- else if and .publisher.cores (or $core.url $core.existingSecret $core.zmq) }}
{{- fail "set only one of publisher.core, which all publishers share, and publisher.cores, which has one for each" }}
{{- else if and $core.url (not $core.existingSecret) }}
{{- fail "publisher.core.url needs publisher.core.existingSecret, a Secret with the keys user and password" }}
{{- else if and (not $core.url) (or $core.existingSecret $core.zmq) }}
{{- fail "publisher.core has settings but no url" }}
{{- end }}

{{- if .publisher.enabled }}
{{- include "satcast.checkPublishers" $ }}
{{- else if or (.publisher.peers).enabled (include "satcast.zmqPorts" $ | fromYaml) }}
{{- fail "publisher.zmq and publisher.peers belong in the hub: an edge region has no publisher" }}
{{- end }}

{{- if and (ne .redis.mode "external") (or .redis.caSecret .redis.clientCertSecret) }}
{{- fail "redis.caSecret and redis.clientCertSecret need redis.mode=external" }}
{{- end }}
{{- if and (eq .redis.mode "external") (not .redis.existingSecret) }}
{{- fail "redis.mode=external needs redis.existingSecret, a Secret with the key url" }}
{{- end }}
{{- if and (.database).existingSecret (not .keeper) }}
{{- fail "database.existingSecret needs the keeper's values, which --reuse-values leaves out: use --reset-then-reuse-values" }}
{{- end }}
{{- if and (.keeper).options (not (.database).existingSecret) }}
{{- fail "keeper.options is set, but keepers run only with database.existingSecret" }}
{{- end }}
{{- if and .gateway.auth.existingSecret (not .gateway.auth.enabled) }}
{{- fail "gateway.auth.existingSecret is set, but gateway.auth.enabled=false would admit everyone" }}
{{- end }}

{{- if .gateway.autoscaling.enabled }}
{{- if gt (int .gateway.replicas) (int .gateway.autoscaling.maxReplicas) }}
{{- fail "gateway.replicas is above gateway.autoscaling.maxReplicas" }}
{{- end }}
{{- $resources := .gateway.resources | default dict }}
{{- if not (or ($resources.requests).cpu ($resources.limits).cpu) }}
{{- fail "gateway.autoscaling needs gateway.resources.requests.cpu, against which it measures use" }}
{{- end }}
{{- end }}

{{- range $path, $service := dict "gateway.service" .gateway.service "publisher.leaf.service" .publisher.leaf.service "publisher.zmq.service" (.publisher.zmq).service "publisher.peers.service" (.publisher.peers).service }}
{{- if and ($service).loadBalancerSourceRanges (ne $service.type "LoadBalancer") }}
{{- fail (printf "%s.loadBalancerSourceRanges needs %s.type=LoadBalancer" $path $path) }}
{{- end }}
{{- end }}
{{- range $kind, $ingress := pick .ingress "grpc" "http" }}
{{- if and (or $ingress.tlsSecret $ingress.annotations) (not $ingress.host) }}
{{- fail (printf "ingress.%s has settings but no host" $kind) }}
{{- end }}
{{- end }}
{{- if and .monitoring.prometheusRule.enabled (not .monitoring.serviceMonitor.enabled) }}
{{- fail "monitoring.prometheusRule needs monitoring.serviceMonitor, whose labels the rules select" }}
{{- end }}
{{- end }}
{{- end }}

{{- define "satcast.checkPublishers" -}}
{{- $publisher := .Values.publisher }}
{{- $count := include "satcast.publishers" . | int }}
{{- if and $publisher.replicas (ne (int $publisher.replicas) $count) }}
{{- fail "publisher.cores has one Core for each publisher: leave publisher.replicas empty" }}
{{- end }}
{{- if gt (len ($publisher.leaf.annotationsOfEach | default list)) $count }}
{{- fail (printf "publisher.leaf.annotationsOfEach has more entries than the %d of publisher.replicas" $count) }}
{{- end }}
{{- with include "satcast.loneReadyPublisher" . }}
{{- if ge (int .) $count }}
{{- fail (printf "this would remove %s, which is the only publisher in sync: wait until another is ready" (include "satcast.publisherPod" (list $ .))) }}
{{- end }}
{{- end }}

{{- $taken := list "7352" "7353" "7354" "7355" (include "satcast.peerPort" .) }}
{{- range $topic, $port := ($publisher.zmq).ports }}
{{- if and $port (or (has (toString (int $port)) $taken) (and (ne $topic "native") (eq (int $port) (int $publisher.zmq.ports.native)))) }}
{{- fail (printf "publisher.zmq.ports.%s is the port of another listener: only Core's topics can share one" $topic) }}
{{- end }}
{{- end }}

{{- if include "satcast.followsCore" . }}
{{- if ($publisher.peers).enabled }}
{{- fail "publisher.peers is for the embedded node, which does not run beside Bitcoin Core" }}
{{- end }}
{{- /* The options that the binary refuses beside Core, each with the value that it lets pass. */}}
{{- $refused := list }}
{{- range $name, $harmless := dict
  "txindex" "" "loadblock" "" "maxmempool" "300" "mempoolexpiry" "336" "acceptnonstdtxn" "" "connect" "0" "addnode" "" "listen" ""
  "externalip" "" "maxconnections" "125" "bantime" "86400" "whitelist" "" "assumevalid" "" "minimumchainwork" "" "signetchallenge" ""
}}
{{- $passes := has $name (list "txindex" "acceptnonstdtxn") | ternary (list "false" "0" "no") (list "" $harmless) }}
{{- $value := index ($publisher.options | default dict) $name }}
{{- range kindIs "slice" $value | ternary $value (list $value) }}
{{- if not (or (kindIs "invalid" .) (has (include "satcast.text" .) $passes)) }}
{{- $refused = append $refused $name }}
{{- end }}
{{- end }}
{{- end }}
{{- with $refused }}
{{- fail (printf "publisher.options has %s for the embedded node, which does not run beside Bitcoin Core: configure Core instead" (uniq . | join ", ")) }}
{{- end }}
{{- end }}
{{- end }}

{{/*
Refuses options and variables that would show a secret, or that would fight the chart's own.
It takes a role's values and the dict of satcast.rolePod.
*/}}
{{- define "satcast.checkOverrides" -}}
{{- $values := first . }}
{{- $role := last . }}
{{- $taken := concat (keys $role.secrets) (keys $role.env) }}
{{- range keys $role.options }}
{{- $taken = append $taken (include "satcast.variable" .) }}
{{- end }}
{{- range $name, $value := $values.options }}
{{- if has $name (list "bus-token" "bus-second-token" "rpcpassword" "core-password" "redis" "database") }}
{{- fail (printf "%s.options.%s would put a secret on the command line: use an existingSecret" $role.component $name) }}
{{- else if has (include "satcast.variable" $name) $taken }}
{{- fail (printf "%s.options.%s is set by the chart: see values.yaml for the value behind it" $role.component $name) }}
{{- else if and (hasKey ($values.env | default dict) (include "satcast.variable" $name)) (not (kindIs "invalid" $value)) }}
{{- fail (printf "%s.env.%s would lose to %s.options.%s: set only the option" $role.component (include "satcast.variable" $name) $role.component $name) }}
{{- end }}
{{- end }}
{{- range $name, $_ := $values.env }}
{{- if has $name $taken }}
{{- fail (printf "%s.env.%s is set by the chart: see values.yaml for the value behind it" $role.component $name) }}
{{- end }}
{{- end }}
{{- end }}

{{/* An option's name in the environment. */}}
{{- define "satcast.variable" -}}
SATCAST_{{ upper . | replace "-" "_" }}
{{- end }}
