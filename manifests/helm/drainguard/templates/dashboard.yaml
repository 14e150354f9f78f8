{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: drainguard-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: drainguard
    grafana_dashboard: "1"
data:
  drainguard.json: {{ .Files.Get "copies/components/drainguard.json" | toJson }}
{{- end -}}
