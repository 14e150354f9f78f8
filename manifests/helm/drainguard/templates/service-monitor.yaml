{{- if .Values.serviceMonitor.enabled -}}
{{- $metadata := dict "labels" .Values.serviceMonitor.labels -}}
{{ include "drainguard.print" (list $ "components/service-monitor.yaml" $metadata) }}
{{ include "drainguard.print" (list $ "components/alerts.yaml" $metadata) }}
{{- end -}}
