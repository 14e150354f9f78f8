{{- if .Values.serviceMonitor.enabled -}}
{{- $metadata := dict "labels" .Values.serviceMonitor.labels -}}
{{ include "drainguard.print" (list $ "components/service-monitor/service-monitor.yaml" $metadata) }}
{{ include "drainguard.print" (list $ "components/service-monitor/alerts.yaml" $metadata) }}
{{- end -}}
