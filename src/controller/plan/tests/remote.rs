//! A server that runs elsewhere.

use super::*;

const REMOTE: &str = "remote: {url: 'https://a.test/mcp?key=k'}";

#[test]
fn its_pod_has_the_adapter_alone_and_needs_no_registry_or_signature() {
    let mut world = World::new(REMOTE);
    world.installation = Installation::with_flags("--image-keys any");
    world.settle();
    let pod = world.template().unwrap()["spec"].take();
    assert_eq!((world.summary(), pod["containers"].as_array().unwrap().len()), ("good 1".into(), 1));
    assert!(pod["containers"][0]["name"] == "adapter" && pod["initContainers"].is_null());
    assert_eq!(world.state().history[0].source(), "https://a.test/mcp");
}

#[test]
fn an_outage_is_named_and_replaces_nothing() {
    let mut world = World::after(&[REMOTE]);
    for (fault, reason) in [
        (Fault::Unreachable, "RemoteUnreachable"),
        (Fault::HttpStatus(503), "RemoteUnreachable"),
        (Fault::HttpStatus(401), "CredentialRefused"),
        (Fault::HttpStatus(404), "NotAnMCPServer"),
        (Fault::Redirects, "RemoteRedirects"),
        (Fault::Certificate(String::new()), "RemoteCertificate"),
        (Fault::NotAllowed(crate::contract::NotAllowed::Host), "RemoteNotAllowed"),
    ] {
        world.outage = Some(fault);
        assert_eq!((world.reconcile(), world.summary()), (Vec::new(), format!("good 1, {reason}")));
    }
}

#[test]
fn an_outage_in_a_soak_is_waited_out() {
    let mut world = World::after(&[REMOTE]);
    world.edit("remote: {url: 'https://b.test/mcp'}");
    while world.summary() != "good 1, Soak 2" {
        world.reconcile();
    }
    world.outage = Some(Fault::Unreachable);
    for _ in 0..3 {
        world.reconcile();
    }
    world.outage = None;
    world.settle();
    assert_eq!(world.summary(), "good 2");
}
