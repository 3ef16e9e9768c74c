//! Reading a stored `MCPServer`, which another release may have written.

use kube::api::DynamicObject;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::gateway::MCPGatewaySpec;
use super::kind::ResourceKind;
use super::rollout_state::RolloutState;
use super::spec::{MCPServer, MCPServerSpec, POLICY_FIELDS};
use super::status::MCPServerStatus;
use crate::skew;

/// A server, as far as this release understands it.
pub struct Reading {
    pub server: MCPServer,
    /// What to correct in a spec that does not fit the types. It is then cut down to its policy.
    pub flaw: Option<String>,
    /// The paths of the fields in the spec that this release does not have.
    pub unknown_fields: Vec<String>,
    /// The stored status, without the members that cannot be read but with those that are unknown.
    pub stored_status: Value,
}

impl Reading {
    pub fn of(object: &DynamicObject) -> serde_json::Result<Self> {
        let kind = object.types.as_ref().and_then(|it| ResourceKind::named(&it.kind));
        let (spec, unknown_fields, flaw) = match kind {
            Some(ResourceKind::Gateway) => read_spec::<MCPGatewaySpec>(&object.data["spec"])?,
            _ => read_spec::<MCPServerSpec>(&object.data["spec"])?,
        };
        let stored_status = object.data["status"].as_object().map_or(Value::Null, |it| readable(it).into());
        let status = MCPServerStatus::deserialize(&stored_status).ok();
        let server = MCPServer { metadata: object.metadata.clone(), spec, status };
        Ok(Self { server, flaw, unknown_fields, stored_status })
    }
}

/// The spec, its unknown fields, and its flaw.
fn read_spec<S>(spec: &Value) -> serde_json::Result<(MCPServerSpec, Vec<String>, Option<String>)>
where
    S: DeserializeOwned + Serialize + Into<MCPServerSpec>,
{
    if let Ok((read, unknown)) = skew::read::<S>(spec) {
        return Ok((read.into(), unknown, None));
    }
    let mut policy: Value =
        POLICY_FIELDS.iter().filter_map(|field| Some((*field, spec.get(field)?.clone()))).collect();
    if spec["rollout"].get("toolDrift").is_some_and(|drift| drift != "Report") {
        policy["rollout"] = json!({"toolDrift": "Hide"});
    }
    let error = serde_path_to_error::deserialize::<_, S>(spec).err();
    let (read, unknown) = skew::read::<S>(&policy).or_else(|_| skew::read(&json!({"disabled": true})))?;
    Ok((read.into(), unknown, error.map(|error| format!("Correct spec.{error}"))))
}

/// The members of the rollout's state mean something only together, so one that is spoilt takes the others with it.
fn readable(status: &Map<String, Value>) -> Map<String, Value> {
    let mut members = skew::readable_members::<MCPServerStatus>(status);
    if RolloutState::FIELDS.iter().any(|field| status.contains_key(*field) && !members.contains_key(*field)) {
        members.retain(|name, _| !RolloutState::FIELDS.contains(&name.as_str()));
    }
    members
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Phase, RevisionOutcome};

    fn read(spec: &Value, status: &Value) -> Reading {
        Reading::of(&serde_json::from_value(json!({"metadata": {}, "spec": spec, "status": status})).unwrap())
            .unwrap()
    }

    fn status() -> Value {
        let release = json!({"revision": 1, "template": "t", "content": ""});
        json!({"url": "u", "readyReplicas": 2, "good": release,
            "candidate": {"release": release, "phase": "Later", "since": "2027-01-01T00:00:00Z"},
            "history": [{"number": 1, "written": "w", "workload": "w", "image": "i", "outcome": "Later"}]})
    }

    #[test]
    fn an_unknown_phase_counts_as_a_trial_and_an_unknown_outcome_spoils_nothing() {
        let state = read(&json!({}), &status()).server.status.unwrap().rollout;
        assert_eq!(
            (state.candidate.unwrap().phase, state.history[0].outcome),
            (Phase::Trial, RevisionOutcome::Unknown)
        );
        assert!(state.good.is_some());
    }

    #[test]
    fn a_member_that_cannot_be_read_spoils_only_itself_or_the_rollouts_state() {
        for (pointer, has_state, ready) in [("/readyReplicas", true, 0), ("/good/revision", false, 2)] {
            let mut stored = status();
            *stored.pointer_mut(pointer).unwrap() = json!(1_u64 << 40);
            let status = read(&json!({}), &stored).server.status.unwrap();
            assert_eq!((status.url.as_deref(), status.ready_replicas), (Some("u"), ready));
            assert_eq!(status.rollout != RolloutState::default(), has_state);
        }
    }

    #[test]
    fn unknown_fields_of_a_spec_are_named_even_if_the_rest_has_a_flaw() {
        let mut spec = json!({"image": "i", "later": 1, "access": [{"everyone": true, "when": "x"}]});
        assert_eq!(read(&spec, &Value::Null).unknown_fields, ["access.0.when", "later"]);
        spec["replicas"] = "many".into();
        let reading = read(&spec, &Value::Null);
        assert!(reading.flaw.unwrap().starts_with("Correct spec.replicas"));
        assert_eq!(reading.unknown_fields, ["access.0.when"]);
    }
}
