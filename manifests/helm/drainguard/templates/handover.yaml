{{- if .Values.handover.enabled -}}
{{- range (.Files.Get "copies/handover/kustomization.yaml" | fromYaml).resources }}
{{ include "drainguard.print" (list $ (printf "handover/%s" .) dict) }}
{{- end -}}
{{- end -}}
