{{- if (.Values.signIn).url }}
{{- $operator := include "mcp-operator.name" . }}
{{- $name := print $operator "-sign-in" }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "mcp-operator.signInMetadata" . | nindent 2 }}
{{- $own := list
  (dict "apiGroups" (list "mcp-operator.dev") "resources" (list "mcppeople") "verbs" (list "get" "list" "watch" "create" "update" "delete"))
  (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (print $name "-keys")) "verbs" (list "get" "create" "patch" "update"))
  (dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list $name) "verbs" (list "create" "patch")) }}
{{- include "mcp-operator.grant" (list . $name $name .Release.Namespace $own) }}
{{- $servers := list (dict "apiGroups" (list "mcp-operator.dev") "resources" (list "mcpservers" "mcpgateways") "verbs" (list "list" "watch")) }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "mcp-operator.grant" (list $ (print $name "-servers") $name . $servers) }}
{{- end }}
{{- /* The operator copies the public keys into policies. */}}
{{- $published := list (dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list $name) "verbs" (list "list" "watch")) }}
{{- include "mcp-operator.grant" (list . (print $name "-published") $operator .Release.Namespace $published) }}
{{- end }}
