{{- /* A template, because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- if .Values.crds.install }}
{{- $crd := .Files.Get "files/mcpservers.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $crd.metadata "labels" (include "mcp-operator.labels" . | fromYaml) }}
{{ toYaml $crd }}
{{- end }}
