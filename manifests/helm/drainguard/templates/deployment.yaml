{{- $deployment := include "drainguard.read" (list $ "base/deployment.yaml") | fromJsonArray | first -}}
{{- $pod := $deployment.spec.template.spec -}}
{{- $container := first $pod.containers -}}

{{- $_ := set $container "image" (include "drainguard.image" .) -}}
{{- range .Values.image.pullSecrets -}}
  {{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) -}}
{{- end -}}

{{- $_ := set $deployment.spec "replicas" .Values.replicas -}}
{{- $_ := mergeOverwrite $container.resources .Values.resources -}}
{{- with .Values.priorityClassName -}}{{- $_ := set $pod "priorityClassName" . -}}{{- end -}}
{{- with .Values.nodeSelector -}}{{- $_ := set $pod "nodeSelector" . -}}{{- end -}}
{{- with .Values.tolerations -}}{{- $_ := set $pod "tolerations" . -}}{{- end -}}
{{- with .Values.topologySpreadConstraints -}}{{- $_ := set $pod "topologySpreadConstraints" . -}}{{- end -}}
{{- range $key, $value := .Values.affinity -}}{{- $_ := set $pod.affinity $key $value -}}{{- end -}}
{{- range $key, $value := .Values.securityContext -}}
  {{- $_ := set $container.securityContext $key $value -}}
{{- end -}}

{{- $metadata := $deployment.spec.template.metadata -}}
{{- $_ := merge $metadata.labels .Values.podLabels -}}
{{- with .Values.podAnnotations -}}{{- $_ := set $metadata "annotations" . -}}{{- end -}}

{{- $ports := dict "webhook" (int .Values.port) "ops" (int .Values.opsPort) -}}
{{- if eq $ports.webhook $ports.ops -}}{{- fail "port and opsPort must differ" -}}{{- end -}}
{{- if .Values.hostNetwork -}}
  {{- if has 10250 (values $ports) -}}
    {{- fail "with hostNetwork, port 10250 is the kubelet's: choose another" -}}
  {{- end -}}
  {{- $_ := set $pod "hostNetwork" true -}}
  {{- $_ := set $pod "dnsPolicy" "ClusterFirstWithHostNet" -}}
  {{- /* Two pods cannot share a node's port, so without a spare node an old one must go first. */ -}}
  {{- if gt (int .Values.replicas) 1 -}}
    {{- $_ := set $deployment.spec.strategy.rollingUpdate "maxUnavailable" 1 -}}
  {{- end -}}
{{- end -}}

{{- $args := $container.args -}}
{{- range $container.ports -}}
  {{- $port := get $ports .name -}}
  {{- if ne $port (int .containerPort) -}}
    {{- $_ := set . "containerPort" $port -}}
    {{- $flag := get (dict "webhook" "listen" "ops" "ops-listen") .name -}}
    {{- $args = append $args (printf "--%s=0.0.0.0:%d" $flag $port) -}}
  {{- end -}}
{{- end -}}
{{- if ne .Values.defaultMode "Enforce" -}}
  {{- $args = append $args (printf "--default-mode=%s" .Values.defaultMode) -}}
{{- end -}}
{{- $volumes := list -}}
{{- if ne .Release.Namespace "drainguard" -}}
  {{- $args = append $args (printf "--namespace=%s" .Release.Namespace) -}}
{{- end -}}
{{- if ne .Values.tls.source "self" -}}
  {{- $args = concat $args (list "--tls-cert=/etc/drainguard/serving/tls.crt" "--tls-key=/etc/drainguard/serving/tls.key") -}}
  {{- $volumes = prepend $volumes (dict "name" "serving" "secret" (dict "secretName" "drainguard-serving")) -}}
{{- end -}}
{{- if .Values.clientCA.enabled -}}
  {{- $args = append $args "--client-ca=/etc/drainguard/client-ca/ca.crt" -}}
  {{- $volumes = prepend $volumes (dict "name" "client-ca" "configMap" (dict "name" "drainguard-client-ca")) -}}
{{- end -}}
{{- $_ := set $container "args" $args -}}
{{- range $volumes -}}
  {{- $mount := dict "name" .name "mountPath" (printf "/etc/drainguard/%s" .name) "readOnly" true -}}
  {{- $_ := set $container "volumeMounts" (append ($container.volumeMounts | default list) $mount) -}}
  {{- $_ := set $pod "volumes" (append ($pod.volumes | default list) .) -}}
{{- end -}}

{{ toYaml $deployment }}
