{{- /* A template, because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- if .Values.crds.install }}
{{- range list "mcpservers" "mcpgateways" (empty (.Values.signIn).url | ternary "" "mcppeople") | compact }}
{{- $crd := printf "files/%s.yaml" . | $.Files.Get | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $crd.metadata "labels" (include "mcp-operator.labels" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
