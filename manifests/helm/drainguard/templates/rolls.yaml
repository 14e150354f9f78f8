{{- $namespace := printf "%s-rolls" .Release.Namespace -}}
{{- if .Values.rolls -}}
{{- range include "drainguard.read" (list $ "rolls/access.yaml") | replace "drainguard-rolls" $namespace | fromJsonArray }}
---
{{ toYaml . }}
{{- end -}}
{{- end -}}

{{- range $name, $roll := .Values.rolls -}}
{{- $job := $roll.job | default "reboot" -}}
{{- if kindIs "string" $job -}}
  {{- $job = $.Files.Get (printf "copies/rolls/%s.yaml" $job) | fromYaml -}}
{{- end -}}
{{- with $roll.jobImage -}}
  {{- $_ := set (first $job.spec.template.spec.containers) "image" . -}}
{{- end -}}
{{- range $.Values.image.pullSecrets -}}
  {{- $pod := $job.spec.template.spec -}}
  {{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .) | uniq) -}}
{{- end -}}

{{- $args := list "drain" "--yes" "--reboot" "--job=/roll/job.yaml" -}}
{{- $revision := $roll.revision | default (ternary (printf "%s-%%G-%%V" $name) "" (empty $roll.condition)) -}}
{{- $prometheus := $roll.prometheus | default dict -}}
{{- $flags := dict
  "selector" ($roll.selector | default "kubernetes.io/os=linux")
  "revision" $revision
  "condition" $roll.condition
  "window" $roll.window
  "soak" $roll.soak
  "timeout" $roll.timeout
  "max-parallel" $roll.maxParallel
  "prometheus" $prometheus.url -}}
{{- range $flag, $value := $flags -}}
  {{- with $value -}}{{- $args = append $args (printf "--%s=%v" $flag .) -}}{{- end -}}
{{- end -}}
{{- $switches := dict
  "accept-downtime" $roll.acceptDowntime
  "delete-emptydir-data" $roll.deleteEmptyDirData
  "skip-blocked" $roll.skipBlocked -}}
{{- range $flag, $isOn := $switches -}}
  {{- if $isOn -}}{{- $args = append $args (printf "--%s" $flag) -}}{{- end -}}
{{- end -}}
{{- range $roll.gateQueries -}}
  {{- $args = append $args (printf "--gate-query=%s" .) -}}
{{- end -}}

{{- $files := dict "job.yaml" (toYaml $job) -}}
{{- $sources := list (dict "configMap" (dict "name" $name)) -}}
{{- with $prometheus.ca -}}
  {{- $_ := set $files "ca.crt" . -}}
  {{- $args = append $args "--prometheus-ca-file=/roll/ca.crt" -}}
{{- end -}}
{{- with $prometheus.tokenSecret -}}
  {{- $sources = append $sources (dict "secret" (dict "name" . "items" (list (dict "key" "token" "path" "token")))) -}}
  {{- $args = append $args "--prometheus-token-file=/roll/token" -}}
{{- end -}}

{{- $cron := include "drainguard.read" (list $ "rolls/cronjob.yaml") | fromJsonArray | first -}}
{{- $_ := set $cron.metadata "name" $name -}}
{{- $_ := set $cron.metadata "namespace" $namespace -}}
{{- $_ := set $cron.spec "schedule" $roll.schedule -}}
{{- $_ := set $cron.spec "timeZone" ($roll.timeZone | default $cron.spec.timeZone) -}}
{{- $_ := set $cron.spec "suspend" ($roll.suspend | default false) -}}
{{- $pod := $cron.spec.jobTemplate.spec.template.spec -}}
{{- $_ := set $pod "volumes" (list (dict "name" "roll" "projected" (dict "sources" $sources))) -}}
{{- $_ := set $pod "tolerations" (concat $pod.tolerations $.Values.tolerations) -}}
{{- with $.Values.nodeSelector -}}{{- $_ := set $pod "nodeSelector" . -}}{{- end -}}
{{- range $.Values.image.pullSecrets -}}
  {{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) -}}
{{- end -}}
{{- $_ := set (first $pod.containers) "image" (include "drainguard.image" $) -}}
{{- $_ := set (first $pod.containers) "args" (concat $args ($roll.args | default list)) }}
---
{{ toYaml (dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" $cron.metadata "data" $files) }}
---
{{ toYaml $cron }}
{{- end -}}
