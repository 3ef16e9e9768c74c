//! Reading from all of a server's pods at once, those that come later included.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use futures::stream::{LocalBoxStream, SelectAll};
use futures::{StreamExt, stream};
use tokio::time::{MissedTickBehavior, interval};

use crate::cli::output::note;

const LOOK_AGAIN: Duration = Duration::from_secs(1);

pub struct Source<T> {
    /// What tells it from others.
    pub key: String,
    /// Whether it has more to come, so that an end is only that of a connection.
    pub is_live: bool,
    /// Nothing is asked for until they are read.
    pub items: LocalBoxStream<'static, Result<T>>,
}

enum Step<T> {
    Item(Result<T>),
    Broke(String),
}

/// Reads each source that `list` ever gives, for as long as `take` says so. An error is told once. One that comes before any
/// item ends it all.
pub async fn follow<T: 'static>(
    list: impl AsyncFn() -> Result<Vec<Source<T>>>,
    mut take: impl FnMut(T) -> Result<bool>,
) -> Result<()> {
    let (mut open, mut all, mut ticks) = (HashSet::new(), SelectAll::new(), interval(LOOK_AGAIN));
    let (mut told, mut has_worked) = (HashSet::new(), false);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let step = tokio::select! {
            _ = ticks.tick() => match list().await {
                Ok(sources) => {
                    for Source { key, is_live, items } in sources.into_iter().filter(|it| open.insert(it.key.clone())) {
                        all.push(items.map(Step::Item).chain(stream::iter(is_live.then_some(Step::Broke(key)))));
                    }
                    continue;
                }
                Err(error) => Step::Item(Err(error)),
            },
            Some(step) = all.next() => step,
        };
        match step {
            Step::Item(Ok(item)) => {
                has_worked = true;
                if !take(item)? {
                    return Ok(());
                }
            }
            Step::Item(Err(error)) if !has_worked => return Err(error),
            Step::Item(Err(error)) => {
                let text = format!("Something may be missing: {error:#}");
                told.insert(text.clone()).then(|| note(&text));
            }
            Step::Broke(key) => _ = open.remove(&key),
        }
    }
}
