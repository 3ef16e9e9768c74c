use super::*;
use crate::adapter::core::live_policy::InForce;
use crate::testing::object;

fn progress(token: u64, padding: usize) -> Message {
    let params = object(&format!(r#"{{"progressToken":{token},"message":"{}"}}"#, "x".repeat(padding)));
    Message::Notification(Invocation::new(method::PROGRESS, params))
}

#[test]
fn a_log_line_that_names_no_call_reaches_nobody() {
    let calls = CallTable::new(Audience::Everyone, Shared::default());
    let (_, mut events) = calls.open(Purpose::Call, None).unwrap();
    calls.deliver(Message::Notification(Invocation::new(method::LOG, Object::default())), None);
    assert!(events.try_recv().is_err());
}

#[test]
fn a_slow_reader_loses_its_own_call_and_no_other() {
    let calls = CallTable::new(Audience::Everyone, Shared::default());
    let (slow, mut slow_events) = calls.open(Purpose::Call, None).unwrap();
    let (other, mut other_events) = calls.open(Purpose::Call, None).unwrap();
    for _ in 0..20 {
        calls.deliver(progress(slow, limits::BACKLOG / 4), None);
    }
    calls.deliver(progress(other, 0), None);

    let queued: Vec<_> = std::iter::from_fn(|| slow_events.try_recv().ok()).map(|queued| queued.0).collect();
    assert!(matches!(queued[..], [_, _, _, Event::Outcome(Err(Failure::SlowReader))]));
    assert!(calls.remove(slow), "the server must still be told to stop");
    assert!(matches!(other_events.try_recv().unwrap().0, Event::Notification(_)));
}

#[test]
fn a_question_that_names_no_call_goes_only_where_it_must_belong() {
    for (audience, method, delivered) in [
        (Audience::Everyone, method::ELICIT, false),
        (Audience::Caller, method::ELICIT, true),
        (Audience::Session, method::ELICIT, true),
        (Audience::Session, method::LIST_ROOTS, false),
    ] {
        let calls = CallTable::new(audience, Shared::default());
        let ((_, mut asking), (_, mut listing)) =
            (calls.open(Purpose::Asking, None).unwrap(), calls.open(Purpose::Call, None).unwrap());
        let refusal =
            calls.deliver(Message::Request(Id::from(1), Invocation::new(method, Object::default())), None);
        assert_eq!(
            (asking.try_recv().is_ok(), refusal.is_none()),
            (delivered, delivered),
            "{audience:?} {method}"
        );
        assert!(listing.try_recv().is_err());
    }
}

#[test]
fn a_session_lent_to_one_call_is_not_lent_again_if_that_call_was_abandoned() {
    let calls = CallTable::new(Audience::OneCall, Shared::default());
    let (finished, _events) = calls.open(Purpose::Asking, None).unwrap();
    calls.finish(finished, Ok(Object::default()));
    calls.remove(finished);
    let (abandoned, _events) = calls.open(Purpose::Asking, None).unwrap();
    calls.remove(abandoned);
    assert!(calls.open(Purpose::Asking, None).is_err());
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_given_up_keeps_the_server_busy_until_it_moves_on_or_the_timeout_passes() {
    let (shared, policy) = (Shared::default(), crate::contract::Policy::local());
    shared.policy.set(InForce { policy: policy.clone().into(), ..InForce::default() });
    let calls = CallTable::new(Audience::Everyone, shared);
    let give_up = || {
        let (number, _events) = calls.open(Purpose::Call, None).unwrap();
        calls.remove(number);
        number
    };
    let (first, second) = (give_up(), give_up());
    assert_eq!([first, second].map(|probe| calls.busy_before(probe)), [false, true]);
    calls.answer(Some(first), Ok(Object::default()));
    assert_eq!([second, u64::MAX].map(|probe| calls.busy_before(probe)), [false, true]);
    tokio::time::advance(policy.timeout()).await;
    assert!(!calls.busy_before(u64::MAX));
}

#[test]
fn a_change_reaches_only_those_who_listen_for_it_however_many_others_there_are() {
    let calls = CallTable::new(Audience::Everyone, Shared::default());
    let (number, mut events) = calls.open(Purpose::Changes, None).unwrap();
    calls.listen(number, vec!["file:///mine".into(), "file:///mine/a".into()]);
    for uri in (0..100_000).map(|n| format!("file:///other/{n}")).chain(["file:///mine/a".into()]) {
        let update = Invocation::new(method::RESOURCE_UPDATED, Object::default().with("uri", uri.as_str()));
        calls.deliver(Message::Notification(update), None);
    }
    assert!(matches!(events.try_recv().unwrap().0, Event::Notification(_)) && events.try_recv().is_err());
    calls.remove(number);
    assert!(calls.calls.lock().listeners(["file:///mine"].into_iter()).is_empty());
}
