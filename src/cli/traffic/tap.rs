//! `tap`: requests and their answers, from every replica as they end.
//!
//! An adapter shows them only to a holder of its server's keys, so the right to tap is the right to read that Secret.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http_body_util::Full;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{Api, ResourceExt};
use rustls::ClientConfig;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::audit_line::AuditLine;
use super::follow::{Source, follow};
use crate::api::MCPServer;
use crate::api::names::{self, ADAPTER};
use crate::cli::client::{Reply, tunnel};
use crate::cli::cluster::{Cluster, Flags, plain};
use crate::cli::output::{Output, harmless, note, row};
use crate::cli::verdict::Verdict;
use crate::contract::{Filter, Keys, LONGEST_TAP, PEER_PORT, TAP_PATH, TapEvent, TapOrder};

/// An adapter's container runs a moment before it listens.
const ATTEMPTS: usize = 5;
const PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME
    name: String,
    /// How long to watch, up to an hour
    #[arg(long = "for", value_name = "DURATION", default_value = "5m", value_parser = length)]
    duration: Duration,
    /// Stop after so many requests
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filter: Filter,
}

fn length(text: &str) -> Result<Duration> {
    Some(humantime::parse_duration(text)?)
        .filter(|it| *it <= LONGEST_TAP)
        .context("a tap lasts an hour at most")
}

pub async fn run(
    kube: &Flags,
    Options { name, duration, count, output, filter }: Options,
) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let server = cluster.server(&name).await?;
    let (tls, watcher) = (tls(&cluster, &server).await?, watcher(&cluster).await?);
    if !cluster.pods(&server).await?.iter().any(has_adapter) {
        note("It has no running pod, so the tap waits for one");
    }
    let end = Instant::now() + duration;
    let open = |pod: &Pod| {
        let seconds = (end - Instant::now()).as_secs() + 1;
        let (name, order) =
            (pod.name_any(), json!(TapOrder { watcher: watcher.clone(), seconds, filter: filter.clone() }));
        let events = events(cluster.clone(), name.clone(), tls.clone(), order.to_string());
        let key = name.clone();
        let items =
            events.map(move |it| Ok((name.clone(), it.with_context(|| format!("cannot tap {name}"))?)));
        Source { key, is_live: true, items: items.boxed_local() }
    };
    let list =
        async || Ok(cluster.pods(&server).await?.iter().filter(|it| has_adapter(it)).map(open).collect());
    let mut shown = 0;
    let take = |(pod, event): (String, TapEvent)| {
        match event {
            TapEvent::Began => note(&format!("Tapping {pod}")),
            TapEvent::Missed(count) => {
                note(&format!(
                    "{pod} dropped {count} requests, which came faster than they were read: narrow the filter"
                ));
            }
            TapEvent::Refused(reason) => bail!("{pod} refuses the tap. {reason}"),
            TapEvent::Exchange { audit, request, response } => {
                shown += 1;
                return Ok(print(output, &pod, &audit, [request, response])? && Some(shown) != count);
            }
        }
        Ok(true)
    };
    timeout_at(end, follow(list, take)).await.unwrap_or_else(|_| {
        note(&format!("The tap has ended after {}", humantime::format_duration(duration)));
        Ok(())
    })?;
    Ok(count.is_none_or(|count| shown == count).into())
}

async fn tls(cluster: &Cluster, server: &MCPServer) -> Result<ClientConfig> {
    let name = names::keys(server);
    let secret = cluster.api::<Secret>().get(&name).await.map_err(plain);
    let secret = secret.with_context(|| {
        format!("a tap shows people's data, so it takes the right to get the Secret {name}")
    })?;
    let keys = Keys::from_entries(|entry| Some(secret.data.as_ref()?.get(entry)?.0.clone()));
    let keys = keys.with_context(|| format!("the Secret {name} lacks the server's keys: see `status`"))?;
    keys.toward(&[keys.fingerprint()?])
}

/// For the audit line.
async fn watcher(cluster: &Cluster) -> Result<String> {
    let review = Api::<SelfSubjectReview>::all(cluster.0.clone())
        .create(&Default::default(), &Default::default())
        .await;
    let review = review.map_err(plain).context("cannot ask the API server who you are")?;
    review.status.and_then(|it| it.user_info?.username).context("the API server does not say who you are")
}

fn has_adapter(pod: &Pod) -> bool {
    let mut containers = pod.status.iter().flat_map(|it| &it.container_statuses).flatten();
    containers.any(|it| it.name == ADAPTER && it.state.as_ref().is_some_and(|it| it.running.is_some()))
}

fn events(
    cluster: Cluster,
    pod: String,
    tls: ClientConfig,
    order: String,
) -> impl Stream<Item = Result<TapEvent>> {
    let opened = async move {
        let connect = || tunnel::to_port(&cluster, &pod, PEER_PORT, Some(tls.clone()));
        let mut connection = connect().await;
        for _ in 1..ATTEMPTS {
            if connection.is_err() {
                sleep(PAUSE).await;
                connection = connect().await;
            }
        }
        let request = http::Request::post(TAP_PATH).header("host", "localhost").body(Full::from(order))?;
        let reply = Reply::new(connection?.send_request(request).await?);
        ensure!(
            reply.status.is_success(),
            "it answered {}, as an adapter of an earlier release does",
            reply.status
        );
        Ok(stream::try_unfold(reply, async |mut reply| {
            let Some(text) = reply.next().await.ok().context("the connection broke")? else {
                return Ok(None);
            };
            Ok(Some((serde_json::from_slice(&text)?, reply)))
        }))
    };
    stream::once(opened).try_flatten()
}

fn print(output: Output, pod: &str, audit: &RawValue, messages: [Option<Box<RawValue>>; 2]) -> Result<bool> {
    // One that nests too deeply to be parsed is given as its text.
    let parsed = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_else(|_| text.into());
    let [request, response] = messages.each_ref().map(|it| it.as_deref().map(RawValue::get));
    let mut record: Value = serde_json::from_str(audit.get())?;
    if let Some(fields) = record.as_object_mut() {
        fields.extend(
            [
                ("pod", json!(pod)),
                ("request", json!(request.map(parsed))),
                ("response", json!(response.map(parsed))),
            ]
            .map(|(key, it)| (key.into(), it)),
        );
    }
    output.print_record(&record, || {
        let line = AuditLine::read(audit.get()).unwrap_or_default();
        let [caller, asked, outcome, took] = line.cells();
        let messages =
            [(">", request), ("<", response)].map(|(mark, it)| it.map(|it| format!("{mark} {it}\n")));
        let heading = row([0; 6], [line.timestamp, pod.into(), caller, asked, outcome, took]);
        harmless(&format!("{heading}{}\n", String::from_iter(messages.into_iter().flatten())))
    })
}
