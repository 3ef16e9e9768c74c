{{- if (.Values.signIn).url }}
{{- $signIn := .Values.signIn }}
{{- $name := print (include "mcp-operator.name" .) "-sign-in" }}
{{- $_ := required "The defaults of signIn are missing: upgrade with --reset-then-reuse-values in place of --reuse-values" $signIn.lifetimes }}
{{- $_ := required "Set signIn.provider.issuer to the URL of your identity provider" $signIn.provider.issuer }}
{{- $_ := required "Set signIn.provider.clientId to the application that you registered there" $signIn.provider.clientId }}
{{- $secrets := list $signIn.provider.secretName }}
{{- range $signIn.services }}
{{- $secrets = append $secrets (.oauth).secretName }}
{{- end }}
{{- $secrets = compact $secrets | uniq }}
{{- $tls := $signIn.tls.secretName }}
{{- /* Adapters come with mutual TLS of their own. */}}
{{- $meshes := dict "traffic.sidecar.istio.io/excludeInboundPorts" "7782" "config.linkerd.io/skip-inbound-ports" "7782" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "mcp-operator.signInMetadata" . | nindent 2 }}
spec:
  replicas: {{ $signIn.replicas }}
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  selector:
    matchLabels: {{- include "mcp-operator.signInSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "mcp-operator.signInMetadata" . | fromYaml).labels .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (deepCopy (.Values.podAnnotations | default dict)) $meshes | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: 40
      {{- include "mcp-operator.pod" (list . (include "mcp-operator.signInSelector" .)) | nindent 6 }}
      {{- $volumes := .Values.extraVolumes | default list }}
      {{- $mounts := .Values.extraVolumeMounts | default list }}
      {{- range $index, $secret := $secrets }}
      {{- $volumes = append $volumes (dict "name" (print "client-" $index) "secret" (dict "secretName" $secret "items" (list (dict "key" "clientSecret" "path" "clientSecret")))) }}
      {{- $mounts = append $mounts (dict "name" (print "client-" $index) "mountPath" (print "/secrets/" $secret) "readOnly" true) }}
      {{- end }}
      {{- with $tls }}
      {{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" .)) }}
      {{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/tls" "readOnly" true) }}
      {{- end }}
      volumes: {{- toYaml $volumes | nindent 8 }}
      containers:
        - name: sign-in
          args:
            - sign-in
            - --name={{ $name }}
            - --listen=[::]:7780
            - --admin-listen=[::]:7781
            - --peer-listen=[::]:7782
            - --peer-address={{ $name }}.{{ .Release.Namespace }}.svc:7782
            - --drain-delay=5s
            {{- if $tls }}
            - --tls=/tls
            {{- end }}
            {{- with .Values.watchNamespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
            {{- with (.Values.remotes).internal }}
            - {{ print "--internal-remotes=" (join "," .) | quote }}
            {{- end }}
          env:
            {{- /* Kubernetes would take $(NAME) for a variable, and $$ for one sign. */}}
            - name: MCP_SIGN_IN_SETTINGS
              value: {{ pick $signIn "url" "provider" "clients" "lifetimes" "services" | toJson | replace "$" "$$" | quote }}
            {{- include "mcp-operator.env" (list . dict) | nindent 12 }}
          volumeMounts: {{- toYaml $mounts | nindent 12 }}
          ports:
            - {name: public, containerPort: 7780}
            - {name: admin, containerPort: 7781}
            - {name: peers, containerPort: 7782}
          resources: {{- toYaml $signIn.resources | nindent 12 }}
          {{- include "mcp-operator.container" . | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "mcp-operator.signInMetadata" . | nindent 2 }}
spec:
  selector: {{- include "mcp-operator.signInSelector" . | nindent 4 }}
  ipFamilyPolicy: PreferDualStack
  ports:
    {{- $scheme := empty $tls | ternary "http" "https" }}
    - {name: {{ $scheme }}, port: {{ empty $tls | ternary 80 443 }}, targetPort: public, appProtocol: {{ $scheme }}}
    - {name: peers, port: 7782, appProtocol: tcp}
{{- if gt (int $signIn.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "mcp-operator.signInMetadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "mcp-operator.signInSelector" . | nindent 6 }}
{{- end }}
{{- if (.Values.networkPolicy).operator }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "mcp-operator.signInMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "mcp-operator.signInSelector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        {{- range concat (list 7780 7781 7782) (.Values.networkPolicy.meshPorts | default list) }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
  egress: [{}]
{{- end }}
{{- end }}
