//! A server that grows and shrinks.

use super::*;
use crate::controller::plan::scaling::Demand;

#[test]
fn a_new_number_of_replicas_is_acted_on_only_once_status_has_it() {
    let mut world = World::after(&["autoscaling: {maxReplicas: 4, targetCallsInFlight: 8}"]);
    let (state, pods, mut demand) = (world.state(), world.pods(), Demand::default());
    demand.mean = 24.0;
    for (recorded, applied) in [(None, 1), (Some(1), 1), (Some(3), 3)] {
        world.server.status.as_mut().unwrap().desired_replicas = recorded;
        let plan = workload(&Observed { demand, ..world.observe(&state, &pods) }).unwrap();
        let deployment = plan.writes.iter().find_map(|write| match write {
            Write::Apply(it) if it.kind == Kind::Deployment => Some(&it.object),
            _ => None,
        });
        assert_eq!(
            (&deployment.unwrap()["spec"]["replicas"], plan.desired_replicas),
            (&json!(applied), Some(3))
        );
    }
}

#[test]
fn a_sibling_that_has_just_gone_is_not_taken_for_a_closed_network() {
    let world = World::after(&["replicas: 2"]);
    for is_there in [true, false] {
        let (state, mut pods) = (world.state(), world.pods());
        let sibling = Replica { has_just_reported: is_there, ..pods.serving[0].clone() };
        pods.serving[0].report = Some(Arc::new(Report { unreachable_siblings: 1, ..Report::default() }));
        pods.serving.push(sibling);
        let observed = world.observe(&state, &pods);
        let outcome =
            next(&observed, &workload(&observed).unwrap(), &Results::after_policy(None), true, world.now);
        assert_eq!(outcome.warnings.concat().contains("cannot reach a sibling"), is_there);
    }
}
