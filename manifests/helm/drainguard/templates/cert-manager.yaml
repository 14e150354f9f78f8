{{- if eq .Values.tls.source "cert-manager" -}}
{{ include "drainguard.print" (list $ "cert-manager/certificates.yaml" dict) }}
{{- end -}}
