//! Reading from all of a server's pods at once, those that come later included.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use futures::stream::{LocalBoxStream, SelectAll};
use tokio::time::{MissedTickBehavior, interval};

const LOOK_AGAIN: Duration = Duration::from_secs(2);

/// What tells it from others, and its items. Nothing is asked for until those are read.
pub type Source<T> = (String, LocalBoxStream<'static, T>);

/// Opens each source that `list` ever gives, once. It goes on for as long as `take` says so.
pub async fn follow<T>(
    list: impl AsyncFn() -> Result<Vec<Source<T>>>,
    mut take: impl FnMut(T) -> Result<bool>,
) -> Result<()> {
    let (mut opened, mut all, mut ticks) = (HashSet::new(), SelectAll::new(), interval(LOOK_AGAIN));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = ticks.tick() => match list().await {
                Ok(sources) => all.extend(sources.into_iter().filter(|(key, _)| opened.insert(key.clone())).map(|it| it.1)),
                Err(error) if all.is_empty() => return Err(error),
                // What is open may well go on.
                Err(_) => {}
            },
            Some(item) = all.next() => {
                if !take(item)? {
                    return Ok(());
                }
            }
        }
    }
}
