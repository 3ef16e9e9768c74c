# Made by monitoring/print-rules, from the chart's files/alerts.yaml and its values.
groups:
  - name: mcp-operator
    rules:
      - record: mcp_server:active
        expr: |-
          max by (namespace, server) (mcp_operator_server_active)
          or 1 - min by (namespace, server) (mcp_adapter_disabled)
      - alert: MCPGatewayMemberDown
        expr: |-
          (
            min by (namespace, server, member) (mcp_adapter_member_up) == 0
            or on (namespace, server) max by (namespace, server) (mcp_operator_server_condition{condition="MembersReady"}) == 0
          ) unless on (namespace, server) mcp_server:active == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "An MCP gateway's clients lack a member's tools."
          description: "{{ $labels.namespace }}/{{ $labels.server }} cannot use {{ or $labels.member \"some of its members\" }}."
          runbook_url: "docs/runbooks.md#mcpgatewaymemberdown"
      - alert: MCPOperatorDown
        expr: |-
          absent(mcp_operator_leader == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No replica of mcp-operator is leading."
          description: "MCP servers keep serving, but no change takes effect, a revocation included."
          runbook_url: "docs/runbooks.md#mcpoperatordown"
      - alert: MCPOperatorReconcileFailing
        expr: |-
          sum by (namespace) (increase(mcp_operator_reconcile_errors_total[5m])) >= 3
          or sum by (namespace) (increase(mcp_operator_reconciles_total[5m])) == 0
            and on (namespace) mcp_operator_leader == 1
            and on () mcp_operator_server_active
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "mcp-operator fails to reconcile."
          description: "In namespace {{ $labels.namespace }}, the operator's passes fail, so some MCP servers do not follow their spec."
          runbook_url: "docs/runbooks.md#mcpoperatorreconcilefailing"
      - alert: MCPOperatorWatchFailing
        expr: |-
          sum by (namespace) (increase(mcp_operator_watch_failures_total[5m])) >= 3
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "mcp-operator cannot watch the cluster."
          description: "In namespace {{ $labels.namespace }}, the operator's lists and watches fail, so it may not see changes."
          runbook_url: "docs/runbooks.md#mcpoperatorwatchfailing"
      - alert: MCPServerAtMaxReplicas
        expr: |-
          (
            max by (namespace, server) (mcp_operator_server_at_max_replicas) == 1
          ) unless on (namespace, server) mcp_server:active == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "An MCP server cannot grow any further."
          description: "{{ $labels.namespace }}/{{ $labels.server }} has been at its maxReplicas for 15m."
          runbook_url: "docs/runbooks.md#mcpserveratmaxreplicas"
      - alert: MCPServerCanaryWaiting
        expr: |-
          (
            max by (namespace, server) (mcp_operator_server_reason{reason="CanaryWaiting"}) == 1
          ) unless on (namespace, server) mcp_server:active == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "An MCP server's canary has too few calls to be judged."
          description: "The update of {{ $labels.namespace }}/{{ $labels.server }} waits for more calls, or for someone to promote it."
          runbook_url: "docs/runbooks.md#mcpservercanarywaiting"
      - alert: MCPServerCrashLooping
        expr: |-
          (
            max by (namespace, server) (increase(mcp_adapter_server_failures_total[10m])) >= 3
          ) unless on (namespace, server) mcp_server:active == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "An MCP server keeps dying."
          description: "In one pod of {{ $labels.namespace }}/{{ $labels.server }}, the server failed {{ $value | printf \"%.0f\" }} times in 10 minutes."
          runbook_url: "docs/runbooks.md#mcpservercrashlooping"
      - alert: MCPServerErrorBudgetBurnFast
        expr: |-
          (
            sum by (namespace, server, era) (rate(mcp_adapter_faults_total[1h]))
              / sum by (namespace, server, era) (rate(mcp_adapter_call_duration_seconds_count[1h]))
              > 14.4 * (1 - 0.99)
            and sum by (namespace, server, era) (rate(mcp_adapter_faults_total[5m]))
              / sum by (namespace, server, era) (rate(mcp_adapter_call_duration_seconds_count[5m]))
              > 14.4 * (1 - 0.99)
            and sum by (namespace, server, era) (increase(mcp_adapter_faults_total[1h])) >= 5
          ) unless on (namespace, server) mcp_server:active == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "An MCP server is failing many calls."
          description: "{{ $labels.namespace }}/{{ $labels.server }} failed {{ $value | humanizePercentage }} of {{ $labels.era }} clients' calls in the last hour."
          runbook_url: "docs/runbooks.md#mcpservererrorbudgetburnfast"
      - alert: MCPServerErrorBudgetBurnSlow
        expr: |-
          (
            sum by (namespace, server, era) (rate(mcp_adapter_faults_total[6h]))
              / sum by (namespace, server, era) (rate(mcp_adapter_call_duration_seconds_count[6h]))
              > 6 * (1 - 0.99)
            and sum by (namespace, server, era) (rate(mcp_adapter_faults_total[30m]))
              / sum by (namespace, server, era) (rate(mcp_adapter_call_duration_seconds_count[30m]))
              > 6 * (1 - 0.99)
            and sum by (namespace, server, era) (increase(mcp_adapter_faults_total[6h])) >= 5
          ) unless on (namespace, server) mcp_server:active == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "An MCP server has been failing some calls for hours."
          description: "{{ $labels.namespace }}/{{ $labels.server }} failed {{ $value | humanizePercentage }} of {{ $labels.era }} clients' calls in the last 6 hours."
          runbook_url: "docs/runbooks.md#mcpservererrorbudgetburnslow"
      - alert: MCPServerLegacyClientsNearEnd
        expr: |-
          (
            max by (namespace, server) (mcp_operator_server_legacy_end_timestamp_seconds) - time() > 0 < 14 * 86400
            and sum by (namespace, server) (increase(mcp_adapter_call_duration_seconds_count{era="legacy"}[1d])) > 0
          ) unless on (namespace, server) mcp_server:active == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Legacy clients still call an MCP server that will soon refuse them."
          description: "{{ $labels.namespace }}/{{ $labels.server }} stops serving legacy clients in {{ $value | humanizeDuration }}."
          runbook_url: "docs/runbooks.md#mcpserverlegacyclientsnearend"
      - alert: MCPServerMetricsMissing
        expr: |-
          (
            max by (namespace, server) (mcp_operator_server_replicas_ready) > 0
            unless on (namespace, server) mcp_adapter_server_up
          ) unless on (namespace, server) mcp_server:active == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "An MCP server's adapters are not being scraped."
          description: "{{ $labels.namespace }}/{{ $labels.server }} has ready replicas but no metrics from them, so most of its alerts cannot fire."
          runbook_url: "docs/runbooks.md#mcpservermetricsmissing"
      - alert: MCPServerPolicyStuck
        expr: |-
          (
            max by (namespace, server) (mcp_operator_server_replicas_awaiting_policy + mcp_operator_server_generation_lag) > 0
          ) unless on (namespace, server) mcp_server:active == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "A change to an MCP server's policy is not in force."
          description: "{{ $labels.namespace }}/{{ $labels.server }} may still admit what its spec no longer allows."
          runbook_url: "docs/runbooks.md#mcpserverpolicystuck"
      - alert: MCPServerRefusalSpike
        expr: |-
          (
            sum by (namespace, server, reason) (increase(mcp_adapter_refusals_total{reason!~"busy|disabled"}[5m]))
              >= 50
              > on (namespace, server) group_left ()
                0.25 * sum by (namespace, server) (increase(mcp_adapter_call_duration_seconds_count[5m]))
          ) unless on (namespace, server) mcp_server:active == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "An MCP server is turning many requests away."
          description: "{{ $labels.namespace }}/{{ $labels.server }} refused {{ $value | printf \"%.0f\" }} requests in 5 minutes, for the reason {{ $labels.reason }}."
          runbook_url: "docs/runbooks.md#mcpserverrefusalspike"
      - alert: MCPServerReplicasShort
        expr: |-
          (
            max by (namespace, server) (mcp_operator_server_replicas_ready) > 0
            < max by (namespace, server) (mcp_operator_server_replicas_desired)
          ) unless on (namespace, server) mcp_server:active == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "An MCP server has fewer ready replicas than it should."
          description: "{{ $labels.namespace }}/{{ $labels.server }} has only {{ $value }} ready."
          runbook_url: "docs/runbooks.md#mcpserverreplicasshort"
      - alert: MCPServerRolledBack
        expr: |-
          (
            max by (namespace, server) (mcp_operator_server_condition{condition="RolledBack"}) == 1
          ) unless on (namespace, server) mcp_server:active == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "An update of an MCP server failed and was rolled back."
          description: "{{ $labels.namespace }}/{{ $labels.server }} runs an earlier revision than its spec asks for."
          runbook_url: "docs/runbooks.md#mcpserverrolledback"
      - alert: MCPServerRolloutStuck
        expr: |-
          (
            max by (namespace, server) (mcp_operator_server_condition{condition=~"Ready|RolledBack"}) == 0
            unless on (namespace, server) mcp_operator_server_reason{reason=~"Soaking|Canary|CanaryWaiting"}
          ) unless on (namespace, server) mcp_server:active == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "An MCP server is not reaching its spec."
          description: "{{ $labels.namespace }}/{{ $labels.server }} has not been Ready for 15m."
          runbook_url: "docs/runbooks.md#mcpserverrolloutstuck"
      - alert: MCPServerSaturated
        expr: |-
          (
            max by (namespace, server) (mcp_adapter_calls_in_flight / mcp_adapter_calls_in_flight_limit) > 0.8
            or max by (namespace, server) (mcp_adapter_open_streams / mcp_adapter_open_streams_limit) > 0.8
            or max by (namespace, server) (rate(mcp_adapter_refusals_total{reason="busy"}[2m])) > 0
          ) unless on (namespace, server) mcp_server:active == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A replica of an MCP server is at its limits."
          description: "A replica of {{ $labels.namespace }}/{{ $labels.server }} is close to, or refuses at, its limit of calls, streams or processes."
          runbook_url: "docs/runbooks.md#mcpserversaturated"
      - alert: MCPServerSlowCalls
        expr: |-
          (
            histogram_quantile(0.95, sum by (namespace, server, le) (rate(mcp_adapter_call_duration_seconds_bucket[10m])))
              > 30
            and sum by (namespace, server) (increase(mcp_adapter_call_duration_seconds_count[10m])) >= 5
          ) unless on (namespace, server) mcp_server:active == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "An MCP server's calls are slow."
          description: "The 0.95 quantile of the calls of {{ $labels.namespace }}/{{ $labels.server }} is {{ $value | humanizeDuration }}."
          runbook_url: "docs/runbooks.md#mcpserverslowcalls"
      - alert: MCPServerStrayStdout
        expr: |-
          (
            sum by (namespace, server) (increase(mcp_adapter_stray_lines_total[10m])) >= 1
          ) unless on (namespace, server) mcp_server:active == 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "A stdio MCP server writes other things than MCP to stdout."
          description: "{{ $labels.namespace }}/{{ $labels.server }} wrote {{ $value | printf \"%.0f\" }} lines in 10 minutes that were dropped."
          runbook_url: "docs/runbooks.md#mcpserverstraystdout"
      - alert: MCPServerToolsChanged
        expr: |-
          (
            max by (namespace, server) (mcp_operator_server_tools_drifted) == 1
          ) unless on (namespace, server) mcp_server:active == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "An MCP server's tools changed outside a rollout."
          description: "{{ $labels.namespace }}/{{ $labels.server }} lists other tools than those with which its revision passed."
          runbook_url: "docs/runbooks.md#mcpservertoolschanged"
      - alert: MCPServerUnavailable
        expr: |-
          (
            max by (namespace, server) (mcp_operator_server_condition{condition="Available"}) == 0
            and max by (namespace, server) (mcp_operator_server_revision) > 0
          ) unless on (namespace, server) mcp_server:active == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No replica of an MCP server answers."
          description: "{{ $labels.namespace }}/{{ $labels.server }} has served before, and now no replica answers MCP requests."
          runbook_url: "docs/runbooks.md#mcpserverunavailable"
      - alert: MCPServerWakeFailing
        expr: |-
          (
            sum by (namespace, server) (increase(mcp_adapter_wake_timeouts_total[10m])) >= 1
          ) unless on (namespace, server) mcp_server:active == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "A sleeping MCP server does not wake for its calls."
          description: "In 10 minutes, {{ $value | printf \"%.0f\" }} calls to {{ $labels.namespace }}/{{ $labels.server }} failed because no pod came."
          runbook_url: "docs/runbooks.md#mcpserverwakefailing"
      - alert: MCPSignInDown
        expr: |-
          max by (namespace) (mcp_operator_sign_in_installed) == 1
          unless on (namespace) mcp_sign_in_ready == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No replica of the sign-in service is ready."
          description: "In namespace {{ $labels.namespace }}, nobody can sign in or refresh a token, and no revocation takes effect. Tokens work until they expire."
          runbook_url: "docs/runbooks.md#mcpsignindown"
      - alert: MCPSignInFailing
        expr: |-
          sum by (namespace, endpoint) (increase(mcp_sign_in_requests_total{outcome="failed"}[5m])) >= 3
          > 0.1 * sum by (namespace, endpoint) (increase(mcp_sign_in_requests_total{outcome!="refused"}[5m]))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The sign-in service fails many requests."
          description: "In namespace {{ $labels.namespace }}, more than 0.1 of the requests to {{ $labels.endpoint }} fail."
          runbook_url: "docs/runbooks.md#mcpsigninfailing"
      - alert: MCPStandInDown
        expr: |-
          sum by (namespace) (max by (namespace, server) (mcp_operator_server_lacks_stand_in)) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A namespace's MCP servers cannot sleep."
          description: "In namespace {{ $labels.namespace }}, no stand-in answers for {{ $value }} servers, so they keep their pods."
          runbook_url: "docs/runbooks.md#mcpstandindown"
