{{- /* Not in crds/, which Helm never upgrades. Kept on uninstall, and the policy and records with them. */ -}}
{{- $keep := dict "annotations" (dict "helm.sh/resource-policy" "keep") -}}
{{ include "drainguard.print" (list $ "base/crds.yaml" $keep) }}
