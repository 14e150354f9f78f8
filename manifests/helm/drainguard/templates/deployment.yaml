{{- $deployment := include "drainguard.read" (list $ "base/deployment.yaml") | fromJsonArray | first -}}
{{- $pod := $deployment.spec.template.spec -}}
{{- $container := first $pod.containers -}}

{{- $repository := required "set image.repository to the image that you pushed (docs/install.md)" .Values.image.repository -}}
{{- $_ := set $container "image" (printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion)) -}}
{{- range .Values.image.pullSecrets -}}
  {{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) -}}
{{- end -}}

{{- $_ := set $deployment.spec "replicas" .Values.replicas -}}
{{- $_ := mergeOverwrite $container.resources .Values.resources -}}
{{- with .Values.priorityClassName -}}{{- $_ := set $pod "priorityClassName" . -}}{{- end -}}
{{- with .Values.nodeSelector -}}{{- $_ := set $pod "nodeSelector" . -}}{{- end -}}
{{- with .Values.tolerations -}}{{- $_ := set $pod "tolerations" . -}}{{- end -}}

{{- $args := $container.args -}}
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
