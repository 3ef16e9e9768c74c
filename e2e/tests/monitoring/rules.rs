//! Each alert on both sides of its `for`, with `promtool test rules`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tokio::process::Command;

use super::{RULES, alerts};
use crate::cluster::{run, tool};

/// A series, and its value each minute in promtool's notation.
type Series = (&'static str, &'static str);

const MINUTES: u64 = 60;

/// A server with the ordinary mishaps: a rollout, a banner, a crash, a few failed, slow and refused calls.
const HEALTHY: &[Series] = &[
    ("mcp_operator_leader{}", "1x60"),
    ("mcp_operator_reconciles_total{}", "0+1x60"),
    ("mcp_operator_reconcile_errors_total{}", "0x5 2x55"),
    ("mcp_operator_watch_failures_total{}", "0x5 14x55"),
    ("mcp_operator_sign_in_installed{}", "1x60"),
    ("mcp_sign_in_ready{}", "1x3 0 1x55"),
    ("mcp_sign_in_requests_total{endpoint='token', outcome='ok'}", "0+20x60"),
    ("mcp_sign_in_requests_total{endpoint='token', outcome='failed'}", "0+1x60"),
    ("mcp_operator_server_active{}", "1x60"),
    ("mcp_operator_server_revision{}", "1x60"),
    ("mcp_operator_server_condition{condition='Available'}", "1x60"),
    ("mcp_operator_server_condition{condition='Ready'}", "1x1 0x4 1x54"),
    ("mcp_operator_server_condition{condition='RolledBack'}", "0x60"),
    ("mcp_operator_server_replicas_desired{}", "2x60"),
    ("mcp_operator_server_replicas_ready{}", "2x1 1x1 2x57"),
    ("mcp_operator_server_replicas_awaiting_policy{}", "0x1 2 0x58"),
    ("mcp_operator_server_generation_lag{}", "0x60"),
    ("mcp_operator_server_tools_drifted{}", "0x60"),
    ("mcp_operator_server_legacy_end_timestamp_seconds{}", "0x60"),
    ("mcp_operator_server_at_max_replicas{}", "0x3 1x5 0x50"),
    ("mcp_operator_server_lacks_stand_in{}", "1x1 0x58"),
    ("mcp_adapter_wake_timeouts_total{}", "0x60"),
    ("mcp_adapter_server_up{}", "1x60"),
    ("mcp_adapter_disabled{}", "0x60"),
    ("mcp_adapter_member_up{member='shop/a'}", "1x3 0x1 1x54"),
    ("mcp_adapter_call_duration_seconds_count{era='modern'}", "0+1000x60"),
    ("mcp_adapter_call_duration_seconds_count{era='legacy'}", "0+10x60"),
    ("mcp_adapter_call_duration_seconds_bucket{le='30'}", "0+1000x60"),
    ("mcp_adapter_call_duration_seconds_bucket{le='60'}", "0+1010x60"),
    ("mcp_adapter_call_duration_seconds_bucket{le='+Inf'}", "0+1010x60"),
    ("mcp_adapter_faults_total{era='modern'}", "0+5x60"),
    ("mcp_adapter_faults_total{era='legacy'}", "0 2x59"),
    ("mcp_adapter_refusals_total{reason='authentication'}", "0+30x60"),
    ("mcp_adapter_refusals_total{reason='busy'}", "0x3 1x56"),
    ("mcp_adapter_server_failures_total{}", "0x3 1x56"),
    ("mcp_adapter_stray_lines_total{}", "0 3x59"),
    ("mcp_adapter_calls_in_flight{}", "100x60"),
    ("mcp_adapter_calls_in_flight_limit{}", "1024x60"),
    ("mcp_adapter_open_streams{}", "100x60"),
    ("mcp_adapter_open_streams_limit{}", "12288x60"),
];

/// The alert, the minute from which its condition holds, and what differs from the healthy server.
#[rustfmt::skip]
const FAULTS: &[(&str, u64, &[Series])] = &[
    ("MCPServerUnavailable", 11, &[("mcp_operator_server_condition{condition='Available'}", "1x10 0x49")]),
    ("MCPServerReplicasShort", 11, &[("mcp_operator_server_replicas_ready{}", "2x10 1x49")]),
    // Legacy calls are 1% of all, so only their own era shows it.
    ("MCPServerErrorBudgetBurnFast", 12, &[("mcp_adapter_faults_total{era='legacy'}", "0x10 10+10x49")]),
    ("MCPServerErrorBudgetBurnSlow", 26, &[("mcp_adapter_faults_total{era='modern'}", "0x10 100+100x49")]),
    ("MCPServerSlowCalls", 11, &[("mcp_adapter_call_duration_seconds_bucket{le='30'}", "0+1000x10 10000x49")]),
    ("MCPServerRolledBack", 11, &[("mcp_operator_server_condition{condition='RolledBack'}", "0x10 1x49"), NOT_READY]),
    ("MCPServerRolloutStuck", 11, &[NOT_READY]),
    ("MCPServerPolicyStuck", 11, &[("mcp_operator_server_replicas_awaiting_policy{}", "0x10 1x49")]),
    ("MCPServerPolicyStuck", 11, &[("mcp_operator_server_generation_lag{}", "0x10 1x49")]),
    ("MCPServerCrashLooping", 12, &[("mcp_adapter_server_failures_total{}", "0x10 2+2x49")]),
    ("MCPServerStrayStdout", 11, &[("mcp_adapter_stray_lines_total{}", "0x10 1+1x49")]),
    ("MCPServerToolsChanged", 11, &[("mcp_operator_server_tools_drifted{}", "0x10 1x49")]),
    ("MCPServerRefusalSpike", 11, &[("mcp_adapter_refusals_total{reason='origin'}", "0x10 2000+2000x49")]),
    ("MCPServerSaturated", 11, &[("mcp_adapter_calls_in_flight{}", "0x10 900x49")]),
    ("MCPServerSaturated", 11, &[("mcp_adapter_open_streams{}", "0x10 10000x49")]),
    ("MCPServerSaturated", 11, &[("mcp_adapter_refusals_total{reason='busy'}", "0x10 1+1x49")]),
    // 14 days and 10.5 minutes after the start.
    ("MCPServerLegacyClientsNearEnd", 11, &[LEGACY_END]),
    ("MCPServerMetricsMissing", 11, &[("mcp_adapter_server_up{}", "1x10 stale")]),
    ("MCPGatewayMemberDown", 11, &[("mcp_adapter_member_up{member='shop/a'}", "1x10 0x49"), LACKS_MEMBERS]),
    ("MCPGatewayMemberDown", 11, &[LACKS_MEMBERS]),
    ("MCPServerAtMaxReplicas", 11, &[("mcp_operator_server_at_max_replicas{}", "0x10 1x49")]),
    ("MCPServerCanaryWaiting", 11, &[("mcp_operator_server_reason{reason='CanaryWaiting'}", "_x11 1x49"), NOT_READY]),
    ("MCPServerWakeFailing", 11, &[("mcp_adapter_wake_timeouts_total{}", "0x10 1x49")]),
    ("MCPStandInDown", 11, &[("mcp_operator_server_lacks_stand_in{}", "0x10 1x49")]),
    ("MCPOperatorDown", 11, &[("mcp_operator_leader{}", "1x10 stale")]),
    ("MCPOperatorDown", 11, &[("mcp_operator_leader{}", "1x10 0x49")]),
    ("MCPOperatorReconcileFailing", 11, &[("mcp_operator_reconcile_errors_total{}", "0x10 20+20x49")]),
    ("MCPOperatorReconcileFailing", 15, &[("mcp_operator_reconciles_total{}", "0+1x10 10x49")]),
    ("MCPOperatorWatchFailing", 11, &[("mcp_operator_watch_failures_total{}", "0x10 4+4x49")]),
    ("MCPSignInDown", 11, &[("mcp_sign_in_ready{}", "1x10 stale")]),
    ("MCPSignInDown", 11, &[("mcp_sign_in_ready{}", "1x10 0x49")]),
    ("MCPSignInFailing", 11, &[("mcp_sign_in_requests_total{endpoint='token', outcome='failed'}", "0x10 20+20x49")]),
];
const NOT_READY: Series = ("mcp_operator_server_condition{condition='Ready'}", "1x10 0x49");
const LACKS_MEMBERS: Series = ("mcp_operator_server_condition{condition='MembersReady'}", "1x10 0x49");
const LEGACY_END: Series = ("mcp_operator_server_legacy_end_timestamp_seconds{}", "1210230x60");

/// What looks like a fault and is none.
const HARMLESS: &[&[Series]] = &[
    &[],
    &[("mcp_operator_sign_in_installed{}", "0x60"), ("mcp_sign_in_ready{}", "stale")],
    &[NOT_READY, ("mcp_operator_server_reason{reason='Soaking'}", "1x60")],
    &[NOT_READY, ("mcp_operator_server_reason{reason='Canary'}", "1x60")],
    // Asleep.
    &[
        ("mcp_operator_server_replicas_desired{}", "0x60"),
        ("mcp_operator_server_replicas_ready{}", "0x60"),
        ("mcp_adapter_server_up{}", "stale"),
    ],
    &[LEGACY_END, ("mcp_adapter_call_duration_seconds_count{era='legacy'}", "7x60")],
    &[
        ("mcp_operator_server_active{}", "stale"),
        ("mcp_adapter_disabled{}", "1x60"),
        ("mcp_adapter_server_failures_total{}", "0+9x60"),
    ],
];

/// One of promtool's tests: at each of these minutes, this alert and no other fires.
fn scenario(
    name: &str,
    changes: &[&[Series]],
    firing: impl IntoIterator<Item = (u64, Option<String>)>,
) -> Value {
    let series: BTreeMap<_, _> = HEALTHY.iter().chain(changes.iter().copied().flatten()).copied().collect();
    let input = series.iter().map(|(series, values)| {
        json!({"series": series.replace('{', "{namespace='shop', server='inventory', "), "values": values})
    });
    let expectations = firing.into_iter().map(|(minute, alert)| {
        let samples = Vec::from_iter(alert.map(|alert| json!({"labels": format!("{{alertname='{alert}'}}"), "value": 1})));
        json!({"expr": "count by (alertname) (ALERTS{alertstate='firing'})", "eval_time": format!("{minute}m"), "exp_samples": samples})
    });
    json!({"name": name, "interval": "1m", "input_series": Vec::from_iter(input), "promql_expr_test": Vec::from_iter(expectations)})
}

#[tokio::test]
async fn each_alert_fires_when_its_for_ends_and_none_for_a_healthy_or_inactive_server() {
    let minutes = |alert: &Value| alert["for"].as_str().unwrap().strip_suffix('m').unwrap().parse().unwrap();
    let waits: BTreeMap<_, u64> =
        alerts().iter().map(|it| (it["alert"].as_str().unwrap().to_owned(), minutes(it))).collect();
    assert_eq!(
        BTreeSet::from_iter(FAULTS.iter().map(|fault| fault.0)),
        waits.keys().map(String::as_str).collect()
    );

    let never = || (0..=MINUTES).map(|minute| (minute, None));
    let mut tests: Vec<_> =
        HARMLESS.iter().map(|changes| scenario(&format!("{changes:?}"), &[changes], never())).collect();
    for &(alert, onset, changes) in FAULTS {
        let end = onset + waits[alert];
        tests.push(scenario(alert, &[changes], [(end - 1, None), (end, Some(alert.into()))]));
        if alert.starts_with("MCPServer") || alert.starts_with("MCPGateway") {
            tests.push(scenario(
                &format!("{alert}, inactive"),
                &[changes, &[("mcp_operator_server_active{}", "0x60")]],
                never(),
            ));
        }
    }

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rules.yaml"), RULES).unwrap();
    std::fs::write(
        folder.path().join("test.yaml"),
        json!({"rule_files": ["rules.yaml"], "tests": tests}).to_string(),
    )
    .unwrap();
    let mut promtool = Command::new(tool("debian/usr/bin/promtool"));
    run(promtool.args(["test", "rules", "test.yaml"]).current_dir(&folder), "")
        .await
        .unwrap_or_else(|output| panic!("{output}"));
}
