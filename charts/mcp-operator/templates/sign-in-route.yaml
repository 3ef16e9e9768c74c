{{- if and (.Values.signIn).url (.Values.signIn).expose }}
{{- $expose := .Values.signIn.expose }}
{{- $tls := .Values.signIn.tls.secretName }}
{{- $host := (urlParse .Values.signIn.url).hostname | lower }}
{{- $metadata := include "mcp-operator.signInMetadata" . | fromYaml }}
{{- $port := empty $tls | ternary 80 443 }}
{{- $annotations := deepCopy ($expose.annotations | default dict) }}
{{- if eq (hasKey $expose "ingress") (not (empty $expose.parentRefs)) }}
{{- fail "Give signIn.expose either parentRefs, for an HTTPRoute, or ingress" }}
{{- else if $expose.parentRefs }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {{- set $metadata "annotations" $annotations | toYaml | nindent 2 }}
spec:
  parentRefs: {{- toYaml $expose.parentRefs | nindent 4 }}
  hostnames: [{{ quote $host }}]
  rules:
    - backendRefs: [{name: {{ $metadata.name }}, port: {{ $port }}}]
{{- else }}
{{- if not (or $expose.ingress.tlsSecretName $expose.ingress.tlsTerminatedElsewhere) }}
{{- fail "Tokens must not travel in the clear: set signIn.expose.ingress.tlsSecretName, or tlsTerminatedElsewhere: true" }}
{{- end }}
{{- /* A response may set two cookies of 4 KiB, which is more than ingress-nginx takes by default. */}}
{{- $nginx := dict "nginx.ingress.kubernetes.io/proxy-buffer-size" "16k" "nginx.ingress.kubernetes.io/backend-protocol" (empty $tls | ternary "HTTP" "HTTPS") }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- set $metadata "annotations" (merge $annotations $nginx) | toYaml | nindent 2 }}
spec:
  {{- with $expose.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $expose.ingress.tlsSecretName }}
  tls: [{hosts: [{{ quote $host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ $metadata.name }}, port: {number: {{ $port }}}}}}
{{- end }}
{{- end }}
