{{- with .Values.networkPolicy -}}
{{- if .enabled -}}
  {{- if not .apiServerCIDRs -}}
    {{- fail "set networkPolicy.apiServerCIDRs, or the API server could not reach drainguard (docs/security.md)" -}}
  {{- end -}}
  {{- $policy := include "drainguard.read" (list $ "components/network-policy.yaml") | fromJsonArray | first -}}

  {{- $webhook := first $policy.spec.ingress -}}
  {{- $callers := list -}}
  {{- range .apiServerCIDRs -}}
    {{- $callers = append $callers (dict "ipBlock" (dict "cidr" .)) -}}
  {{- end -}}
  {{- $_ := set $webhook "from" (concat $callers (rest $webhook.from)) -}}

  {{- $scraper := first (last $policy.spec.ingress).from -}}
  {{- $_ := set $scraper.namespaceSelector.matchLabels "kubernetes.io/metadata.name" .monitoringNamespace -}}
{{ toYaml $policy }}
{{- end -}}
{{- end -}}
