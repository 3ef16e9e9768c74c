use super::*;
use crate::testing::object;

fn progress(token: u64, padding: usize) -> Message {
    let params = object(&format!(r#"{{"progressToken":{token},"message":"{}"}}"#, "x".repeat(padding)));
    Message::Notification(Invocation::new(method::PROGRESS, params))
}

#[test]
fn a_log_line_that_names_no_call_reaches_nobody() {
    let board = Switchboard::new(Audience::Everyone);
    let (_, mut events) = board.open(Purpose::Call).unwrap();
    board.deliver(Message::Notification(Invocation::new(method::LOG, Object::default())), None);
    assert!(events.try_recv().is_err());
}

#[test]
fn a_slow_reader_loses_its_own_call_and_no_other() {
    let board = Switchboard::new(Audience::Everyone);
    let (slow, mut slow_events) = board.open(Purpose::Call).unwrap();
    let (other, mut other_events) = board.open(Purpose::Call).unwrap();
    for _ in 0..20 {
        board.deliver(progress(slow, limits::BACKLOG / 4), None);
    }
    board.deliver(progress(other, 0), None);

    let queued: Vec<_> = std::iter::from_fn(|| slow_events.try_recv().ok()).map(|queued| queued.0).collect();
    assert!(matches!(queued[..], [_, _, _, Event::Outcome(Err(Failure::SlowReader))]));
    assert!(board.hang_up(slow), "the server must still be told to stop");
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
        let board = Switchboard::new(audience);
        let ((_, mut asking), (_, mut listing)) =
            (board.open(Purpose::Asking).unwrap(), board.open(Purpose::Call).unwrap());
        let refusal =
            board.deliver(Message::Request(Id::from(1), Invocation::new(method, Object::default())), None);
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
    let board = Switchboard::new(Audience::OneCall);
    let (finished, _events) = board.open(Purpose::Asking).unwrap();
    board.finish(finished, Ok(Object::default()));
    board.hang_up(finished);
    let (abandoned, _events) = board.open(Purpose::Asking).unwrap();
    board.hang_up(abandoned);
    assert!(board.open(Purpose::Asking).is_err());
}
