//! The lines of many containers' logs, as one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::ready;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::stream::LocalBoxStream;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::api::LogParams;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;

use super::follow::{Source, follow};
use crate::cli::cluster::plain;
use crate::cli::output::note;
use crate::readiness;

const LOGS_AT_ONCE: usize = 16;
const MOST_FOLLOWED: usize = 256;

#[derive(Clone, Copy, clap::Args)]
pub struct Range {
    /// Only what is newer than this, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// How many of the newest lines to show
    #[arg(long, value_name = "LINES", default_value_t = 200, value_parser = clap::value_parser!(u32).range(0..=1_000_000))]
    tail: u32,
    /// Go on showing new lines, of new pods too
    #[arg(short, long)]
    pub follow: bool,
}

/// One start of one container.
pub struct Container {
    namespace: String,
    pod: String,
    pub name: String,
    start: i32,
    is_previous: bool,
    is_running: bool,
}

#[derive(Serialize)]
pub struct Line {
    pub time: Timestamp,
    pub pod: String,
    pub container: String,
    pub text: String,
}

/// Those that have a log. The start before the last is the one that says why a container crashed.
pub fn containers(pod: &Pod) -> Vec<Container> {
    let starts = readiness::containers(pod).flat_map(|it| {
        let is_started = it.state.as_ref().is_some_and(|it| it.waiting.is_none());
        let has_ended = it.last_state.as_ref().is_some_and(|it| it.terminated.is_some());
        // In a back-off, the last start is the previous one.
        let previous = has_ended.then_some((it.restart_count - i32::from(is_started), true));
        previous
            .into_iter()
            .chain(is_started.then_some((it.restart_count, false)))
            .map(move |start| (it, start))
    });
    let container = |(status, (start, is_previous)): (&ContainerStatus, (i32, bool))| Container {
        namespace: pod.namespace().unwrap_or_default(),
        pod: pod.name_any(),
        name: status.name.clone(),
        is_running: !is_previous && status.state.as_ref().is_some_and(|it| it.running.is_some()),
        start,
        is_previous,
    };
    starts.map(container).collect()
}

impl Container {
    fn key(&self) -> String {
        format!("{}/{}/{}/{}", self.namespace, self.pod, self.name, self.start)
    }

    fn lines(self, client: Client, wanted: LogParams) -> LocalBoxStream<'static, Result<Line>> {
        let own = Rc::new(self);
        let wanted = LogParams {
            container: Some(own.name.clone()),
            previous: own.is_previous,
            timestamps: true,
            ..wanted
        };
        let opened = async move {
            let log = Api::<Pod>::namespaced(client, &own.namespace).log_stream(&own.pod, &wanted).await;
            let log = log
                .map_err(plain)
                .with_context(|| format!("cannot read the log of {} in {}", own.name, own.pod))?;
            let lines = stream::try_unfold(Box::pin(log), async |mut log| {
                let mut bytes = Vec::new();
                anyhow::Ok((log.read_until(b'\n', &mut bytes).await? > 0).then_some((bytes, log)))
            });
            anyhow::Ok(lines.try_filter_map(move |bytes| ready(Ok(own.line(&bytes)))))
        };
        stream::once(opened).try_flatten().boxed_local()
    }

    fn line(&self, bytes: &[u8]) -> Option<Line> {
        let whole = String::from_utf8_lossy(bytes);
        let (time, text) = whole.split_once(' ')?;
        Some(Line {
            time: time.parse().ok()?,
            pod: self.pod.clone(),
            container: self.name.clone(),
            text: text.trim_end().into(),
        })
    }
}

pub struct Logs<L, W> {
    pub client: Client,
    pub range: Range,
    /// Gives the containers as they are now.
    pub list: L,
    pub is_wanted: W,
}

impl<L: AsyncFn() -> Result<Vec<Container>>, W: Fn(&Line) -> bool> Logs<L, W> {
    /// The newest lines so far, oldest first. Also gives, for each container, the time of the last that it had.
    pub async fn so_far(&self) -> Result<(Vec<Line>, BTreeMap<String, Timestamp>)> {
        let wanted = LogParams {
            since_seconds: self.range.since.map(|it| it.as_secs().max(1) as i64),
            ..LogParams::default()
        };
        let sources = (self.list)()
            .await?
            .into_iter()
            .map(|it| (it.key(), it.lines(self.client.clone(), wanted.clone())));
        let keyed = sources.map(|(key, lines)| lines.map(move |line| (key.clone(), line)));
        let mut all = stream::iter(keyed).flatten_unordered(LOGS_AT_ONCE).enumerate();
        let (mut newest, mut last, mut older, mut errors) = (BTreeMap::new(), BTreeMap::new(), 0, Vec::new());
        while let Some((number, (key, line))) = all.next().await {
            let Ok(line) = line.map_err(|error| errors.push(error)) else { continue };
            last.insert(key, line.time);
            if (self.is_wanted)(&line) {
                newest.insert((line.time, number), line);
            }
            if newest.len() > self.range.tail as usize {
                (_, older) = (newest.pop_first(), older + 1);
            }
        }
        if let Some(error) = errors.pop_if(|_| last.is_empty()) {
            return Err(error);
        }
        for error in errors {
            note(&format!("Some lines are missing: {error:#}"));
        }
        if older > 0 && self.range.tail > 0 {
            note(&format!("{older} older lines are left out: --tail shows more"));
        }
        Ok((newest.into_values().collect(), last))
    }

    /// Gives `take` each line after the `last` of its container, for as long as it wants more.
    pub async fn follow(
        &self,
        last: BTreeMap<String, Timestamp>,
        mut take: impl FnMut(Line) -> Result<bool>,
    ) -> Result<()> {
        let (since, last) =
            (self.range.since.and_then(|it| Timestamp::now().checked_sub(it).ok()), RefCell::new(last));
        let open = |container: Container| {
            let (key, is_live) = (container.key(), container.is_running);
            let seen = last.borrow().get(&key).copied();
            // The API server takes whole seconds.
            let since_time = seen.or(since).and_then(|it| Timestamp::from_second(it.as_second()).ok());
            let lines = container.lines(
                self.client.clone(),
                LogParams { follow: is_live, since_time, ..LogParams::default() },
            );
            let (new, own) = (lines.try_filter(move |line| ready(Some(line.time) > seen)), key.clone());
            // It begins with nothing, since a log that is quiet has not failed.
            let items = stream::iter([Ok(None)]).chain(new.map_ok(move |line| Some((own.clone(), line))));
            Source { key, is_live, items: items.boxed_local() }
        };
        let list = async || {
            let containers = (self.list)().await?;
            anyhow::ensure!(
                containers.len() <= MOST_FOLLOWED,
                "at most {MOST_FOLLOWED} logs can be followed: name one server"
            );
            Ok(containers.into_iter().map(open).collect())
        };
        follow(list, |item| {
            let Some((key, line)) = item else { return Ok(true) };
            last.borrow_mut().insert(key, line.time);
            Ok(!(self.is_wanted)(&line) || take(line)?)
        })
        .await
    }
}

pub fn clock(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
