apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "mcp-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "mcp-operator.labels" . | nindent 4 }}
spec:
  # Two versions must not write at once. Servers keep serving while no operator runs.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "mcp-operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "mcp-operator.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "mcp-operator.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "mcp-operator.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - {{ print "--adapter-image=" (include "mcp-operator.image" .) | quote }}
            - --adapter-pull-policy={{ .Values.image.pullPolicy }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
