# The one source of the alerts. templates/prometheusrule.yaml puts each one's values in place of
# <name>, and silences every alert about a server or a gateway that is not active. A gateway counts as a server.
# Both replicas of the operator report every server, hence `max by`.

records:
  # While the operator is down, the adapters still know that they are disabled.
  - record: mcp_server:active
    expr: |-
      max by (namespace, server) (mcp_operator_server_active)
      or 1 - min by (namespace, server) (mcp_adapter_disabled)

alerts:
  MCPServerUnavailable:
    summary: No replica of an MCP server answers.
    description: "{{ $labels.namespace }}/{{ $labels.server }} has served before, and now no replica answers MCP requests."
    expr: |-
      max by (namespace, server) (mcp_operator_server_condition{condition="Available"}) == 0
      and max by (namespace, server) (mcp_operator_server_revision) > 0

  MCPServerReplicasShort:
    summary: An MCP server has fewer ready replicas than it should.
    description: "{{ $labels.namespace }}/{{ $labels.server }} has only {{ $value }} ready."
    expr: |-
      max by (namespace, server) (mcp_operator_server_replicas_ready) > 0
      < max by (namespace, server) (mcp_operator_server_replicas_desired)

  MCPServerErrorBudgetBurnFast:
    summary: An MCP server is failing many calls.
    description: "{{ $labels.namespace }}/{{ $labels.server }} failed {{ $value | humanizePercentage }} of {{ $labels.era }} clients' calls in the last hour."
    expr: |-
      sum by (namespace, server, era) (rate(mcp_adapter_faults_total[1h]))
        / sum by (namespace, server, era) (rate(mcp_adapter_call_duration_seconds_count[1h]))
        > <burnRate> * (1 - <objective>)
      and sum by (namespace, server, era) (rate(mcp_adapter_faults_total[5m]))
        / sum by (namespace, server, era) (rate(mcp_adapter_call_duration_seconds_count[5m]))
        > <burnRate> * (1 - <objective>)
      and sum by (namespace, server, era) (increase(mcp_adapter_faults_total[1h])) >= <minFaults>

  MCPServerErrorBudgetBurnSlow:
    summary: An MCP server has been failing some calls for hours.
    description: "{{ $labels.namespace }}/{{ $labels.server }} failed {{ $value | humanizePercentage }} of {{ $labels.era }} clients' calls in the last 6 hours."
    expr: |-
      sum by (namespace, server, era) (rate(mcp_adapter_faults_total[6h]))
        / sum by (namespace, server, era) (rate(mcp_adapter_call_duration_seconds_count[6h]))
        > <burnRate> * (1 - <objective>)
      and sum by (namespace, server, era) (rate(mcp_adapter_faults_total[30m]))
        / sum by (namespace, server, era) (rate(mcp_adapter_call_duration_seconds_count[30m]))
        > <burnRate> * (1 - <objective>)
      and sum by (namespace, server, era) (increase(mcp_adapter_faults_total[6h])) >= <minFaults>

  MCPServerSlowCalls:
    summary: An MCP server's calls are slow.
    description: "The <quantile> quantile of the calls of {{ $labels.namespace }}/{{ $labels.server }} is {{ $value | humanizeDuration }}."
    expr: |-
      histogram_quantile(<quantile>, sum by (namespace, server, le) (rate(mcp_adapter_call_duration_seconds_bucket[10m])))
        > <seconds>
      and sum by (namespace, server) (increase(mcp_adapter_call_duration_seconds_count[10m])) >= <minCalls>

  MCPServerRolledBack:
    summary: An update of an MCP server failed and was rolled back.
    description: "{{ $labels.namespace }}/{{ $labels.server }} runs an earlier revision than its spec asks for."
    expr: |-
      max by (namespace, server) (mcp_operator_server_condition{condition="RolledBack"}) == 1

  MCPServerRolloutStuck:
    summary: An MCP server is not reaching its spec.
    description: "{{ $labels.namespace }}/{{ $labels.server }} has not been Ready for <for>."
    expr: |-
      max by (namespace, server) (mcp_operator_server_condition{condition=~"Ready|RolledBack"}) == 0
      unless on (namespace, server) mcp_operator_server_reason{reason=~"Soaking|Canary|CanaryWaiting"}

  MCPServerPolicyStuck:
    summary: A change to an MCP server's policy is not in force.
    description: "{{ $labels.namespace }}/{{ $labels.server }} may still admit what its spec no longer allows."
    expr: |-
      max by (namespace, server) (mcp_operator_server_replicas_awaiting_policy + mcp_operator_server_generation_lag) > 0

  MCPServerCrashLooping:
    summary: An MCP server keeps dying.
    description: "In one pod of {{ $labels.namespace }}/{{ $labels.server }}, the server failed {{ $value | printf \"%.0f\" }} times in 10 minutes."
    expr: |-
      max by (namespace, server) (increase(mcp_adapter_server_failures_total[10m])) >= <failures>

  MCPServerStrayStdout:
    summary: A stdio MCP server writes other things than MCP to stdout.
    description: "{{ $labels.namespace }}/{{ $labels.server }} wrote {{ $value | printf \"%.0f\" }} lines in 10 minutes that were dropped."
    expr: |-
      sum by (namespace, server) (increase(mcp_adapter_stray_lines_total[10m])) >= <lines>

  MCPServerToolsChanged:
    summary: An MCP server's tools changed outside a rollout.
    description: "{{ $labels.namespace }}/{{ $labels.server }} lists other tools than those with which its revision passed."
    expr: |-
      max by (namespace, server) (mcp_operator_server_tools_drifted) == 1

  MCPServerRefusalSpike:
    summary: An MCP server is turning many requests away.
    description: "{{ $labels.namespace }}/{{ $labels.server }} refused {{ $value | printf \"%.0f\" }} requests in 5 minutes, for the reason {{ $labels.reason }}."
    expr: |-
      sum by (namespace, server, reason) (increase(mcp_adapter_refusals_total{reason!~"busy|disabled"}[5m]))
        >= <refusals>
        > on (namespace, server) group_left ()
          <perCall> * sum by (namespace, server) (increase(mcp_adapter_call_duration_seconds_count[5m]))

  MCPServerSaturated:
    summary: A replica of an MCP server is at its limits.
    description: "A replica of {{ $labels.namespace }}/{{ $labels.server }} is close to, or refuses at, its limit of calls, streams or processes."
    expr: |-
      max by (namespace, server) (mcp_adapter_calls_in_flight / mcp_adapter_calls_in_flight_limit) > <share>
      or max by (namespace, server) (mcp_adapter_open_streams / mcp_adapter_open_streams_limit) > <share>
      or max by (namespace, server) (rate(mcp_adapter_refusals_total{reason="busy"}[2m])) > 0

  MCPServerLegacyClientsNearEnd:
    summary: Legacy clients still call an MCP server that will soon refuse them.
    description: "{{ $labels.namespace }}/{{ $labels.server }} stops serving legacy clients in {{ $value | humanizeDuration }}."
    expr: |-
      max by (namespace, server) (mcp_operator_server_legacy_end_timestamp_seconds) - time() > 0 < <days> * 86400
      and sum by (namespace, server) (increase(mcp_adapter_call_duration_seconds_count{era="legacy"}[1d])) > 0

  MCPServerMetricsMissing:
    summary: An MCP server's adapters are not being scraped.
    description: "{{ $labels.namespace }}/{{ $labels.server }} has ready replicas but no metrics from them, so most of its alerts cannot fire."
    expr: |-
      max by (namespace, server) (mcp_operator_server_replicas_ready) > 0
      unless on (namespace, server) mcp_adapter_server_up

  MCPServerAtMaxReplicas:
    summary: An MCP server cannot grow any further.
    description: "{{ $labels.namespace }}/{{ $labels.server }} has been at its maxReplicas for <for>."
    expr: |-
      max by (namespace, server) (mcp_operator_server_at_max_replicas) == 1

  MCPServerCanaryWaiting:
    summary: An MCP server's canary has too few calls to be judged.
    description: "The update of {{ $labels.namespace }}/{{ $labels.server }} waits for more calls, or for someone to promote it."
    expr: |-
      max by (namespace, server) (mcp_operator_server_reason{reason="CanaryWaiting"}) == 1

  MCPServerWakeFailing:
    summary: A sleeping MCP server does not wake for its calls.
    description: "In 10 minutes, {{ $value | printf \"%.0f\" }} calls to {{ $labels.namespace }}/{{ $labels.server }} failed because no pod came."
    expr: |-
      sum by (namespace, server) (increase(mcp_adapter_wake_timeouts_total[10m])) >= <calls>

  MCPStandInDown:
    summary: A namespace's MCP servers cannot sleep.
    description: "In namespace {{ $labels.namespace }}, no stand-in answers for {{ $value }} servers, so they keep their pods."
    expr: |-
      sum by (namespace) (max by (namespace, server) (mcp_operator_server_lacks_stand_in)) > 0

  MCPGatewayMemberDown:
    summary: An MCP gateway's clients lack a member's tools.
    description: "{{ $labels.namespace }}/{{ $labels.server }} cannot use {{ or $labels.member \"some of its members\" }}."
    expr: |-
      min by (namespace, server, member) (mcp_adapter_member_up) == 0
      or on (namespace, server) max by (namespace, server) (mcp_operator_server_condition{condition="MembersReady"}) == 0

  MCPOperatorDown:
    summary: No replica of mcp-operator is leading.
    description: MCP servers keep serving, but no change takes effect, a revocation included.
    expr: |-
      absent(mcp_operator_leader == 1)

  MCPOperatorReconcileFailing:
    summary: mcp-operator fails to reconcile.
    description: "In namespace {{ $labels.namespace }}, the operator's passes fail, so some MCP servers do not follow their spec."
    expr: |-
      sum by (namespace) (increase(mcp_operator_reconcile_errors_total[5m])) >= <errors>
      or sum by (namespace) (increase(mcp_operator_reconciles_total[5m])) == 0
        and on (namespace) mcp_operator_leader == 1
        and on () mcp_operator_server_active

  MCPOperatorWatchFailing:
    summary: mcp-operator cannot watch the cluster.
    description: "In namespace {{ $labels.namespace }}, the operator's lists and watches fail, so it may not see changes."
    expr: |-
      sum by (namespace) (increase(mcp_operator_watch_failures_total[5m])) >= <failures>

  MCPSignInDown:
    summary: No replica of the sign-in service is ready.
    description: "In namespace {{ $labels.namespace }}, nobody can sign in or refresh a token, and no revocation takes effect. Tokens work until they expire."
    expr: |-
      max by (namespace) (mcp_operator_sign_in_installed) == 1
      unless on (namespace) mcp_sign_in_ready == 1

  MCPSignInFailing:
    summary: The sign-in service fails many requests.
    description: "In namespace {{ $labels.namespace }}, more than <share> of the requests to {{ $labels.endpoint }} fail."
    expr: |-
      sum by (namespace, endpoint) (increase(mcp_sign_in_requests_total{outcome="failed"}[5m])) >= <failures>
      > <share> * sum by (namespace, endpoint) (increase(mcp_sign_in_requests_total{outcome!="refused"}[5m]))
