{{- /* With watchNamespaces there may be other installations, so a query is narrowed to this one's. */}}
{{- define "mcp-operator.narrowed" -}}
{{- $root := first . }}
{{- $query := last . }}
{{- with $root.Values.watchNamespaces }}
{{- $query = printf "$0{namespace=~%q}" (join "|" .) | regexReplaceAll `mcp_(adapter|operator_server)_\w+` $query }}
{{- $query = printf "$0{namespace=%q}" $root.Release.Namespace | regexReplaceAll `mcp_(operator_(leader|reconcile|watch|sign_in)|sign_in)\w*` $query }}
{{- $query = replace "}{" ", " $query }}
{{- end }}
{{- $query }}
{{- end }}

{{- if .Values.monitoring.enabled }}
{{- $monitoring := .Values.monitoring }}
{{- $source := .Files.Get "files/alerts.yaml" | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "mcp-operator.monitoringMetadata" (list . "") | nindent 2 }}
spec:
  groups:
    - name: mcp-operator
      rules:
        {{- range $source.records }}
        - record: {{ .record }}
          expr: |- {{- include "mcp-operator.narrowed" (list $ .expr) | nindent 12 }}
        {{- end }}
        {{- range $name, $values := $monitoring.alerts }}
        {{- $alert := index $source.alerts $name | required (printf "monitoring.alerts.%s is no alert: use one of %s" $name (keys $source.alerts | sortAlpha | join ", ")) }}
        {{- if dig "enabled" true $values }}
        {{- $query := replace "<objective>" (toString $monitoring.objective) $alert.expr }}
        {{- $description := $alert.description }}
        {{- range $key, $value := $values }}
        {{- $place := printf "<%s>" $key }}
        {{- if not (or (has $key (list "enabled" "severity" "for")) (contains $place $query)) }}
        {{- fail (printf "monitoring.alerts.%s has no value %s: see the chart's values.yaml" $name $key) }}
        {{- end }}
        {{- $query = replace $place (toString $value) $query }}
        {{- $description = replace $place (toString $value) $description }}
        {{- end }}
        {{- if regexMatch "^MCP(Server|Gateway)" $name }}
        {{- $query = printf "(\n%s\n) unless on (namespace, server) mcp_server:active == 0" (indent 2 $query) }}
        {{- end }}
        - alert: {{ $name }}
          expr: |- {{- include "mcp-operator.narrowed" (list $ $query) | nindent 12 }}
          for: {{ $values.for }}
          labels: {{- merge (dict "severity" $values.severity) $monitoring.alertLabels | toYaml | nindent 12 }}
          annotations:
            summary: {{ quote $alert.summary }}
            description: {{ quote $description }}
            runbook_url: {{ printf "%s#%s" $monitoring.runbookUrl (lower $name) | quote }}
        {{- end }}
        {{- end }}
{{- end }}
