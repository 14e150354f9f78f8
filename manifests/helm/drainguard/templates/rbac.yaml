{{- range include "drainguard.read" (list $ "base/rbac.yaml") | fromJsonArray -}}
  {{- if and (eq .kind "Role") (not $.Values.backstop.enabled) -}}
    {{- $rules := list -}}
    {{- range .rules -}}
      {{- if not (has "backstop" .resources) -}}{{- $rules = append $rules . -}}{{- end -}}
    {{- end -}}
    {{- $_ := set . "rules" $rules -}}
  {{- end }}
---
{{ toYaml . }}
{{- end -}}
