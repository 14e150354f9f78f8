{{/*
copies/ holds the kustomize files, as manifests/helm/sync wrote them. Each template reads one and
changes what the values ask for.
*/}}

{{/* The objects of one copied file, in the release's namespace, as a JSON list. Takes (list $ path). */}}
{{- define "drainguard.read" -}}
  {{- $root := first . -}}
  {{- $path := printf "copies/%s" (last .) -}}
  {{- $namespace := $root.Release.Namespace -}}
  {{- $text := $root.Files.Get $path
    | required (printf "%s is missing: run manifests/helm/sync" $path)
    | replace "namespace: drainguard\n" (printf "namespace: %q\n" $namespace)
    | replace "system:serviceaccount:drainguard:" (printf "system:serviceaccount:%s:" $namespace)
    | replace "drainguard.drainguard.svc" (printf "drainguard.%s.svc" $namespace) -}}
  {{- $objects := list -}}
  {{- range regexSplit "(?m)^---$" $text -1 -}}
    {{- with fromYaml . -}}
      {{- $_ := merge .metadata (dict "labels" (dict "app.kubernetes.io/name" "drainguard")) -}}
      {{- $objects = append $objects . -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $objects -}}
{{- end -}}

{{/* Prints the objects of one copied file. Takes (list $ path metadata), and adds the metadata to each. */}}
{{- define "drainguard.print" -}}
  {{- $metadata := last . -}}
  {{- range include "drainguard.read" (initial .) | fromJsonArray -}}
    {{- $_ := merge .metadata (deepCopy $metadata) }}
---
{{ toYaml . }}
  {{- end -}}
{{- end -}}

{{- define "drainguard.image" -}}
  {{- $repository := required "set image.repository to the image that you pushed (docs/install.md)" .Values.image.repository -}}
  {{- printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) -}}
{{- end -}}
