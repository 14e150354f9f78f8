{{- /* The files of the base that are used as they are. Helm makes the namespace itself. */ -}}
{{- $files := (.Files.Get "copies/base/kustomization.yaml" | fromYaml).resources | default list -}}
{{- if ne .Values.tls.source "self" -}}
  {{- $files = without $files "rbac-tls.yaml" -}}
{{- end -}}
{{- if not .Values.backstop.enabled -}}
  {{- $files = without $files "backstop.yaml" -}}
{{- end -}}
{{- range without $files "namespace.yaml" "crds.yaml" "rbac.yaml" "deployment.yaml" "webhook.yaml" }}
{{ include "drainguard.print" (list $ (printf "base/%s" .) dict) }}
{{- end -}}
