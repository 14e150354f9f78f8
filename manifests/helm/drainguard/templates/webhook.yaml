{{- $registration := include "drainguard.read" (list $ "base/webhook.yaml") | fromJsonArray | first -}}

{{- if eq .Values.tls.source "cert-manager" -}}
  {{- $source := printf "%s/drainguard-serving" .Release.Namespace -}}
  {{- $_ := merge $registration.metadata (dict "annotations" (dict "cert-manager.io/inject-ca-from" $source)) -}}
{{- end -}}

{{- if .Values.failClosed.enabled -}}
  {{- $others := first $registration.webhooks -}}
  {{- $own := set (deepCopy $others) "name" "own-eviction.drainguard.dev" -}}
  {{- range $operator, $webhook := dict "In" $own "NotIn" $others -}}
    {{- $term := dict "key" "kubernetes.io/metadata.name" "operator" $operator "values" (list $.Release.Namespace) -}}
    {{- $_ := set $webhook "namespaceSelector" (dict "matchExpressions" (list $term)) -}}
  {{- end -}}
  {{- $_ := set $others "failurePolicy" "Fail" -}}
  {{- $_ := set $registration "webhooks" (append $registration.webhooks $own) -}}
{{- end -}}

{{ toYaml $registration }}
